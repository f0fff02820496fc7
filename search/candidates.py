"""What Qdrant proposes for a query, in order of an estimate of the exact distance."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..store.base import Filter, Points
from ..store.gallery import Vectors
from .scoring import Part, Scorer

# Manhattan spaces give many more components a say, which makes their graphs harder to search.
_BREADTH, _MANHATTAN_BREADTH = 128, 384
_SECOND_GRAPH_FROM = 150_000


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


def first_depth(scorer: Scorer, k: int) -> int:
    """How long a list usually holds the top k. Euclidean spaces track their distances closely."""
    metrics = [part.metric.space.metric for part in scorer.parts if part.metric.space]
    return 2 * k + (140 if len(metrics) > 1 else 40 if metrics == ["euclid"] else 90)


def propose(scorer: Scorer, query: Vectors, depth: int, where: Filter | None) -> Candidates:
    """Merge the `depth` nearest by each descriptor. No vector leaves Qdrant for this."""
    pairs = list(zip(scorer.parts, query, strict=True))
    lists = [_nearest(part, vector, depth, where) for part, vector in pairs]
    horizon = sum(
        _horizon(part, found) if len(found.keys) == depth else np.inf
        for part, found in zip(scorer.parts, lists, strict=True)
    )
    if len(lists) == 1:
        return Candidates(lists[0].keys, scorer.parts[0].estimate(lists[0].scores), horizon)

    keys = list(dict.fromkeys(key for found in lists for key in found.keys))
    estimates = np.zeros(len(keys))
    for (part, vector), found in zip(pairs, lists, strict=True):
        scores = dict(zip(found.keys, found.scores.tolist(), strict=True))
        if others := [key for key in keys if key not in scores]:
            found = _scored(part, vector, others, len(others))
            scores.update(zip(found.keys, found.scores.tolist(), strict=True))
        # While a run is writing, an image can be in one collection and not yet in another.
        estimates += part.estimate(np.array([scores.get(key, np.inf) for key in keys]))
    order = np.argsort(estimates)[: np.isfinite(estimates).sum()]
    return Candidates([keys[i] for i in order.tolist()], estimates[order], horizon)


def _horizon(part: Part, found: Points) -> float:
    # A query that needs much of a list for d1 is one for which the graph misses points too.
    trusted = len(found.keys) // 2 if part.metric.space and part.metric.space.name == "log" else -1
    return float(part.estimate(found.scores[trusted]))


def _nearest(part: Part, vector: Array, limit: int, where: Filter | None) -> Points:
    collection, space = part.collection, part.metric.space
    assert space
    breadth = _MANHATTAN_BREADTH if space.name == "manhattan" else _BREADTH
    [found] = collection.nearest(space, vector, limit, breadth, where)
    other = collection.canonical
    if space.name != "log" or other.name == "log" or part.statistics().images < _SECOND_GRAPH_FROM:
        return found
    # Nothing links to some points of a large graph for d1. Most can be reached in the other graph.
    [more] = collection.nearest(other, vector, limit, _BREADTH, where)
    return _scored(part, vector, list({*found.keys, *more.keys}), limit) if found.keys else found


def _scored(part: Part, vector: Array, keys: list[str], limit: int) -> Points:
    assert part.metric.space
    among: Filter = {"must": [{"has_id": keys}]}
    return part.collection.nearest(part.metric.space, vector, limit, limit, among)[0]
