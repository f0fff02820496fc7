"""Finding the nearest images: Qdrant proposes candidates, exact distances order them."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats
from ..store.base import Filter
from ..store.gallery import Vectors
from .scoring import Scorer

_VALUES_PER_REQUEST = 1 << 20
_DEEPEST = 64
"""The most that a list of candidates grows by."""


@dataclass(frozen=True)
class Ranking:
    """Point keys, nearest first. Equal distances are in order of key."""

    keys: list[str]
    distances: Floats


def rank(
    scorer: Scorer, queries: Vectors, k: int, where: Filter | None = None, exact: bool = False
) -> list[Ranking]:
    """Return the `k` nearest images of each query."""
    if exact or not all(part.metric.space for part in scorer.parts):
        return _scan(scorer, queries, k, where)
    return _rerank(scorer, queries, k, where)


def best(keys: list[str], distances: Floats, k: int) -> tuple[Ranking, np.ndarray]:
    """Return the `k` nearest, and the positions that they had."""
    positions = np.lexsort((np.array(keys, "U36"), distances))[:k]
    return Ranking([keys[i] for i in positions.tolist()], distances[positions]), positions


def _scan(scorer: Scorer, queries: Vectors, k: int, where: Filter | None) -> list[Ranking]:
    count = len(queries[0])
    distances, keys = np.empty((count, 0), np.float32), np.empty((count, 0), object)
    for page in scorer.scan(where=where):
        distances = np.hstack([distances, scorer.pairwise(queries, page.vectors)])
        keys = np.hstack(
            [keys, np.broadcast_to(np.array(page.keys, object), (count, len(page.keys)))]
        )
        # Pages come in order of key, so a stable sort breaks ties by key.
        order = np.argsort(distances, axis=1, kind="stable")[:, :k]
        distances, keys = (
            np.take_along_axis(distances, order, 1),
            np.take_along_axis(keys, order, 1),
        )
    return list(map(Ranking, keys.tolist(), distances))


def _rerank(scorer: Scorer, queries: Vectors, k: int, where: Filter | None) -> list[Ranking]:
    rankings = []
    for row in range(len(queries[0])):
        query = [matrix[row : row + 1] for matrix in queries]
        keys: dict[str, None] = {}
        for part, vector in zip(scorer.parts, query, strict=True):
            assert part.metric.space
            limit = 20 * k
            found = part.collection.nearest(
                part.metric.space, vector, limit, where, with_vectors=False
            )
            keys.update(dict.fromkeys(found[0].keys))
        gallery = scorer.fetch(list(keys))
        rankings.append(best(gallery.keys, scorer.pairwise(query, gallery.vectors)[0], k)[0])
    return rankings
