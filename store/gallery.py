"""The same images' vectors from several collections, row by row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats
from .base import Fields, Filter, Payload, Points
from .collection import Collection

Vectors = list[Floats]
"""Some images' vectors: one (images, size) matrix for each of several collections."""


@dataclass(frozen=True)
class Gallery:
    """Indexed images with their vectors."""

    keys: list[str]
    vectors: Vectors
    payloads: list[Payload]
    """Empty unless asked for."""


def each_row(images: Vectors) -> list[Vectors]:
    """Split several images' vectors into one image's at a time."""
    return [[matrix[row : row + 1] for matrix in images] for row in range(len(images[0]))]


def stacked(*groups: Vectors) -> Vectors:
    """Join several groups of images into one."""
    return list(map(np.concatenate, zip(*groups, strict=True)))


def fetch_gallery(collections: Sequence[Collection], keys: Sequence[str]) -> Gallery:
    """Return those of the images that every collection has, in the order given."""
    return _align(keys, [collection.fetch(keys) for collection in collections])


def scan_galleries(
    collections: Sequence[Collection], fields: Fields = False, where: Filter | None = None
) -> Iterator[Gallery]:
    """Yield the images that every collection has, in order of key, a page at a time."""
    first, *others = collections
    for points in first.scan(fields, where):
        yield _align(points.keys, [points, *(other.fetch(points.keys) for other in others)])


def _align(keys: Sequence[str], found: list[Points]) -> Gallery:
    if all(points.keys == keys for points in found):
        return Gallery(found[0].keys, [points.vectors for points in found], found[0].payloads)
    # While a run is writing, an image can be in one collection and not yet in another.
    rows = [{key: row for row, key in enumerate(points.keys)} for points in found]
    shared = [key for key in keys if all(key in row for row in rows)]
    orders = [[row[key] for key in shared] for row in rows]
    return Gallery(
        shared,
        [points.vectors[order] for points, order in zip(found, orders, strict=True)],
        [found[0].payloads[row] for row in orders[0]] if found[0].payloads else [],
    )
