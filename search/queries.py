"""From what a user gives as a query to its vectors."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np

from ..core.chunks import chunks
from ..core.decoding import ImageLike, decode
from ..core.entries import Entry, Region
from ..core.errors import MissingFileError, UsageError, reading
from ..core.pixels import Pixels
from ..core.signed_urls import without_secrets
from ..store.gallery import Vectors
from ..store.index import Index
from .scoring import Scorer

Query = ImageLike | Entry | int
"""A picture, an indexed image or hit, or the id of one."""

_GROUP = 16


def listed(queries: Query | Iterable[Query]) -> list[Query]:
    """Accept one query where several may stand."""
    single = isinstance(queries, str | bytes | bytearray | memoryview) or (
        isinstance(queries, np.ndarray) and queries.ndim < 4
    )
    return list(queries) if isinstance(queries, Iterable) and not single else [cast(Query, queries)]


def query_name(query: Query) -> str:
    """What to call a query in results and errors."""
    if isinstance(query, str | os.PathLike | int):
        return without_secrets(str(query))
    return query.id if isinstance(query, Entry) else f"<{type(query).__name__}>"


def query_vectors(
    scorer: Scorer, queries: Sequence[Query], region: Region | None = None
) -> Vectors:
    """Describe pictures as the index did, and look up the vectors of indexed images."""
    collections = [part.collection for part in scorer.parts]
    vectors = [np.empty((len(queries), each.info.size), np.float32) for each in collections]
    for group in chunks(enumerate(queries), _GROUP):
        found = {row: _resolve(scorer.index, query, region) for row, query in group}
        pictures = {row: each for row, each in found.items() if isinstance(each, Pixels)}
        entries = {row: each for row, each in found.items() if isinstance(each, Entry)}
        for matrix, each in zip(vectors, collections, strict=True) if pictures else ():
            described = each.descriptor.describe_many(list(pictures.values()))
            matrix[list(pictures)] = each.as_stored(described)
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
        raise MissingFileError(
            f"{name} is neither a file nor the id of an indexed image."
        ) from None


def _resolve(index: Index, query: Query, region: Region | None) -> Entry | Pixels:
    source, region = locate(index, query, region)
    if isinstance(source, Entry):
        return source
    with reading_query(query):
        return decode(source, index.settings.max_side, region)
