"""From what a user gives as a query to its vectors."""

import os
from collections.abc import Sequence

import numpy as np

from ..core.decoding import ImageLike, decode
from ..core.entries import Entry, Region
from ..core.errors import ImageError, MissingFileError, ReadError, UsageError
from ..store.gallery import Vectors
from .scoring import Scorer

Query = ImageLike | Entry
"""A picture, an indexed image or hit, or the id of one."""


def query_name(query: Query) -> str:
    """What to call a query in results and errors."""
    if isinstance(query, str | os.PathLike):
        return os.fspath(query)
    return query.id if isinstance(query, Entry) else f"<{type(query).__name__}>"


def query_vectors(
    scorer: Scorer, queries: Sequence[Query], region: Region | None = None
) -> Vectors:
    """Describe pictures as the index did, and look up the vectors of indexed images."""
    rows = [_vectors(scorer, query, region) for query in queries]
    return [
        np.concatenate(
            [np.empty((0, part.collection.info.size), np.float32), *(r[i] for r in rows)]
        )
        for i, part in enumerate(scorer.parts)
    ]


def _vectors(scorer: Scorer, query: Query, region: Region | None) -> Vectors:
    name = query_name(query)
    if isinstance(query, str) and not os.path.isfile(query):
        query = scorer.index.find(query) or query
    if isinstance(query, Entry):
        if region is None:
            gallery = scorer.fetch([query.key])
            if not gallery.keys:
                raise UsageError(f"{name} is no longer in the index.")
            return gallery.vectors
        left, top = query.region[:2] if query.region else (0, 0)
        query, region = query.uri, (left + region[0], top + region[1], region[2], region[3])
    try:
        pixels = decode(query, scorer.index.settings.max_side, region)
    except MissingFileError:
        raise MissingFileError(
            f"{name} is neither a file nor the id of an indexed image."
        ) from None
    except (ImageError, ReadError) as error:
        raise type(error)(f"Cannot read {name}: {error}.") from None
    collections = (part.collection for part in scorer.parts)
    return [each.as_stored(each.descriptor.describe_many([pixels])) for each in collections]
