"""The fitted maps under which `seuclidean` and `mahalanobis` are Euclidean."""

import numpy as np

from .arrays import Array, Floats

SAMPLE_SIZE = 2000
"""How many vectors a whitening is fitted on."""

_SHRINKAGE = 0.1
# Below this ratio of least to greatest eigenvalue, float32 rounding is all that a direction holds.
_SINGULAR = 1e-9


def fit_standardising(sample: Floats) -> Array:
    """Return 1/σ per component, and 0 for a component that does not vary, unless none does."""
    spread = sample.std(axis=0, ddof=min(1, len(sample) - 1), dtype=np.float64)
    if not spread.any():
        return np.ones_like(spread)
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)


def fit_decorrelating(sample: Floats) -> Array:
    """Return a matrix W with W·Wᵀ the inverse of the covariance S.

    A singular S, as that of histograms is, becomes 0.9·S + 0.1·(tr S / size)·I.
    """
    covariance = np.atleast_2d(np.cov(sample, rowvar=False, ddof=min(1, len(sample) - 1)))
    # Judged on the correlations, so that components in different units do not look singular.
    standardising = fit_standardising(sample)
    variances, axes = np.linalg.eigh(covariance * np.outer(standardising, standardising))
    if variances[0] > _SINGULAR * variances[-1]:
        return standardising[:, None] * axes / np.sqrt(variances)
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt((1 - _SHRINKAGE) * variances + _SHRINKAGE * (variances.mean() or 1))


def whiten(vectors: Floats, whitening: Array) -> Floats:
    """Apply what either fit returned."""
    whitened = vectors * whitening if whitening.ndim == 1 else vectors @ whitening
    return whitened.astype(np.float32)
