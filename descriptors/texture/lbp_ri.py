"""Rotation-invariant local binary patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .circle import MAX_RADIUS, circle_histogram
from .lbp_uniform import rotated

_LEAST_ROTATIONS = [min(rotated(code, steps) for steps in range(8)) for code in range(256)]
_BINS = np.unique(_LEAST_ROTATIONS, return_inverse=True)[1]
_UNIFORM_BINS = np.array(
    [code.bit_count() if (code ^ rotated(code, 1)).bit_count() <= 2 else 9 for code in range(256)]
)


@dataclass(frozen=True)
class RotationInvariantLBP(Descriptor):
    """Fine texture, with each pattern's direction thrown away.

    Binary patterns are read from eight points on a circle of `radius` pixels, and those that are
    rotations of each other share one of 36 bins. With `uniform=true` there are 10: one for each
    length of a single run of ones, and one for the rest (Ojala, Pietikäinen and Mäenpää, 2002).

    Choose it where parts of one picture lie at different angles, as grains, fibres or cells do.
    Where the whole picture turns together, `lbp-hf` keeps more.
    """

    radius: int = 1
    uniform: bool = False

    def __post_init__(self) -> None:
        require_range("The radius of lbp-ri", self.radius, 1, MAX_RADIUS)

    @property
    def size(self) -> int:
        return 10 if self.uniform else 36

    def describe(self, pixels: Pixels) -> Floats:
        bins = _UNIFORM_BINS if self.uniform else _BINS
        return np.bincount(bins, circle_histogram(pixels.grey, self.radius)).astype(np.float32)
