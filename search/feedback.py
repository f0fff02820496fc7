"""Relevance feedback: one distance from several liked and unliked examples."""

import numpy as np

from ..core.arrays import Floats


def refine(from_liked: Floats, from_unliked: Floats, among: Floats) -> Floats:
    """Return the (n,) distances of n candidates from what the examples have in common.

    Args:
        from_liked: (p, n) distances from the query and the liked examples.
        from_unliked: (m, n) distances from the unliked examples, of which there may be none.
        among: (p + m, p + m) distances among the examples, the liked ones first.
    """
    width = among.mean() or 1
    targets = np.repeat([1, -0.3], [len(from_liked), len(from_unliked)])
    weights = np.linalg.solve(np.exp(-among / width) + 0.05 * np.eye(len(among)), targets)
    relevance = weights @ np.exp(-np.vstack([from_liked, from_unliked]) / width)
    return np.exp(-relevance).astype(np.float32)
