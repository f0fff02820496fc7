"""Fourier features of the uniform LBP histogram."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .circle import MAX_RADIUS, circle_histogram
from .lbp_uniform import UNIFORM_BINS

_DFT = np.exp(-2j * np.pi * np.outer(np.arange(8), np.arange(5)) / 8)


@dataclass(frozen=True)
class LBPHF(Descriptor):
    """Fine texture at any angle, keeping how its directions relate to each other.

    Binary patterns are read from eight points on a circle of `radius` pixels. With h(n, r) the
    share of patterns that are one run of n ones at rotation r, the vector is
    |Σ_r h(n, r)·e^(−2πi·ur/8)| for n from 1 to 7 and u from 0 to 4, and then the shares of no ones,
    all ones and all other patterns (Ahonen, Matas, He and Pietikäinen, 2009).

    Choose it for textures that may be turned. Unlike `lbp-ri`, it tells stripes from a weave.
    """

    values = "positive"
    distances = ("d1",)

    radius: int = 1

    def __post_init__(self) -> None:
        require_range("The radius of lbp-hf", self.radius, 1, MAX_RADIUS)

    @property
    def size(self) -> int:
        return 38

    def describe(self, pixels: Pixels) -> Floats:
        uniform = np.bincount(UNIFORM_BINS, circle_histogram(pixels.grey, self.radius))
        spectra = np.abs(uniform[:-3].reshape(7, 8) @ _DFT)
        return np.concatenate([spectra.ravel(), uniform[-3:]], dtype=np.float32)
