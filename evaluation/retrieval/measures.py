"""Precision, recall and average precision of rankings, computed for many queries at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...core.arrays import Array

CUTOFFS = (*range(1, 10), *range(10, 101, 10))
RECALL_LEVELS = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Measures:
    """One row per query."""

    relevant: Array
    """How many images are relevant, found or not."""
    found: Array
    """Shape (queries, cut-offs): how many relevant images are in the top k, for each cut-off k."""
    average_precision: Array
    interpolated_precision: Array
    """Shape (queries, 11): the highest precision at a recall of at least each of `RECALL_LEVELS`.
    """

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        """Concatenate the measures of several batches of queries."""
        return cls(*(np.concatenate([getattr(b, f.name) for b in blocks]) for f in fields(cls)))


def measure(is_relevant: Array, relevant: Array, cutoffs: Sequence[int]) -> Measures:
    """Score rankings.

    Args:
        is_relevant: (queries, ranks), whether the image at each rank is relevant.
        relevant: (queries,), how many are relevant in all. At least one each.
        cutoffs: In rising order.

    >>> measure(np.array([[True, False, True, False]]), np.array([2]), [1, 4]).average_precision
    array([0.83333333])
    """
    count, depth = is_relevant.shape
    # Only the ranks of relevant images matter, and those are few.
    positions = np.flatnonzero(is_relevant)
    query, rank = np.divmod(positions, max(depth, 1))
    starts = np.arange(count) * depth
    first = np.searchsorted(positions, starts)
    seen = np.arange(1, len(positions) + 1) - first[query]
    precision = seen / (rank + 1)

    # The relevant images in the top k are those between a row's start and k places after it.
    ends = starts[:, None] + np.array([min(cutoff, depth) for cutoff in cutoffs])
    found = np.searchsorted(positions, ends) - first[:, None]

    # Take the highest precision within each tenth of recall, then a running maximum from the right.
    levels = len(RECALL_LEVELS)
    best = np.zeros(count * levels)
    np.maximum.at(best, query * levels + seen * (levels - 1) // relevant[query], precision)
    interpolated = np.maximum.accumulate(best.reshape(count, levels)[:, ::-1], axis=1)[:, ::-1]
    average = np.bincount(query, precision, count) / relevant
    return Measures(relevant, found.astype(np.int32), average, interpolated.astype(np.float32))
