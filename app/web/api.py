"""The JSON API. Each route reads a request, calls the library and writes the answer."""

from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Depends, Form, Header, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse

from ...core.decoding import picture_size, thumbnail
from ...core.distances import suitable_distances
from ...core.entries import Entry
from ...core.errors import ImageError, ReadError, UsageError, reading, unknown
from ...descriptors.specs import split_names
from ...descriptors.table import KEYPOINTS
from ...search import Hits, Text
from ...search.rerankers.table import RERANKERS
from ...store.filters import filter_keys
from ...store.index import Index
from ..options import box, numbers
from . import schemas
from .duplicates import choices_table
from .service import Service, filed_labels, indexed
from .thumbnails import thumbnail_tag
from .uploads import MAX_UPLOAD_BYTES, read_upload, upload_name

_PREVIEW_SIDE = 768
_SHOWN_OF_GROUP = 100


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]


async def _turn_to_search(service: Served) -> AsyncIterator[None]:
    async with service.searching:
        yield


async def _turn_to_read(service: Served) -> AsyncIterator[None]:
    async with service.reading:
        yield


_SEARCHES = [Depends(_turn_to_search, scope="function")]
_READS = [Depends(_turn_to_read, scope="function")]

Limit = Annotated[int, Query(ge=1, le=1000, description="The most to return.")]

router = APIRouter(
    prefix="/api",
    responses={status: {"model": schemas.Problem} for status in ("4XX", "5XX")},
)


@router.post("/search", response_model=schemas.Hits, dependencies=_SEARCHES)
def search(
    service: Served, form: Annotated[schemas.SearchForm, Form(media_type="multipart/form-data")]
) -> Response:
    """Find the images nearest to an upload, to an indexed image, or to words."""
    index = service.index()
    words = [] if form.text is None else [Text(form.text)]
    query = words.pop() if words and not (form.image or form.id) else None
    liked, unliked = ([indexed(index, each) for each in ids] for ids in (form.like, form.unlike))
    options = {
        "descriptors": _descriptors(index, form.descriptors),
        "weights": numbers(form.weights or None, "weights"),
        "distance": form.distance or None,
        "exact": form.exact,
        "k_factor": form.k_factor,
        "like": [*liked, *words],
        "unlike": [*unliked, *map(Text, form.unlike_text)],
        "rerank": form.rerank or None,
        "offset": form.offset,
        "max_distance": form.max_distance,
    }
    return _answer(partial(service.searcher().search, **options), index, form, query)


@router.post("/match", response_model=schemas.Matches, dependencies=_SEARCHES)
def match(
    service: Served, form: Annotated[schemas.MatchForm, Form(media_type="multipart/form-data")]
) -> Response:
    """Find the images that share the very picture or object with an upload or an indexed image."""
    return _answer(service.searcher().match, service.index(), form)


@router.get("/index")
def overview(service: Served) -> schemas.Overview:
    """Describe the index."""
    index = service.index()
    collections = map(index.collection, index.ranking_descriptors)
    keys = filter_keys(index.catalog.fields, index.catalog.measured)
    return schemas.Overview(
        name=index.catalog.name,
        revision=index.catalog.revision,
        images=service.count(index),
        descriptors=[
            schemas.Descriptor(
                name=collection.spec,
                weight=index.catalog.live.weights[collection.spec],
                distances=suitable_distances(collection.descriptor.values),
                prepared=collection.info.distances,
                understands_text=collection.descriptor.understands_text,
            )
            for collection in collections
        ],
        rerankers={
            name: each.summary
            for name, each in RERANKERS.items()
            if each.needs in (None, *index.descriptors)
        },
        can_match=KEYPOINTS in index.descriptors,
        fields=[key for key in keys if key not in ("label", "source")],
        max_upload_bytes=MAX_UPLOAD_BYTES,
    )


@router.get("/labels")
def labels(
    service: Served,
    containing: Annotated[str, Query(description="Only labels with this text, in any case.")] = "",
    limit: Limit = 200,
) -> schemas.Labels:
    """Count the images under each label."""
    index = service.index()
    version = index.catalog.revision, service.count(index)
    counts, pending = service.labels.latest(version, lambda: filed_labels(index))
    counts, wanted = counts or {}, containing.casefold()
    found = [label for label in counts if wanted in label.casefold()]
    shown = [schemas.Label(label=label, images=counts[label]) for label in found[:limit]]
    return schemas.Labels(labels=shown, total=len(found), pending=pending)


@router.get("/images")
def images(
    service: Served,
    label: Annotated[str, Query(description="Only images with exactly this label.")] = "",
    where: Annotated[
        list[schemas.Condition] | None,
        Query(max_length=schemas.MAX_CONDITIONS, description=schemas.WHERE),
    ] = None,
    start: Annotated[UUID | None, Query(description="The last page's `next`.")] = None,
    limit: Limit = 60,
) -> schemas.Images:
    """List the images, a page at a time."""
    index = service.index()
    filters = [index.filter(each) for each in (label and {"label": label}, where) if each]
    entries, following = index.page(
        str(start) if start else None, limit, {"must": filters} if filters else None
    )
    return schemas.Images(images=[schemas.Image(**vars(each)) for each in entries], next=following)


