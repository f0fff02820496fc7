"""Finding the nearest images: Qdrant proposes candidates, exact distances order them.

One rule decides how many candidates are measured. They are taken in Qdrant's order, until the `k`
nearest so far all lie within the first 1/`k_factor` of those measured. With `k_factor` 2, if the
best ten were among the first 14 candidates, then 28 are measured; if the 27th turns out to be one
of the best ten, then 54 are. So an exact distance that Qdrant's order tracks well costs
`k_factor`·`k` vectors, as in faiss's IndexRefine, and one that it tracks badly costs more.

There is no other limit. Where the rule asks for much of the index, all of it is scanned.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from ...core.threads import in_parallel
from ...store.base import Filter
from ...store.gallery import Gallery, Vectors, each_row
from .candidates import K_FACTOR, LONGEST_LIST, propose
from .scoring import Scorer
from .selection import smallest

_LEAST_K = 10
"""A smaller `k` is searched as this one, since a few hits say too little about the order."""
_SCANNED_SHARE = 0.01
"""Asked for this share of a large index, a scan is quicker than fetching candidates one by one."""


@dataclass(frozen=True)
class Ranking:
    """Point keys, nearest first. Equal distances are in order of key."""

    keys: list[str]
    distances: Floats


def rank(
    scorer: Scorer,
    queries: Vectors,
    k: int,
    where: Filter | None = None,
    exact: bool = False,
    k_factor: float = K_FACTOR,
) -> list[Ranking]:
    """Return the `k` nearest images of each query, or all of them if there are fewer."""
    if exact or scorer.scans or _is_much_of_the_index(scorer, k):
        return _scan(scorer, queries, k, where)
    return [_refine(scorer, query, k, where, k_factor) for query in each_row(queries)]


def best(keys: list[str], distances: Floats, k: int) -> Ranking:
    """Return the `k` nearest."""
    positions = np.lexsort((np.array(keys, "U36"), distances))[:k]
    return Ranking([keys[i] for i in positions.tolist()], distances[positions])


def _is_much_of_the_index(scorer: Scorer, k: int) -> bool:
    return k > LONGEST_LIST and k > scorer.parts[0].collection.count * _SCANNED_SHARE


def _scan(scorer: Scorer, queries: Vectors, k: int, where: Filter | None) -> list[Ranking]:
    def nearest_in(page: Gallery) -> tuple[Floats, Array]:
        found = scorer.pairwise(queries, page.vectors)
        nearest = smallest(found, k)
        return np.take_along_axis(found, nearest, 1), np.array(page.keys, object)[nearest]

    def merged(parts: list[tuple[Floats, Array]]) -> tuple[Floats, Array]:
        distances, keys = map(np.hstack, zip(*parts, strict=True))
        # Pages come in order of key, so equal distances stay in that order.
        kept = smallest(distances, k)
        return np.take_along_axis(distances, kept, 1), np.take_along_axis(keys, kept, 1)

    count = len(queries[0])
    parts, width = [(np.empty((count, 0), np.float32), np.empty((count, 0), object))], 0
    for part in in_parallel(nearest_in, scorer.scan(where=where)):
        parts.append(part)
        width += part[0].shape[1]
        # Merging after every page would take quadratic time when `k` is most of the index.
        if width >= k:
            parts, width = [merged(parts)], 0
    distances, keys = merged(parts)
    return list(map(Ranking, keys.tolist(), distances))


def _refine(
    scorer: Scorer, query: Vectors, k: int, where: Filter | None, k_factor: float
) -> Ranking:
    """Measure one query's candidates, by the rule at the top of this file."""
    judged = max(k, _LEAST_K)
    measured: dict[str, float] = {}
    # Asking Qdrant again costs far more than asking for a longer list at once.
    listed = 2 * math.ceil(k_factor * judged)
    while not _is_much_of_the_index(scorer, listed):
        candidates = propose(scorer, query, listed, where, k_factor)
        listed *= 4
        if not candidates.are_the_first(judged):
            continue
        wanted = math.ceil(k_factor * judged)
        while wanted <= len(candidates.keys) or candidates.complete:
            keys = candidates.keys[:wanted]
            distances = _distances(scorer, query, keys, measured)
            needed = math.ceil(k_factor * _depth_of_nearest(distances, judged))
            if needed <= wanted or (candidates.complete and keys == candidates.keys):
                return best(keys, distances, min(k, int(np.isfinite(distances).sum())))
            wanted = needed
    return _scan(scorer, query, k, where)[0]


def _distances(
    scorer: Scorer, query: Vectors, keys: list[str], measured: dict[str, float]
) -> Floats:
    """Add to `measured` the images that it lacks. One that has just been removed is at inf."""
    if new := [key for key in keys if key not in measured]:
        gallery = scorer.fetch(new)
        found = scorer.pairwise(query, gallery.vectors)[0].tolist()
        measured.update(zip(gallery.keys, found, strict=True))
    return np.array([measured.get(key, np.inf) for key in keys], np.float32)


def _depth_of_nearest(distances: Floats, k: int) -> int:
    """How long a start of the list holds its `k` smallest, and all that tie with those."""
    if len(distances) <= k:
        return len(distances)
    return int(np.flatnonzero(distances <= np.partition(distances, k - 1)[k - 1])[-1]) + 1
