"""Reranking a query's nearest images by relevance feedback, by a reranker, or by both."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.entries import Region
from ...store.base import Filter
from ...store.gallery import Vectors, each_row, stacked
from ..queries import Query
from ..rerankers.base import Feedback, Prepared, Reranker, Shortlist
from .candidates import propose
from .feedback import refine
from .nearest import Ranking, best, rank
from .scoring import Scorer

_FOR_FEEDBACK = 1000
"""The shortlist's length with feedback, divided among the query and the liked examples."""
_LEAST_PER_EXAMPLE = 200


@dataclass(frozen=True)
class Refinement:
    """What a search ranks by, besides the distance from its query."""

    liked: Vectors
    unliked: Vectors
    reranker: Reranker | None
    region: Region | None
    """The part of the query that is searched by."""

    def __bool__(self) -> bool:
        return bool(self.reranker or len(self.liked[0]) or len(self.unliked[0]))


def rank_refined(
    scorer: Scorer,
    image: Query,
    query: Vectors,
    refinement: Refinement,
    k: int,
    where: Filter | None,
    exact: bool,
    k_factor: float,
) -> Ranking:
    """Return the `k` best images for one query, which is given with its vectors."""
    if not refinement:
        return rank(scorer, query, k, where, exact, k_factor)[0]
    wanted = stacked(query, refinement.liked)
    examples = stacked(wanted, refinement.unliked)
    likes, count = len(wanted[0]), len(examples[0])
    reranker = refinement.reranker
    prepared = reranker.prepare(image, refinement.region, where) if reranker else Prepared()
    depth = reranker.depth if reranker and count == 1 else _FOR_FEEDBACK
    length = max(k, _LEAST_PER_EXAMPLE, depth // likes)
    nearest = _nearest(scorer, wanted, length, where, exact, k_factor)
    gallery = scorer.fetch(sorted(nearest.union(prepared.proposals)))
    if not gallery.keys:
        return Ranking([], np.empty(0, np.float32))

    def combine(distances: Floats, among: Floats) -> Floats:
        return refine(distances[:likes], distances[likes:], among) if count > 1 else distances[0]

    from_examples = scorer.pairwise(examples, gallery.vectors)
    distances = combine(from_examples, scorer.pairwise(examples, examples))
    if reranker:
        head = np.argsort(distances, kind="stable")[: reranker.depth]
        head = np.union1d(head, np.flatnonzero(np.isin(gallery.keys, prepared.proposals)))
        shortlist = Shortlist(
            [gallery.keys[position] for position in head.tolist()],
            distances[None, head],
            [prepared],
            lambda: scorer.among([matrix[head] for matrix in gallery.vectors]),
            Feedback(from_examples[:, head], combine) if count > 1 else None,
        )
        reranked = reranker.rerank(shortlist)[0]
        distances = distances + reranked.max()
        distances[head] = reranked
    return best(gallery.keys, distances, k)


def _nearest(
    scorer: Scorer, wanted: Vectors, length: int, where: Filter | None, exact: bool, k_factor: float
) -> set[str]:
    """Return the union of the keys of the `length` nearest images to each of `wanted`."""
    if exact or scorer.scans:
        lists = [ranking.keys for ranking in rank(scorer, wanted, length, where, exact=True)]
    else:
        lists = [
            propose(scorer, row, length, where, k_factor).keys[:length] for row in each_row(wanted)
        ]
    return {key for keys in lists for key in keys}
