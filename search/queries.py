"""From what a user gives as a query to its vectors."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from glob import glob
from typing import TypeGuard, cast

import numpy as np

from ..core.chunks import chunks
from ..core.decoding import SIGNATURE_SIZE, ImageLike, decode, picture_format
from ..core.entries import Entry, Region
from ..core.errors import MissingFileError, UsageError, reading
from ..core.names import natural_order
from ..core.pixels import Pixels
from ..core.reading.files import first_bytes
from ..core.reading.signed_urls import without_secrets
from ..core.reading.timeouts import result_or_error
from ..store.gallery import Vectors
from ..store.index import Index
from .ranking.scoring import Scorer
from .texts import Text
from .vectors import Vector, refuse_bare_vector

Query = ImageLike | Entry | int | Text | Vector
"""A picture; an indexed image or hit, or the id of one; words; or a descriptor's values."""

_GROUP = 16


def listed(queries: Query | Iterable[Query]) -> list[Query]:
    """Return one query, or an iterable of them, as a list."""
    single = isinstance(queries, str | bytes | bytearray | memoryview) or (
        isinstance(queries, np.ndarray) and queries.ndim < 4
    )
    return list(queries) if isinstance(queries, Iterable) and not single else [cast(Query, queries)]


def with_folders_opened(queries: Query | Iterable[Query]) -> list[Query]:
    """Return the queries as a list, with each local folder replaced by the pictures below it."""
    return [
        each
        for query in listed(queries)
        for each in (_pictures_below(query) if is_folder(query) else [query])
    ]


def query_name(query: Query) -> str:
    """What to call a query in results and errors."""
    if isinstance(query, Text):
        return query.words
    if isinstance(query, str | os.PathLike | int):
        return without_secrets(str(query))
    return query.id if isinstance(query, Entry) else f"<{type(query).__name__}>"


def query_vectors(
    scorer: Scorer, queries: Sequence[Query], region: Region | None = None
) -> Vectors:
    """Describe pictures and texts as the index would, and look up indexed images' vectors."""
    collections = [part.collection for part in scorer.parts]
    vectors = [np.empty((len(queries), each.info.size), np.float32) for each in collections]
    for group in chunks(enumerate(queries), _GROUP):
        found = {row: _resolve(scorer.index, query, region) for row, query in group}
        for row, each in found.items():
            if isinstance(each, Vector):
                for matrix, values in zip(vectors, each.for_collections(collections), strict=True):
                    matrix[row] = values
        pictures = {row: each for row, each in found.items() if isinstance(each, Pixels)}
        entries = {row: each for row, each in found.items() if isinstance(each, Entry)}
        for matrix, each in zip(vectors, collections, strict=True) if pictures else ():
            described = each.descriptor.describe_many(list(pictures.values()))
            matrix[list(pictures)] = each.as_stored(described)
        texts = {row: each.words for row, each in found.items() if isinstance(each, Text)}
        for matrix, each in zip(vectors, collections, strict=True) if texts else ():
            if not each.descriptor.understands_text:
                raise UsageError(f"Text means nothing to {each.spec}. Give a picture instead.")
            described = each.descriptor.describe_texts(list(texts.values()))
            matrix[list(texts)] = each.as_stored(described)
        if entries:
            gallery = scorer.fetch([entry.key for entry in entries.values()])
            for entry in (entry for entry in entries.values() if entry.key not in gallery.keys):
                raise UsageError(f"{entry.id} is no longer in the index.")
            for matrix, stored in zip(vectors, gallery.vectors, strict=True):
                matrix[list(entries)] = stored
    return vectors


def locate(
    index: Index, query: Query, region: Region | None
) -> tuple[Entry | ImageLike, Region | None]:
    """Return the indexed image that a query names, or else a picture and the part to read of it."""
    name = query_name(query)
    if isinstance(query, Text | Vector):
        kind = type(query).__name__
        raise UsageError(f"A {kind} has no keypoints and no regions. Give a picture instead.")
    if isinstance(query, np.ndarray):
        refuse_bare_vector(index, query)
    if isinstance(query, str | int) and not os.path.isfile(name):
        query = index.find(name) or str(query)
    if isinstance(query, Entry) and region is not None:
        left, top = query.region[:2] if query.region else (0, 0)
        return query.uri, (left + region[0], top + region[1], region[2], region[3])
    return name if isinstance(query, int) else query, region


@contextmanager
def reading_query(query: Query) -> Iterator[None]:
    """Name the query in the errors of reading it."""
    name = query_name(query)
    try:
        with reading(name):
            yield
    except MissingFileError:
        looks_like_words = " " in name and not set(name) & set("./\\")
        hint = " To search by words, use --text, or Text in Python." if looks_like_words else ""
        raise MissingFileError(
            f"{name} is neither a file nor the id of an indexed image.{hint}"
        ) from None


def is_folder(query: Query) -> TypeGuard[str | os.PathLike[str]]:
    """Whether a query stands for all the pictures in a local folder."""
    return isinstance(query, str | os.PathLike) and os.path.isdir(query)


def _pictures_below(folder: str | os.PathLike[str]) -> list[str]:
    """Return the visible files that have an image format's signature, in natural order."""
    paths = (os.path.join(folder, name) for name in glob("**", root_dir=folder, recursive=True))
    starts = ((path, result_or_error(partial(first_bytes, path, SIGNATURE_SIZE))) for path in paths)
    pictures = [
        path for path, start in starts if isinstance(start, bytes) and picture_format(start)
    ]
    if not pictures:
        raise UsageError(f"{folder} holds no pictures to use as queries.")
    return sorted(pictures, key=natural_order)


def _resolve(index: Index, query: Query, region: Region | None) -> Entry | Pixels | Text | Vector:
    if isinstance(query, Text | Vector) and region is None:
        return query
    source, region = locate(index, query, region)
    if isinstance(source, Entry):
        return source
    with reading_query(query):
        return decode(source, index.settings.max_side, region)
