"""Finding the nearest images: Qdrant proposes candidates, exact distances order them."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array, Floats
from ..core.threads import in_parallel
from ..store.base import Filter, among
from ..store.gallery import Gallery, Vectors, each_row
from .candidates import LONGEST_LIST, Candidates, propose
from .scoring import Scorer

_EFFORTS = (1, 4, 16, 64)
"""By how much each round widens the search. The first is usually enough."""
_DEVIATIONS = 3.5
"""How far below its usual share of the estimate an unseen image's distance is expected to fall."""

_PATIENCE = 4
"""Measuring also ends this many times as far down the list as the last candidate that counted."""
_SCANNED_SHARE = 0.01
"""Asked for this share of a large index, a scan is quicker than fetching candidates one by one."""
_MILD = 1 / 3
"""If a filter keeps this share, walking the graph through it is slower than sifting afterwards."""


@dataclass(frozen=True)
class Ranking:
    """Point keys, nearest first. Equal distances are in order of key."""

    keys: list[str]
    distances: Floats


def rank(
    scorer: Scorer, queries: Vectors, k: int, where: Filter | None = None, exact: bool = False
) -> list[Ranking]:
    """Return the `k` nearest images of each query, or all of them if there are fewer."""
    if exact or scorer.scans or _is_much_of_the_index(scorer, k):
        return _scan(scorer, queries, k, where)
    share = scorer.parts[0].collection.share(where) if where else 1
    return [_rerank(scorer, query, k, where, share) for query in each_row(queries)]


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


def smallest(distances: Floats, k: int) -> Array:
    """The columns of each row's `k` smallest, in order, and the first of equals first."""
    # The bits of a float that is not negative sort as it does, so a column fits in behind them.
    packed = distances.view(np.uint32).astype(np.uint64) << np.uint64(32)
    packed |= np.arange(distances.shape[1], dtype=np.uint64)
    if k < packed.shape[1]:
        packed.partition(k, axis=1)
    return np.sort(packed[:, :k], axis=1).astype(np.uint32)


def _rerank(scorer: Scorer, query: Vectors, k: int, where: Filter | None, share: float) -> Ranking:
    """`share` is about how much of the index passes the filter."""
    measured = _Measured(scorer, query, k)
    if not (where and share >= _MILD and measured.settle(sieve=where, share=share)):
        measured.settle(where)
    return best(list(measured.distances), np.fromiter(measured.distances.values(), np.float32), k)


class _Measured:
    """The candidates whose exact distances are known, and what they say of the others.

    Fetching a vector costs far more than proposing it, and how many are needed varies widely:
    few under chi2, hundreds for a sparse histogram under d1.
    """

    def __init__(self, scorer: Scorer, query: Vectors, k: int) -> None:
        self._scorer, self._query, self._k = scorer, query, k
        self._estimates: dict[str, float] = {}
        self.distances: dict[str, float] = {}
        self._reach = np.inf
        """The largest estimate at which an image could still enter the top k."""

    def settle(
        self, where: Filter | None = None, sieve: Filter | None = None, share: float = 1
    ) -> bool:
        """Measure candidates in order of their estimates, until no later one could be in the top k.

        Qdrant applies `where` as it searches. A `sieve` is applied to what it has found, and should
        keep about `share` of that. Return False if it keeps far less around this query.
        """
        k = self._k
        depth, first = round((4 * k + 20) / share), round((k + max(10, k // 4)) / share)
        for effort in _EFFORTS:
            candidates = propose(self._scorer, self._query, depth * effort, where)
            horizon = candidates.horizon
            # Where descriptors disagree, the best by all of them can lie beyond each one's list.
            if effort < _EFFORTS[-1] and candidates.estimates[:k].max(initial=0) > horizon:
                continue
            self._add(candidates, first, sieve)
            while self._add(candidates, candidates.count_within(self._reach), sieve):
                pass
            if self._reach < horizon or horizon == np.inf:
                return True
            if sieve and len(self.distances) < len(self._estimates) * share / 2:
                break
        return False

    def _add(self, candidates: Candidates, count: int, sieve: Filter | None) -> bool:
        """Measure those of the first `count` that are new, and return whether there were any."""
        keys, estimates = candidates.keys[:count], candidates.estimates[:count]
        new = [key for key in keys if key not in self._estimates]
        if not new:
            return False
        self._estimates.update(zip(keys, estimates.tolist(), strict=True))
        scorer = self._scorer
        for page in scorer.scan(where=among(new, sieve)) if sieve else [scorer.fetch(new)]:
            found = scorer.pairwise(self._query, page.vectors)[0]
            self.distances.update(zip(page.keys, found.tolist(), strict=True))
        if len(self.distances) >= self._k:
            self._reach = self._measure_reach(candidates)
        return True

    def _measure_reach(self, candidates: Candidates) -> float:
        exact = np.fromiter(self.distances.values(), float)
        estimated = np.array([self._estimates[key] for key in self.distances])
        last = np.partition(exact, self._k - 1)[self._k - 1]
        counted = float(estimated[exact <= last].max())
        # The query itself and its near-copies say nothing of the images around the last place.
        telling = (exact > last / 2) & (estimated > 0)
        if not telling.any():
            return counted
        ratios = np.log(estimated[telling] / exact[telling])
        largest = max(ratios.max(), ratios.mean() + _DEVIATIONS * ratios.std())
        # The margin covers float32's rounding, where the estimate is the distance itself.
        reach = float(last * np.exp(largest + 1e-4))
        place = _PATIENCE * max(10, candidates.count_within(counted))
        return float(candidates.estimates[place : place + 1].min(initial=reach))
