"""What Qdrant proposes for a query, in the order that the exact distance is likely to have."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...store.base import Filter, Points, among
from ...store.gallery import Vectors
from .scoring import Part, Scorer

K_FACTOR = 2.5
"""The default of the one option that trades time for recall. See `nearest.py`."""

LONGEST_LIST = 10_000
"""A request for more points than this is first compared with the size of the index."""


@dataclass(frozen=True)
class Candidates:
    """Point keys, in order of their estimated distance."""

    keys: list[str]
    certain: int
    """How many of the first are known to be ahead of every image that is not listed."""
    complete: bool
    """Whether every image that passes the filter is listed."""

    def are_the_first(self, count: int) -> bool:
        """Whether no image that is not listed could be estimated among the first `count`."""
        return self.complete or self.certain >= count


def propose(
    scorer: Scorer, query: Vectors, limit: int, where: Filter | None, k_factor: float = K_FACTOR
) -> Candidates:
    """Merge the `limit` nearest by each descriptor. No vector leaves Qdrant for this.

    An image that is on no list is at least as far by each descriptor as that list's last. The sum
    of those is the threshold of Fagin's algorithm: candidates below it are ahead of all others.
    """
    if limit > LONGEST_LIST:  # Qdrant sets memory aside for as many as it is asked for.
        limit = min(limit, scorer.index.count() + LONGEST_LIST)
    pairs = list(zip(scorer.parts, query, strict=True))
    lists = [_nearest(part, vector, limit, where, k_factor) for part, vector in pairs]
    complete = any(len(found.keys) < limit for found in lists)
    if len(lists) == 1:
        return Candidates(lists[0].keys, len(lists[0].keys), complete)

    keys = list(dict.fromkeys(key for found in lists for key in found.keys))
    estimates, threshold = np.zeros(len(keys)), 0.0
    for (part, vector), found in zip(pairs, lists, strict=True):
        threshold += float(part.estimate(found.scores.max(initial=0)))
        scores = dict(zip(found.keys, found.scores.tolist(), strict=True))
        if others := [key for key in keys if key not in scores]:
            found = _scored(part, vector, others)
            scores.update(zip(found.keys, found.scores.tolist(), strict=True))
        # While a run is writing, an image can be in one collection and not yet in another.
        estimates += part.estimate(np.array([scores.get(key, np.inf) for key in keys]))
    order = np.argsort(estimates)[: np.isfinite(estimates).sum()]
    certain = int(np.count_nonzero(estimates <= threshold))
    return Candidates([keys[i] for i in order.tolist()], certain, complete)


def _nearest(
    part: Part, vector: Array, limit: int, where: Filter | None, k_factor: float
) -> Points:
    collection, space = part.collection, part.metric.space
    assert space
    ef = limit + round(k_factor * space.graph.margin_for(collection.count))
    # Rescoring would put a short list in order, and so hide from the rule in `nearest.py` that
    # 8 bits are too coarse for these vectors and that a longer list is needed.
    return collection.nearest(space, vector, limit, ef, where, rescore=False)[0]


def _scored(part: Part, vector: Array, keys: list[str]) -> Points:
    assert part.metric.space
    return part.collection.nearest(part.metric.space, vector, len(keys), len(keys), among(keys))[0]
