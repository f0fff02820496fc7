"""Pairs of pictures that the index suggests may be copies."""

from typing import NamedTuple, Self

import numpy as np

from ....core.arrays import Array


class Suspects(NamedTuple):
    """Parallel arrays. Each first picture covers about a box of its second, once laid down."""

    firsts: Array
    seconds: Array
    symmetries: Array
    boxes: Array

    @classmethod
    def joined(cls, *several: Self) -> Self:
        """Put some together. Of a pair that comes again with the same symmetry, keep the first."""
        empty = np.empty(0, np.int64)
        none = cls(empty, empty, empty, np.empty((0, 4)))
        found = cls(*map(np.concatenate, zip(none, *several, strict=True)))
        codes = pair_codes(found.firsts, found.seconds, found.symmetries)
        return found.chosen(np.sort(np.unique(codes, return_index=True)[1]))

    def chosen(self, which: Array) -> Self:
        """Keep some, by a mask or by their positions."""
        return type(self)(*(column[which] for column in self))

    def renumbered(self, numbers: Array) -> Self:
        """Give each picture n the number `numbers[n]`. Drop the pairs of any that gets −1."""
        moved = self._replace(firsts=numbers[self.firsts], seconds=numbers[self.seconds])
        return moved.chosen((moved.firsts >= 0) & (moved.seconds >= 0))


def pair_codes(firsts: Array, seconds: Array, symmetries: Array) -> Array:
    """One integer for each pair and symmetry, by which they can be sorted and counted."""
    return firsts.astype(np.int64) << 33 | seconds.astype(np.int64) << 3 | symmetries


def from_codes(codes: Array) -> tuple[Array, Array, Array]:
    """Undo `pair_codes`."""
    return codes >> 33, codes >> 3 & (1 << 30) - 1, codes & 7


def best_of_each(firsts: Array, seconds: Array, scores: Array, count: int) -> Array:
    """The positions of the pairs that are among the `count` highest scoring of either picture."""
    pictures = np.concatenate([firsts, seconds])
    order = np.lexsort((-np.tile(scores, 2), pictures))
    pictures = pictures[order]
    is_among_best = np.arange(len(order)) - np.searchsorted(pictures, pictures) < count
    return np.unique(order[is_among_best] % max(len(firsts), 1))
