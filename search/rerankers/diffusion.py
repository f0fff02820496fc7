"""Diffusion: reranking a shortlist by how its neighbour graph links each image to the query.

Each image is linked to its nearest few. The query's own nearest are given a score, which then
spreads along the links, f ← y + α·S·f (Zhou et al., "Ranking on Data Manifolds", 2003), with the
query outside the graph (Iscen et al., "Efficient Diffusion on Region Manifolds", 2017).
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from ..ranking.selection import few_smallest
from .base import Reranker, Shortlist

_SEEDS = 8
"""How many of the query's nearest images get an initial score, y."""
_SEED_FALLOFF = 4.0
_ONE_WAY_WEIGHT = np.float32(0.2)
"""A non-reciprocal edge's weight, where a reciprocal one gets ½ from each of its two ends."""
_ALPHA = np.float32(0.98)
_STEPS = 40
_QUERY_BATCH = 64


@dataclass(frozen=True)
class _Tuning:
    neighbours: int
    falloff: float
    """How fast an edge's weight decays with its length. See `_affinity`."""


_CLASSICAL, _NEURAL = _Tuning(14, 3.0), _Tuning(30, 1.0)


class Diffusion(Reranker):
    """Reranks by diffusion on the k-nearest-neighbour graph of the shortlist."""

    depth = 1000

    def rerank(self, shortlist: Shortlist) -> Floats:
        feedback = shortlist.feedback
        sources = feedback.distances if feedback else shortlist.distances
        diffused = diffuse(sources, shortlist.between(), self.scorer.neural)
        if not feedback:
            return diffused
        # The examples are not nodes of the graph, so the distances among them are taken from the
        # image nearest to each.
        among = diffused[:, sources.argmin(axis=1)]
        among = (among + among.T) * np.float32(0.5)
        np.fill_diagonal(among, 0)
        return feedback.combine(diffused, among)[None]


def diffuse(from_queries: Floats, between: Floats, neural: bool) -> Floats:
    """Return new (queries, images) distances, from 0 to 1. An identical image stays at 0.

    `from_queries` holds each query's distances to the shortlist, with inf for an image that is to
    take no part, and `between` the distances within the shortlist.
    """
    distances = np.empty(from_queries.shape, np.float32)
    if distances.size:
        graph = _Graph(between, _NEURAL if neural else _CLASSICAL)
        for start in range(0, len(distances), _QUERY_BATCH):
            rows = slice(start, start + _QUERY_BATCH)
            distances[rows] = _as_distances(graph.scores(from_queries[rows]), from_queries[rows])
    return distances


class _Graph:
    """A shortlist's kNN graph as α·S, with S = D^−½ W D^−½ for affinities W and degrees D."""

    def __init__(self, between: Floats, tuning: _Tuning) -> None:
        from scipy.sparse import csr_array

        count = len(between)
        # In a small collection, a full set of neighbours would reach across every group.
        self._k = k = min(tuning.neighbours, max(2, round(count**0.5)), count - 1)
        neighbours, lengths = few_smallest(between, k, True)
        self._local_scales = local_scales = _local_scales(lengths)
        weights = _affinity(
            lengths, local_scales[:, None], local_scales[neighbours], tuning.falloff
        )
        mutual = (neighbours[neighbours] == np.arange(count)[:, None, None]).any(axis=2)
        weights *= np.where(mutual, np.float32(0.5), _ONE_WAY_WEIGHT)
        starts = k * np.arange(count + 1)
        outward = csr_array((weights.ravel(), neighbours.ravel(), starts), (count, count))
        self._links = links = csr_array(outward + outward.T)
        self._scale = scale = 1 / np.sqrt(links.sum(axis=1) + np.float32(1e-6))
        links.data *= _ALPHA * np.repeat(scale, np.diff(links.indptr)) * scale[links.indices]

    def scores(self, from_queries: Floats) -> Array:
        """Return how much of each query's score reaches each image."""
        seeds, lengths = few_smallest(from_queries, min(_SEEDS, max(1, self._k)), False)
        local_scales = _local_scales(lengths)[:, None]
        strengths = _affinity(lengths, local_scales, self._local_scales[seeds], _SEED_FALLOFF)
        sources = np.zeros(from_queries.shape[::-1], np.float32)
        np.put_along_axis(sources, seeds.T, strengths.T, 0)
        present = np.ascontiguousarray(np.isfinite(from_queries).T, np.float32)
        scores = sources
        for _ in range(_STEPS):
            scores = self._links @ scores
            scores += sources
            scores *= present
        # A near-copy of the query stays ahead, however well connected its neighbours are.
        closeness = local_scales / np.maximum(
            2 * from_queries, local_scales / 100 + np.float32(1e-30)
        )
        # Scores settle in proportion to √degree, which would favour hubs whatever the query.
        return scores.T * self._scale * np.square(np.square(closeness.clip(1)))


def _local_scales(lengths: Floats) -> Floats:
    """Return each row's mean neighbour distance σ, which evens out dense and sparse regions."""
    finite = np.isfinite(lengths)
    return lengths.sum(axis=1, where=finite) / finite.sum(axis=1, dtype=np.float32).clip(1)


def _affinity(lengths: Floats, own: Floats, others: Floats, falloff: float) -> Floats:
    """Return exp(−falloff · d² / (σᵢ · σⱼ)) for edges of length d between local scales σ."""
    # Among exact copies σⱼ is 0, which would disconnect them, so it is at least σᵢ / 4.
    spans = np.maximum(own * np.maximum(others, own / 4), np.float32(1e-30))
    return np.exp(-np.float32(falloff) * np.square(lengths) / spans)


def _as_distances(scores: Floats, from_queries: Floats) -> Floats:
    """Map images with a score to 0…½ by score, and the rest to ½…1 by their original distance."""
    top = scores.max(axis=1, keepdims=True) + np.float32(1e-30)
    present = np.isfinite(from_queries)
    furthest = from_queries.max(axis=1, keepdims=True, where=present, initial=1e-30)
    log_ratio = np.log(top) - np.log(scores + np.float32(1e-30)) + np.float32(0.01)
    distances = (
        np.where(scores > 1e-30, log_ratio / (log_ratio + 1), 1 + from_queries / furthest) / 2
    )
    return np.where(from_queries == 0, np.float32(0), distances).astype(np.float32)
