"""Hu's moment invariants."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Floats
from ...core.pixels import Pixels
from ..base import Descriptor

_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])


@dataclass(frozen=True)
class Hu(Descriptor):
    """How spread, long and lopsided a bright object is, however it is turned.

    The seven rotation invariants of the normalised central moments of the grey picture, taken
    from 0 to 1 (Hu, 1962). Each invariant h of degree d in the moments becomes sign(h)·|h|^(1/d),
    which brings them to like sizes and, unlike a logarithm, is continuous at zero. The last changes
    sign in a mirror. A black picture gives zeros.

    Choose it as the smallest description of one whole object on black that ignores position, size
    and rotation. `moments` sees much more of the same object.
    """

    values = "signed"
    distances = ("manhattan",)

    @property
    def size(self) -> int:
        return len(_DEGREES)

    def describe(self, pixels: Pixels) -> Floats:
        moments = cv2.moments(pixels.grey)
        # Normalised moments of order 2 and 3 fall with the 1st and 1.5th power of brightness.
        invariants = cv2.HuMoments(moments).ravel() * 255.0 ** np.array([1, 2, 3, 3, 6, 4, 6])
        return np.copysign(np.abs(invariants) ** (1 / _DEGREES), invariants).astype(np.float32)
