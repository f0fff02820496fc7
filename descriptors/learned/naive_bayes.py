"""Gaussian naive Bayes, held as one array so that it can be stored without pickling."""

import numpy as np

from ...core.arrays import Array, Floats

# Added to every variance, at a size that suits unit vectors. Without it, a class with one member
# would have zero variance and could match nothing else.
_VARIANCE_FLOOR = 1e-4
_ABSENT_CLASS_SCORE = -1e30


def fit_bayes(vectors: Floats, labels: Array, classes: int) -> Floats:
    """Return one column for each class: the weights of v², v and 1 in its log-posterior.

    That is log π − ½ Σ [log σ² + (v − μ)² / σ²], multiplied out.
    """
    weights = np.zeros((2 * vectors.shape[1] + 1, classes), np.float32)
    weights[-1] = _ABSENT_CLASS_SCORE
    for label in np.unique(labels):
        members = vectors[labels == label].astype(np.float64)
        mean, variance = members.mean(axis=0), members.var(axis=0) + _VARIANCE_FLOOR
        prior = np.log(len(members) / len(vectors))
        constant = prior - (np.log(variance) + mean**2 / variance).sum() / 2
        weights[:, label] = [*(-0.5 / variance), *(mean / variance), constant]
    return weights


def predict_bayes(vectors: Floats, weights: Floats) -> Array:
    """Return each vector's most probable class."""
    size = vectors.shape[1]
    return (vectors**2 @ weights[:size] + vectors @ weights[size:-1] + weights[-1]).argmax(axis=1)
