"""What Qdrant proposes for a query, in order of an estimate of the exact distance."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..store.base import Filter, Points, among
from ..store.gallery import Vectors
from .scoring import Part, Scorer

LONGEST_LIST = 10_000
"""A request for more points than this is first compared with the size of the index."""


@dataclass(frozen=True)
class Candidates:
    """Point keys with their estimated distances, nearest first."""

    keys: list[str]
    estimates: Array
    horizon: float
    """The least that the estimate of any other image could be, or inf if there is no other."""

    def count_within(self, reach: float) -> int:
        """How many have an estimate of at most `reach`."""
        return int(np.searchsorted(self.estimates, reach, "right"))


def propose(scorer: Scorer, query: Vectors, limit: int, where: Filter | None) -> Candidates:
    """Merge the `limit` nearest by each descriptor. No vector leaves Qdrant for this."""
    if limit > LONGEST_LIST:  # Qdrant sets memory aside for as many as it is asked for.
        limit = min(limit, scorer.index.count() + LONGEST_LIST)
    pairs = list(zip(scorer.parts, query, strict=True))
    lists = [_nearest(part, vector, limit, where) for part, vector in pairs]
    horizon = sum(
        float(part.estimate(found.scores[-1])) if len(found.keys) == limit else np.inf
        for part, found in zip(scorer.parts, lists, strict=True)
    )
    if len(lists) == 1:
        return Candidates(lists[0].keys, scorer.parts[0].estimate(lists[0].scores), horizon)

    keys = list(dict.fromkeys(key for found in lists for key in found.keys))
    estimates = np.zeros(len(keys))
    for (part, vector), found in zip(pairs, lists, strict=True):
        scores = dict(zip(found.keys, found.scores.tolist(), strict=True))
        if others := [key for key in keys if key not in scores]:
            found = _scored(part, vector, others)
            scores.update(zip(found.keys, found.scores.tolist(), strict=True))
        # While a run is writing, an image can be in one collection and not yet in another.
        estimates += part.estimate(np.array([scores.get(key, np.inf) for key in keys]))
    order = np.argsort(estimates)[: np.isfinite(estimates).sum()]
    return Candidates([keys[i] for i in order.tolist()], estimates[order], horizon)


def _nearest(part: Part, vector: Array, limit: int, where: Filter | None) -> Points:
    collection, space = part.collection, part.metric.space
    assert space
    breadth = space.graph.breadth(limit, collection.count)
    return collection.nearest(space, vector, limit, breadth, where)[0]


def _scored(part: Part, vector: Array, keys: list[str]) -> Points:
    assert part.metric.space
    return part.collection.nearest(part.metric.space, vector, len(keys), len(keys), among(keys))[0]
