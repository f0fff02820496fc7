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
    margin: int = 70
    """How many points a search of its graph keeps in hand, beyond those that it returns."""
    strands: bool = False
    """Whether a large graph of it has points that no link leads to."""


EUCLID = Space("euclid", "euclid")
# Many more components have a say than under Euclid, which makes the graph harder to search.
MANHATTAN = Space("manhattan", "manhattan", margin=320)
ROOT = Space("root", "euclid", np.sqrt, np.square)


def logarithmic(knee: float) -> Space:
    """½·log(1 + x/knee). With the knee at ε/2, d1 is exactly Σ tanh of the absolute differences."""
    half, unit = np.float32(0.5), np.float32(knee)
    return Space(
        "log",
        "manhattan",
        lambda vectors: half * np.log1p(vectors / unit),
        lambda mapped: unit * np.expm1(mapped / half),
        strands=True,
    )
