"""Relevance feedback: one distance from several liked and unliked examples.

Relevance is interpolated between the examples by kernel ridge regression. Unlike a mean of their
vectors, that works under any distance, lets the liked examples be of several kinds, and counts
examples that resemble each other only once.
"""

import numpy as np

from ...core.arrays import Floats

# The regression target of an unliked example; a liked one's is 1. It is barely below 0, the
# prediction far from every example, because an unliked image usually lies close to wanted ones, and
# a strongly negative target would demote those too.
_UNLIKED_TARGET = -0.05
_RIDGE = 0.05
_MIN_BANDWIDTH = 0.4
"""The least bandwidth, as a fraction of the candidates' mean distance from the liked examples."""


def refine(from_liked: Floats, from_unliked: Floats, among: Floats) -> Floats:
    """Return the (n,) distances of n candidates, about 0.4 beside a liked example and 1 far away.

    With the kernel k(a, b) = exp(−d(a, b) / bandwidth), its matrix K over the examples, and their
    targets y, a candidate x gets

        exp(−Σᵢ wᵢ · k(exampleᵢ, x)), where w = (K + ridge · I)⁻¹ y.

    The bandwidth is the mean distance among the examples, but see `_MIN_BANDWIDTH`.

    Args:
        from_liked: (p, n) distances from the query and the liked examples.
        from_unliked: (m, n) distances from the unliked examples, of which there may be none.
        among: (p + m, p + m) distances among the examples, the liked ones first.
    """
    mean_among = among.sum(dtype=float) / max(1, np.count_nonzero(among))
    mean_to_liked = from_liked.sum(dtype=float) / max(1, from_liked.size)
    bandwidth = max(mean_among, _MIN_BANDWIDTH * mean_to_liked) or 1.0
    targets = np.repeat([1, _UNLIKED_TARGET], [len(from_liked), len(from_unliked)])
    # Not every distance gives a positive definite kernel, and a plain solve could then blow up.
    eigenvalues, eigenvectors = np.linalg.eigh(np.exp(-among.astype(float) / bandwidth))
    weights = eigenvectors @ (targets @ eigenvectors / (eigenvalues.clip(0) + _RIDGE))
    similarities = np.exp(-np.vstack([from_liked, from_unliked], dtype=float) / bandwidth)
    return np.exp(-(weights @ similarities)).astype(np.float32)
