"""Whitening: linear maps after which Euclidean distance equals `seuclidean` or `mahalanobis`."""

import numpy as np

from .arrays import Array, Floats

SAMPLE_SIZE = 2000
"""How many vectors a whitening is fitted on."""

_SHRINKAGE = 0.1
# A matrix counts as singular if its smallest eigenvalue is below this fraction of its largest. The
# variance in such a direction is only float32 rounding error.
_SINGULAR = 1e-9


def fit_standardising(sample: Floats) -> Array:
    """Return the scale 1/σ of each component.

    A constant component gets 0, so that it is ignored. If all are constant, all get 1.
    """
    deviations = sample.std(axis=0, ddof=min(1, len(sample) - 1), dtype=np.float64)
    if not deviations.any():
        return np.ones_like(deviations)
    return np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)


def fit_decorrelating(sample: Floats) -> Array:
    """Return a matrix W with W·Wᵀ the inverse of the covariance S.

    A singular S, as that of histograms is, becomes 0.9·S + 0.1·(tr S / size)·I.
    """
    covariance = np.atleast_2d(np.cov(sample, rowvar=False, ddof=min(1, len(sample) - 1)))
    # Singularity is tested on the correlation matrix, because components in very different units
    # would make the covariance matrix look singular.
    standardising = fit_standardising(sample)
    variances, axes = np.linalg.eigh(covariance * np.outer(standardising, standardising))
    if variances[0] > _SINGULAR * variances[-1]:
        return standardising[:, None] * axes / np.sqrt(variances)
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt((1 - _SHRINKAGE) * variances + _SHRINKAGE * (variances.mean() or 1))


def whiten(vectors: Floats, whitening: Array) -> Floats:
    """Apply the scales from `fit_standardising` or the matrix from `fit_decorrelating`."""
    whitened = vectors * whitening if whitening.ndim == 1 else vectors @ whitening
    return whitened.astype(np.float32)
