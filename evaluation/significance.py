"""How far a mean over queries can be trusted, by Student's t."""

import numpy as np

from ..core.arrays import Array

CONFIDENCE = 0.95


def interval(values: Array, low: float = 0, high: float = 1) -> tuple[float, float]:
    """Return the confidence interval of a mean that lies between `low` and `high`."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return float(low), float(high)
    margin = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * _standard_error(values)
    return float(max(low, values.mean() - margin)), float(min(high, values.mean() + margin))


def paired_p_value(differences: Array) -> float:
    """Test, on both sides, whether the mean of paired differences is zero."""
    from scipy.special import stdtr

    if len(differences) < 2 or not differences.any():
        return 1.0
    error = _standard_error(differences)
    statistic = abs(differences.mean()) / error if error else np.inf
    return float(2 * stdtr(len(differences) - 1, -statistic))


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
