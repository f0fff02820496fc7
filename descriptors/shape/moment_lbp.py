"""Moment-based local binary patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.pixels import Pixels
from ..base import Descriptor
from ..texture.lbp import lbp_histogram
from .invariants import Family, invariant_square, require_moments


@dataclass(frozen=True)
class MomentLBP(Descriptor):
    """The pattern in a bright object's moments, whatever its place, size and angle.

    The 256-bin LBP histogram of the momentgram (Papakostas, Koulouriotis, Karakasis and Tourassis,
    2013). The momentgram here is a reconstruction, since the available text of the paper stops
    before defining it: the invariants of `moments` laid out as a square picture, with both indices
    from 0 to `order`.

    Choose it to study that paper. For retrieval, `moments` of the same family is more accurate.
    """

    family: Family = "zernike"
    order: int = 31

    def __post_init__(self) -> None:
        require_moments(self.family, self.order)

    @property
    def size(self) -> int:
        return 256

    def describe(self, pixels: Pixels) -> Floats:
        return lbp_histogram(momentgram(pixels.grey, self.family, self.order))


def momentgram(grey: Bytes, family: Family, order: int) -> Floats:
    """Return the square of invariants. A geometric one g becomes sign(g)·|g|^(1/(n+m))."""
    square = invariant_square(grey, family, order)
    if family != "geometric":
        return square
    # Without the root they only fall as the order rises, and every picture has the same codes.
    degrees = np.indices(square.shape, np.float32).sum(axis=0).clip(1)
    return np.copysign(np.abs(square) ** (1 / degrees), square)
