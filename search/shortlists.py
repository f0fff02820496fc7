"""Ranking a query's nearest thousand anew: by further examples, by diffusion, or by both."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats
from ..core.errors import unknown
from ..store.base import Filter
from ..store.gallery import Vectors, each_row, stacked
from .candidates import propose
from .diffusion import SHORTLIST, diffuse
from .feedback import refine
from .ranking import Ranking, best, rank
from .scoring import Scorer

_LEAST_PER_EXAMPLE = 200


@dataclass(frozen=True)
class Refinement:
    """What a search ranks by, besides the distance from its query."""

    liked: Vectors
    unliked: Vectors
    diffusion: bool

    def __bool__(self) -> bool:
        return self.diffusion or bool(len(self.liked[0]) or len(self.unliked[0]))


def wants_diffusion(rerank: str | None) -> bool:
    """Read the option `rerank`, refusing a name that is not known."""
    if rerank not in (None, "diffusion"):
        raise unknown("way to rerank", rerank, ["diffusion"])
    return rerank is not None


def rank_refined(
    scorer: Scorer,
    query: Vectors,
    refinement: Refinement,
    k: int,
    where: Filter | None,
    exact: bool,
) -> Ranking:
    """Return the `k` best images for one query."""
    if not refinement:
        return rank(scorer, query, k, where, exact)[0]
    wanted = stacked(query, refinement.liked)
    examples = stacked(wanted, refinement.unliked)
    likes, count = len(wanted[0]), len(examples[0])
    gallery = scorer.fetch(_shortlist(scorer, wanted, k, where, exact))
    if not gallery.keys:
        return Ranking([], np.empty(0, np.float32))

    def combine(distances: Floats, among: Floats) -> Floats:
        return refine(distances[:likes], distances[likes:], among) if count > 1 else distances[0]

    from_examples = scorer.pairwise(examples, gallery.vectors)
    distances = combine(from_examples, scorer.pairwise(examples, examples))
    if refinement.diffusion:
        graph = np.sort(np.argsort(distances, kind="stable")[:SHORTLIST])
        members = [matrix[graph] for matrix in gallery.vectors]
        diffused = diffuse(from_examples[:, graph], scorer.among(members), scorer.neural)
        if count > 1:
            # Each example stands in the graph where its nearest image does.
            among = diffused[:, from_examples[:, graph].argmin(axis=1)]
            among = (among + among.T) * np.float32(0.5)
            np.fill_diagonal(among, 0)
            diffused = combine(diffused, among)[None]
        distances = distances + diffused.max()
        distances[graph] = diffused[0]
    return best(gallery.keys, distances, k)


def _shortlist(
    scorer: Scorer, wanted: Vectors, k: int, where: Filter | None, exact: bool
) -> list[str]:
    length = max(k, _LEAST_PER_EXAMPLE, SHORTLIST // len(wanted[0]))
    if exact or scorer.scans:
        lists = [ranking.keys for ranking in rank(scorer, wanted, length, where, exact=True)]
    else:
        lists = [propose(scorer, row, length, where).keys[:length] for row in each_row(wanted)]
    return sorted({key for keys in lists for key in keys})
