"""Diffusion: reranking a shortlist by how its neighbour graph links each image to the query."""

import numpy as np

from ..core.arrays import Floats

SHORTLIST = 1000
"""The most candidates that one graph holds."""


def diffuse(from_queries: Floats, between: Floats, neural: bool) -> Floats:
    """Return new (queries, images) distances, from 0 to 1.

    `from_queries` holds each query's distances to the shortlist, with inf for an image that is to
    take no part, and `between` the distances within the shortlist.
    """
    present = np.isfinite(from_queries)
    if len(between) < 3:
        return from_queries.astype(np.float32)
    width = np.sort(between, axis=1)[:, min(20 if neural else 10, len(between) - 1)].mean() or 1
    links = np.exp(-4 * between / width) * (between.argsort(axis=1).argsort(axis=1) <= 15)
    links = (links + links.T) / np.sqrt(np.outer(*2 * [(links + links.T).sum(axis=1)]))
    seeds = np.exp(-4 * from_queries / width) * (from_queries.argsort(axis=1).argsort(axis=1) < 10)
    scores = seeds
    for _ in range(20):
        scores = (seeds + 0.95 * scores @ links) * present
    distances = np.where(from_queries == 0, 0, 1 / (1 + scores))
    return np.where(present, distances, np.inf).astype(np.float32)
