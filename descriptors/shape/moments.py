"""Moment invariants."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array, Floats
from ...core.pixels import Pixels
from ..base import Descriptor
from .invariants import Family, invariant_square, require_moments


@dataclass(frozen=True)
class Moments(Descriptor):
    """The form and shading of a bright object, whatever its place, size and angle.

    M_nm = ∫ f·K_nm over the object's own frame, with the grey picture f scaled to integrate to 1
    (after Papakostas, Koulouriotis, Karakasis and Tourassis, 2013). The kernel K is u^n·v^m for
    `geometric`, and otherwise orthonormal: on the square for `legendre`, `tchebichef` and
    `krawtchouk`, and on the disc for `zernike`, `pseudo-zernike` and `fourier-mellin`, which give
    the moduli for m ≥ 0. `order` bounds the radial degree of the two Zernike families and n + m of
    the others. A black picture gives zeros.

    Choose it for one whole object on black. The circular families also ignore mirroring, and are
    the safer choice: the others need the object to have a clear long axis and a lopsided end.
    """

    values = "signed"
    distances = ("manhattan",)

    family: Family = "zernike"
    order: int = 12

    def __post_init__(self) -> None:
        require_moments(self.family, self.order)

    @property
    def size(self) -> int:
        return int(self._kept.sum())

    def describe(self, pixels: Pixels) -> Floats:
        return invariant_square(pixels.grey, self.family, self.order)[self._kept]

    @cached_property
    def _kept(self) -> Array:
        rows, columns = np.indices((self.order + 1, self.order + 1))
        return rows * (2 if self.family == "zernike" else 1) + columns <= self.order
