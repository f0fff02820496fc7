"""Selecting the k smallest distances of each row. Of equal ones, the lower column comes first."""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel


def smallest(distances: Floats, k: int) -> Array:
    """Return the columns of each row's `k` smallest, in order. No distance may be negative.

    >>> smallest(np.float32([[3, 1, 2, 1]]), 3).tolist()
    [[1, 3, 2]]
    """
    if k * k < distances.shape[1]:
        return few_smallest(distances, k, False)[0]
    # Floats that are not negative sort as their bits do. With the column in the low half of a
    # 64-bit integer, one unstable sort orders by distance and then by column.
    packed = distances.view(np.uint32).astype(np.uint64) << np.uint64(32)
    packed |= np.arange(distances.shape[1], dtype=np.uint64)
    if k < packed.shape[1]:
        packed.partition(k, axis=1)
    return np.sort(packed[:, :k], axis=1).astype(np.int32)


@kernel
def few_smallest(distances: Floats, k: int, skip_diagonal: bool) -> tuple[Array, Floats]:
    """Return the columns and values of each row's `k` smallest, by insertion into a sorted list."""
    columns = np.zeros((len(distances), k), np.int32)
    values = np.empty((len(distances), k), np.float32)
    for row in range(len(distances) if k else 0):
        line, places, kept, filled = distances[row], columns[row], values[row], 0
        for column in range(len(line)):
            value = line[column]
            if (filled == k and value >= kept[k - 1]) or (skip_diagonal and column == row):
                continue
            filled = min(filled + 1, k)
            place = filled - 1
            while place and kept[place - 1] > value:
                places[place], kept[place] = places[place - 1], kept[place - 1]
                place -= 1
            places[place], kept[place] = column, value
    return columns, values
