"""Statistics of a distance in one collection, measured on a fixed sample of its images."""

from dataclasses import dataclass

import numpy as np

from ...core.distances import Metric, build_metric
from ...store.collection import Collection

_SAMPLE = 256
_NATIVE = {"euclid": "euclidean", "manhattan": "manhattan"}


@dataclass(frozen=True)
class Statistics:
    """A distance's spread, and a power law that predicts it from the distance Qdrant returns.

        exact ≈ scale · native ^ power

    `scale` and `power` are fitted by least squares on the logarithms. For example, a distance that
    is half the squared Euclidean distance in its search space has scale 0.5 and power 2.
    """

    spread: float = 1.0
    """The standard deviation of the distance between two images."""
    scale: float = 1.0
    power: float = 1.0


def measure_statistics(collection: Collection, metric: Metric) -> Statistics:
    """Measure on all pairs of a sample: the images with the lowest keys."""
    sample = collection.sample(_SAMPLE)
    if len(sample) < 2:
        return Statistics()
    pairs = np.triu_indices(len(sample), 1)
    exact = metric.pairwise(sample, sample)[pairs]
    spread = float(exact.std() or exact.mean() or 1)
    if not metric.space:
        return Statistics(spread)
    mapped = metric.space.forward(sample)
    native = build_metric(_NATIVE[metric.space.metric], "signed").pairwise(mapped, mapped)[pairs]
    apart = (exact > 0) & (native > 0)
    if not apart.any():
        return Statistics(spread)
    x, y = np.log(native[apart], dtype=float), np.log(exact[apart], dtype=float)
    # Every distance here grows about as its native one, or as the square of it.
    power = np.clip(np.mean((x - x.mean()) * y) / x.var(), 0.5, 2) if x.var() > 1e-6 else 1.0
    return Statistics(spread, float(np.exp(np.mean(y - power * x))), float(power))
