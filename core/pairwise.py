"""All-pairs kernels. Each takes (queries, size) and (gallery, size) and returns every distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Floats
from .compiled import inlined, kernel

_TILE = 128
# Added to a denominator, it makes 0/0 count as 0 without a branch and changes no other term.
_TINY = np.float32(1e-30)


@inlined
def _accumulate(
    step: Callable[..., Any], queries: Floats, gallery: Floats, offset: np.float32
) -> Floats:
    # A tile of the gallery is transposed so that the inner loop runs across images. That
    # vectorises for vectors of any length and sums each pair in the same order, so equal vectors
    # tie exactly wherever they stand.
    size = queries.shape[1]
    result = np.empty((len(queries), len(gallery)), np.float32)
    # Rows a power of two apart would evict each other from the cache while being filled.
    tile = np.zeros((size, _TILE + 16), np.float32)
    totals = np.empty(_TILE, np.float32)
    for start in range(0, len(gallery), _TILE):
        width = min(_TILE, len(gallery) - start)
        for image in range(width):
            for i in range(size):
                tile[i, image] = gallery[start + image, i]
        for row in range(len(queries)):
            query = queries[row]
            totals[:] = 0
            for i in range(0, size - 3, 4):
                a, b, c, d = query[i], query[i + 1], query[i + 2], query[i + 3]
                ta, tb, tc, td = tile[i], tile[i + 1], tile[i + 2], tile[i + 3]
                for image in range(len(totals)):
                    total = step(totals[image], a, ta[image], offset)
                    total = step(total, b, tb[image], offset)
                    total = step(total, c, tc[image], offset)
                    totals[image] = step(total, d, td[image], offset)
            for i in range(size - size % 4, size):
                a, ta = query[i], tile[i]
                for image in range(len(totals)):
                    totals[image] = step(totals[image], a, ta[image], offset)
            found = result[row, start : start + width]
            for image in range(width):
                found[image] = totals[image]
    return result


@inlined
def _add_square(total: float, a: float, b: float, _: float) -> float:
    return total + (a - b) * (a - b)


@inlined
def _add_absolute(total: float, a: float, b: float, _: float) -> float:
    return total + abs(a - b)


@inlined
def _keep_largest(total: float, a: float, b: float, _: float) -> float:
    return max(total, abs(a - b))


@inlined
def _add_relative_square(total: float, a: float, b: float, offset: float) -> float:
    return total + (a - b) * (a - b) / (a + offset + b)


@inlined
def _add_relative(total: float, a: float, b: float, offset: float) -> float:
    return total + abs(a - b) / (abs(a) + offset + abs(b))


@kernel
def squared_differences(queries: Floats, gallery: Floats) -> Floats:
    """Σ (a − b)²"""
    return _accumulate(_add_square, queries, gallery, _TINY)


@kernel
def absolute_differences(queries: Floats, gallery: Floats) -> Floats:
    """Σ |a − b|"""
    return _accumulate(_add_absolute, queries, gallery, _TINY)


@kernel
def largest_difference(queries: Floats, gallery: Floats) -> Floats:
    """max |a − b|"""
    return _accumulate(_keep_largest, queries, gallery, _TINY)


@kernel
def relative_squared_differences(queries: Floats, gallery: Floats) -> Floats:
    """Σ (a − b)² / (a + b)"""
    return _accumulate(_add_relative_square, queries, gallery, _TINY)


@kernel
def relative_differences(queries: Floats, gallery: Floats, epsilon: float) -> Floats:
    """Σ |a − b| / (ε + |a| + |b|)"""
    return _accumulate(_add_relative, queries, gallery, np.float32(epsilon) + _TINY)
