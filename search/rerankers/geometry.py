"""Geometry: reranking a shortlist by the keypoints that each image shares with the query."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Floats
from ...core.entries import Entry, Region
from ...descriptors.local.features import Features
from ...store.base import Filter
from ..matching.answers import describe
from ..matching.geometry import LEAST_EVIDENCE, verify_pairs
from ..matching.matcher import CANDIDATES, Matcher
from ..matching.pairs import agreeing_pairs
from ..matching.views import View
from ..queries import Query
from ..ranking.scoring import Scorer
from .base import Prepared, Reranker, Shortlist

_CHANCE_WEIGHT = 3.0
"""The total weight of keypoint matches that unrelated pictures reach. Less is raised to this."""

_RANK_PENALTY = 0.7
"""An unverified image scores `weight of matches − _RANK_PENALTY · ln(1 + original rank)`."""

_CACHE_SIZE = 10_000
"""How many images' keypoints are kept, since the queries of an evaluation share candidates."""


class Geometry(Reranker):
    """Spatial verification. Verified images come first, with distances from 0 to ½.

    The rest get ½ to 1, by the weight of their geometrically consistent matches and their original
    rank. A few such matches verify nothing, but among similar images they favour the same place.
    """

    depth = 200

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer)
        self._matcher = Matcher(scorer.index)
        self._cache: dict[str, Features] = {}

    def prepare(self, query: Query, region: Region | None, where: Filter | None) -> Prepared:
        if isinstance(query, Entry) and region is None:
            views, further_views = [self._matcher.stored_view(query)], list
        else:
            views, further_views, _, _ = describe(self._matcher, query, region)
        proposals = [key for view in views for key in self._promising(view, where)]
        for view in [] if proposals else further_views():
            if found := self._promising(view, where):
                views, proposals = [*views, view], proposals + found
        return Prepared(proposals, views)

    def rerank(self, shortlist: Shortlist) -> Floats:
        features = self._features(shortlist.keys)
        reranked = shortlist.distances.copy()
        for distances, query in zip(reranked, shortlist.queries, strict=True):
            for rank, column in enumerate(np.argsort(distances, kind="stable").tolist()):
                if 0 < distances[column] < np.inf:  # An identical image stays at 0.
                    distances[column] = _distance(query.own, features[column], rank)
        return reranked

    def _promising(self, view: View, where: Filter | None) -> list[str]:
        """Return the visual-word candidates that have enough consistent keypoint matches."""
        keys = self._matcher.candidates(view, CANDIDATES, where)
        return [
            key
            for key, image in zip(keys, self._features(keys), strict=True)
            if image and agreeing_pairs(view.features, image)[0].weights.sum() >= LEAST_EVIDENCE
        ]

    def _features(self, keys: Sequence[str]) -> list[Features | None]:
        if len(self._cache) > _CACHE_SIZE:
            self._cache = {}
        known = self._cache
        known |= self._matcher.features([key for key in keys if key not in known])
        return [known.get(key) for key in keys]


def _distance(views: Sequence[View], image: Features | None, rank: int) -> float:
    weight, verified = _CHANCE_WEIGHT, []
    for view in views:
        if image is None:  # A run has removed it meanwhile.
            break
        pairs, mirrored = agreeing_pairs(view.features, image)
        weight = max(weight, float(pairs.weights.sum()))
        if overlap := verify_pairs(view, image, pairs, mirrored):
            verified.append(overlap.distance / 2)
    score = weight - _RANK_PENALTY * np.log1p(rank)
    return min(verified, default=1 - 0.5 / (1 + np.exp(-score / 20)))
