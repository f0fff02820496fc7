"""Each vector's nearest few among all the others, by a forest of random projection trees.

A tree halves the vectors until each leaf is small enough to compare exhaustively, so the time
grows as n log n. A pair that one tree parts is likely to stay together in another.
"""

from collections.abc import Iterator

import numpy as np

from ....core.arrays import Array, Floats
from ....core.compiled import kernel
from ....core.threads import in_parallel
from ..placement import SYMMETRIES, WHOLE, placement_of, symmetry_and_box
from .suspects import best_of_each, from_codes, pair_codes

NEIGHBOURS = 3
_TREES = 8
_LEAF = 512


def nearest_pairs(
    vectors: Floats, symmetries: Floats, least_cosine: float
) -> tuple[Array, Array, Array]:
    """Return pairs of rows, the lower first, with the symmetry that makes the second most alike.

    `symmetries` holds a matrix for each, by which a vector is multiplied; or only the identity.
    """
    units = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-20))
    between = _between_symmetries()

    def search_tree(seed: int) -> tuple[Array, Array]:
        # A picture and its mirror image must fall in one leaf, so each is first laid down in the
        # way that best agrees with a random direction.
        random = np.random.default_rng(seed)
        direction = random.standard_normal(units.shape[1], np.float32)
        ways = (units @ (symmetries @ direction).T).argmax(1)
        laid = np.empty_like(units)
        for way, matrix in enumerate(symmetries):
            laid[ways == way] = units[ways == way] @ matrix
        found = [_in_leaf(*leaf, least_cosine) for leaf in _leaves(laid, random)]
        firsts, seconds, cosines = map(np.concatenate, zip(*found, strict=True))
        return pair_codes(firsts, seconds, between[ways[firsts], ways[seconds]]), cosines

    trees = in_parallel(search_tree, range(_TREES))
    codes, cosines = map(np.concatenate, zip(*trees, strict=True))
    codes, once = np.unique(codes, return_index=True)
    firsts, seconds, _ = from_codes(codes)
    return from_codes(codes[best_of_each(firsts, seconds, cosines[once], NEIGHBOURS)])


def _between_symmetries() -> Array:
    """At [a, b]: how to lay down a second picture like a first, if a and b lay them down alike."""
    ways = [placement_of(symmetry, WHOLE) for symmetry in SYMMETRIES]
    return np.array([[symmetry_and_box(b @ np.linalg.inv(a))[0] for b in ways] for a in ways])


def _leaves(vectors: Floats, random: np.random.Generator) -> Iterator[tuple[Array, Floats]]:
    waiting = [(np.arange(len(vectors)), vectors)]
    while waiting:
        rows, part = waiting.pop()
        if len(rows) <= _LEAF:
            yield rows, part
            continue
        # Differences between the vectors themselves point where they are most spread out.
        one, other = part[random.integers(len(rows), size=(2, 3))].sum(1)
        order = np.argpartition(part @ (one - other), len(rows) // 2)
        waiting += [(rows[half], part.take(half, 0)) for half in np.array_split(order, 2)]


def _in_leaf(rows: Array, vectors: Floats, least_cosine: float) -> tuple[Array, Array, Floats]:
    # Against a copy, BLAS does not take the slower path that it has for symmetric products.
    nearest, cosines = _highest(vectors @ vectors.T.copy(), np.float32(least_cosine))
    own, rank = np.nonzero(nearest >= 0)
    pairs = np.sort([rows[own], rows[nearest[own, rank]]], axis=0)
    return pairs[0], pairs[1], cosines[own, rank]


@kernel
def _highest(cosines: Floats, least: np.float32) -> tuple[Array, Floats]:
    """The columns of each row's highest few, apart from its own, and their values. None is −1."""
    count = len(cosines)
    columns, values = np.full((count, NEIGHBOURS), -1), np.full((count, NEIGHBOURS), least)
    for row in range(count):
        line, bar = cosines[row], least
        for column in range(count):
            if line[column] > bar and column != row:
                rank = NEIGHBOURS - 1
                while rank and values[row, rank - 1] < line[column]:
                    columns[row, rank] = columns[row, rank - 1]
                    values[row, rank] = values[row, rank - 1]
                    rank -= 1
                columns[row, rank], values[row, rank] = column, line[column]
                bar = values[row, NEIGHBOURS - 1]
    return columns, values
