"""Search spaces: invertible maps under which a metric that Qdrant has tracks one that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .arrays import Floats

NativeMetric = Literal["euclid", "manhattan"]


def _unchanged(vectors: Floats) -> Floats:
    return vectors


@dataclass(frozen=True)
class Space:
    """A named vector of a collection. The name is part of the stored format."""

    name: str
    metric: NativeMetric
    forward: Callable[[Floats], Floats] = _unchanged
    inverse: Callable[[Floats], Floats] | None = _unchanged
    """None where the vectors cannot be recovered exactly enough to rank by any distance."""


EUCLID = Space("euclid", "euclid")
MANHATTAN = Space("manhattan", "manhattan")
ROOT = Space("root", "euclid", np.sqrt, np.square)


def logarithmic(epsilon: float) -> Space:
    """½·log(1 + 2x/ε), under which d1 is exactly Σ tanh of the absolute differences."""
    half = np.float32(0.5)
    unit = np.float32(epsilon / 2)
    return Space(
        "log",
        "manhattan",
        lambda vectors: half * np.log1p(vectors / unit),
        lambda mapped: unit * np.expm1(mapped / half),
    )
