"""Removing chosen images, or whole sources, from an index."""

import os
from collections.abc import Iterable
from contextlib import closing

from ..core.chunks import chunks
from ..core.errors import UsageError
from ..core.reading.signed_urls import without_secrets
from ..core.reading.uris import canonical_uri
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Store
from ..store.catalog import Catalog
from ..store.index import Index
from ..store.opening import require_catalog
from ..store.records import Record, image_of
from ..store.tags import part_tag, source_tag, tagged
from ..store.tiles import point_keys
from .execution import generations
from .execution.outcome import Outcome
from .planning.part_versions import invalidate, read_versions, write_versions
from .planning.spool import Spool


def remove_images(
    what: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    store: StoreAddress = None,
    *,
    name: str = DEFAULT_NAME,
) -> int:
    """Remove images or whole sources from an index, and return the number of images removed.

    No image file is touched. A removed source is no longer synced, but its images stay if another
    source lists them. An image that its source still lists comes back with the next run.

    Args:
        what: One or more paths or ids of images, or paths of sources. If any is not in the index,
            nothing is removed.
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        name: The index's name in the store.

    Example:
        `remove_images(["photos/cat.jpg", "old-photos"], "store")`
    """
    references = [str(each) for each in ([what] if isinstance(what, str | os.PathLike) else what)]
    with open_store(store) as opened:
        require_catalog(opened, name)
        with opened.lease(name):
            catalog = require_catalog(opened, name, leased=True)
            index = Index(opened, catalog)
            index.require_whole()
            ids = {source.uri: source.id for source in catalog.sources}
            named = {each: ids.get(without_secrets(canonical_uri(each))) for each in references}
            images = [_image_key(index, each) for each, source in named.items() if not source]
            before = index.count()
            _remove(opened, catalog, images, set(filter(None, named.values())))
            return before - index.count()


def _remove(store: Store, catalog: Catalog, images: list[str], sources: set[str]) -> None:
    live, was_unfinished = catalog.live, catalog.unfinished
    records, tile = live.open_records(store), live.settings.tile
    versions = {
        id_: each for id_, each in read_versions(store, catalog).items() if id_ not in sources
    }
    for record in records.fetch(images).values():
        for listing in record.listings:
            invalidate(versions, listing.source, part_tag(listing.source, listing.part))

    with closing(Spool[str]()) as leaving, closing(Spool[tuple[str, Record]]()) as shared:
        for page in records.pages(tagged(map(source_tag, sources))) if sources else ():
            for key, record in page.items():
                if all(listing.source in sources for listing in record.listings):
                    leaving.append(key)
                else:
                    shared.append((key, record))
        leaving.extend(images)
        found = (point_keys(store, live.of_descriptors[0], each, tile) for each in chunks(leaving))
        catalog.pending = None
        generations.expect_removals(catalog, sum(len(k) for each in found for k in each.values()))
        catalog.save(store)
        for chunk in chunks(shared):
            _without_sources(dict(chunk), sources, live.of_descriptors).write_to(records, tile)
        for chunk in chunks(leaving):
            generations.delete_images(store, catalog, chunk)
    catalog.sources = [source for source in catalog.sources if source.id not in sources]
    generations.build_graphs(store, catalog, live, lambda _: None)
    generations.count_points(store, catalog)
    write_versions(store, catalog, versions)
    catalog.unfinished = was_unfinished
    catalog.save(store)


def _without_sources(
    before: dict[str, Record], sources: set[str], collections: list[str]
) -> Outcome:
    """Return the writes that detach images from `sources`, keeping their other listings."""
    after = {
        key: record.with_listings(each for each in record.listings if each.source not in sources)
        for key, record in before.items()
    }
    payloads = {key: record.point_payload() for key, record in after.items()}
    return Outcome(records=after, before=before, relabels=dict.fromkeys(collections, payloads))


def _image_key(index: Index, reference: str) -> str:
    entry = index.find(reference)
    if entry is None:
        sources = ", ".join(source.uri for source in index.catalog.sources) or "none"
        raise UsageError(
            f"{reference} is neither an indexed image nor a source, so nothing was removed. "
            f"The sources are: {sources}."
        )
    if not index.settings.tile:
        return entry.key
    point = index.store.fetch(index.catalog.live.of_descriptors[0], [entry.key], fields=["tile"])
    return image_of(entry.key, point.payloads[0])[0]