@router.get("/images/{key}", dependencies=_READS)
def image(service: Served, key: UUID) -> schemas.SizedImage:
    """Describe one image."""
    entry = indexed(service.index(), str(key))
    return schemas.SizedImage(**vars(entry), size=_size(entry))


@router.get(
    "/images/{key}/thumbnail",
    dependencies=_READS,
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def image_thumbnail(
    service: Served,
    key: UUID,
    size: Annotated[
        Literal["small", "large"], Query(description="At most 384 or 768 pixels a side.")
    ] = "small",
    revision: Annotated[
        str, Query(description="The index's revision, which lets a browser keep the picture.")
    ] = "",
    if_none_match: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Show one image. Its ETag changes when a run finds that the image has."""
    index = service.index()
    entry = indexed(index, str(key))
    side = _PREVIEW_SIDE if size == "large" else _PREVIEW_SIDE // 2
    headers = {"ETag": f'"{thumbnail_tag(entry, side)}"'}
    if revision == index.catalog.revision:
        headers["Cache-Control"] = "private, max-age=3600"
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    with reading(entry.id):
        return Response(service.thumbnails.get(entry, side), 200, headers, "image/jpeg")


@router.post("/preview", dependencies=_SEARCHES)
def preview(image: UploadFile) -> schemas.Preview:
    """Turn an upload upright and into a JPEG, since browsers cannot show TIFF, HEIC or PGM."""
    data, size = read_upload(image)
    with reading(upload_name(image)):
        jpeg = b64encode(thumbnail(data, _PREVIEW_SIDE)).decode()
    return schemas.Preview(size=size, thumbnail=f"data:image/jpeg;base64,{jpeg}")


@router.get("/duplicates")
def duplicates(
    service: Served,
    offset: Annotated[int, Query(ge=0, description="How many groups to skip.")] = 0,
    limit: Limit = 20,
) -> schemas.Duplicates:
    """List the groups of duplicates, which are found once for each revision of the index."""
    search = service.duplicates
    (groups, warnings), pending = search.latest(service.index())
    copies = [hit.bytes or 0 for group in groups for hit in group[1:]]
    watch = search.watch
    return schemas.Duplicates(
        groups=[
            schemas.Group(
                images=len(group),
                hits=[schemas.Duplicate(**vars(hit)) for hit in group[:_SHOWN_OF_GROUP]],
            )
            for group in groups[offset : offset + limit]
        ],
        total=len(groups),
        copies=len(copies),
        bytes=sum(copies),
        warnings=warnings,
        pending=pending and not search.cancelled,
        cancelled=pending and search.cancelled,
        progress=schemas.Progress(stage=watch.description, done=watch.done, total=watch.total),
    )


@router.post("/duplicates/cancel")
def cancel_duplicates(service: Served) -> schemas.Status:
    """Stop looking for duplicates, until `restart`. What has been compared so far is kept."""
    service.duplicates.cancel()
    return schemas.Status(ok=True)


@router.post("/duplicates/restart")
def restart_duplicates(service: Served) -> schemas.Status:
    """Have the next request for duplicates look again, as after files were deleted."""
    service.duplicates.restart()
    return schemas.Status(ok=True)


@router.post(
    "/duplicates/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export_duplicates(
    service: Served, form: Annotated[schemas.ChoicesForm, Form(media_type="multipart/form-data")]
) -> Response:
    """List every member of the groups last found, with `keep` or `delete`. Nothing is deleted."""
    keep, delete = (set(keys.split(",")) for keys in (form.keep, form.delete))
    table = choices_table(service.duplicates.groups(), keep, delete)
    headers = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    return Response(table.encode(errors="backslashreplace"), 200, headers, "text/csv")


def _answer(
    ask: Callable[..., Hits], index: Index, form: schemas.MatchForm, text: Text | None = None
) -> Response:
    if text:
        query, name = text, text.words
    elif form.image and not form.id:
        query, name = read_upload(form.image)[0], upload_name(form.image)
    elif form.id and not form.image:
        query = indexed(index, form.id)
        name = query.id
    else:
        raise UsageError("Give either a file as `image`, or an indexed image's `id`.")
    region = box(form.region or None, "region")
    try:
        hits = ask(query, k=form.k, where=form.where, region=region, by_image=form.by_image)
    except ImageError as error:
        raise ImageError(str(error).replace("<bytes>", name, 1)) from None
    hits.query = name
    return JSONResponse(hits.to_json())


def _descriptors(index: Index, names: str | None) -> list[str] | None:
    # Only the index's own spelling is passed on: a descriptor's options can name a model's folder.
    chosen = split_names(names or "")
    for name in chosen:
        if name not in index.ranking_descriptors:
            raise unknown("descriptor", name, index.ranking_descriptors)
    return chosen or None


def _size(entry: Entry) -> tuple[int, int] | None:
    # An image whose file has gone can still be searched by, from its stored vectors.
    with suppress(ImageError, ReadError):
        return entry.region[2:] if entry.region else picture_size(entry.uri)
    return None
