"""Search spaces: invertible maps under which a metric that Qdrant has tracks one that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .arrays import Floats

NativeMetric = Literal["euclid", "manhattan", "bytes", "sparse"]
"""A space of `bytes` holds whole numbers from 0 to 255, which are fetched and never searched."""

WORDS = "words"
"""The one `sparse` space. Outside Qdrant its vector is a row of ascending visual words, filled up
to `WORDS_PER_IMAGE` with `NO_WORD`."""
WORDS_PER_IMAGE = 200
NO_WORD = -1

_LARGEST_GRAPH = 4_000_000
"""A collection of more points is taken to be split among shards and segments."""


def _unchanged(vectors: Floats) -> Floats:
    return vectors


@dataclass(frozen=True)
class Graph:
    """How Qdrant builds and searches the HNSW graph of a space."""

    m: int = 16
    """HNSW's M: how many links a point has on the upper layers. The lowest has twice as many."""
    ef_construct: int = 100
    margin: int = 35
    """A search's ef is the number of points that it returns, plus `k_factor` times this margin."""
    growth: float = 0.05
    """In a graph of n points, the margin is also at least `growth`·√n."""
    quantize: bool = False
    """Whether it may be built and searched on 8-bit copies, which is twice as fast. It is only if
    the descriptor `survives_8_bits`."""

    def margin_for(self, points: int) -> float:
        """The margin in a collection of so many points."""
        return max(self.margin, self.growth * min(points, _LARGEST_GRAPH) ** 0.5)


@dataclass(frozen=True)
class Space:
    """A named vector of a collection. The name is part of the stored format."""

    name: str
    metric: NativeMetric
    forward: Callable[[Floats], Floats] = _unchanged
    inverse: Callable[[Floats], Floats] | None = _unchanged
    """None where the vectors cannot be recovered exactly enough to rank by any distance."""
    graph: Graph = Graph()


EUCLID = Space("euclid", "euclid")
MANHATTAN = Space("manhattan", "manhattan")
MANHATTAN_OF_COUNTS = Space("manhattan", "manhattan", graph=Graph(margin=160))
"""The same space, searched more widely. The noise in a histogram's many small bins counts for far
more than under Euclid, which makes its graph harder to search."""
ROOT = Space("root", "euclid", np.sqrt, np.square)


def logarithmic(knee: float, quantize: bool = False) -> Space:
    """½·log(1 + x/knee). With the knee at ε/2, d1 is exactly Σ tanh of the absolute differences."""
    half, unit = np.float32(0.5), np.float32(knee)
    return Space(
        "log",
        "manhattan",
        lambda vectors: half * np.log1p(vectors / unit),
        lambda mapped: unit * np.expm1(mapped / half),
        # With the usual M, a large graph of it has points that no search can reach.
        Graph(m=48, ef_construct=200, growth=0.25, quantize=quantize),
    )
