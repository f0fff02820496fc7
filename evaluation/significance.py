"""How far a mean over queries can be trusted, by Student's t."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

CONFIDENCE = 0.95


def interval(values: Array, low: float = 0) -> tuple[float, float]:
    """Return the confidence interval of a mean that lies between `low` and 1."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return float(low), 1.0
    margin = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * _standard_error(values)
    return float(max(low, values.mean() - margin)), float(min(1, values.mean() + margin))


class PairedTest(NamedTuple):
    """The mean of some differences, its confidence interval, and the two-sided p-value."""

    mean: float
    interval: tuple[float, float]
    p_value: float


def paired_test(differences: Array) -> PairedTest:
    """Test whether the mean of paired differences is zero."""
    from scipy.special import stdtr

    mean, p_value = float(differences.mean()), 1.0
    if len(differences) > 1 and differences.any():
        error = _standard_error(differences)
        p_value = float(2 * stdtr(len(differences) - 1, -abs(mean) / error)) if error else 0.0
    return PairedTest(mean, interval(differences, low=-1), p_value)


def holm(p_values: list[float]) -> list[float]:
    """Adjust p-values for there being several, by Holm's method.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
