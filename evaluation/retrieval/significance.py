"""Confidence intervals and significance tests for means over queries, by Student's t."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array

CONFIDENCE = 0.95


def interval(values: Array, low: float = 0) -> tuple[float, float]:
    """Return the 95% confidence interval of the mean, clipped to run from `low` to 1."""
    # Every evaluation needs this, and `scipy.stats` takes several times as long to import.
    from scipy.special import stdtrit

    if len(values) < 2:
        return float(low), 1.0
    standard_error = float(values.std(ddof=1) / np.sqrt(len(values)))
    margin = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * standard_error
    return float(max(low, values.mean() - margin)), float(min(1, values.mean() + margin))


class PairedTest(NamedTuple):
    """The mean of some differences, its confidence interval, and the two-sided p-value."""

    mean: float
    interval: tuple[float, float]
    p_value: float


def paired_test(differences: Array) -> PairedTest:
    """Run a paired t-test, given the difference between two systems' scores for each query.

    >>> round(paired_test(np.array([0.1, 0.3, 0.0, 0.2])).p_value, 3)
    0.103
    """
    mean = float(differences.mean())
    # The t statistic is undefined without variance, so those cases are decided here.
    if len(differences) < 2 or not differences.any():
        p_value = 1.0
    elif np.allclose(differences, mean, rtol=1e-9, atol=0):
        p_value = 0.0
    else:
        from scipy.stats import ttest_1samp

        result: Any = ttest_1samp(differences.astype(np.float64), 0)
        p_value = float(result.pvalue)
    return PairedTest(mean, interval(differences, low=-1), p_value)


def holm(p_values: list[float]) -> list[float]:
    """Adjust p-values for multiple comparisons, by the Holm–Bonferroni method.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
