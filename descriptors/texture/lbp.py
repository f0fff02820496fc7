"""Local binary patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from .window import empty_codes, pack, pad_to, pattern_histograms, windows


@dataclass(frozen=True)
class LBP(Descriptor):
    """Fine texture: which of each pixel's eight neighbours are at least as bright.

    The histogram of Σ ⟦I_i ≥ Ic⟧·2^(i−1) over every 3×3 window of the grey picture (Ojala,
    Pietikäinen and Harwood, 1996).

    Choose it as the baseline for texture. It is cheap, and ignores any change of lighting that
    keeps the order of grey levels. It does not ignore rotation or scale.
    """

    distances = ("chi2", "d1")
    survives_8_bits = True

    @property
    def size(self) -> int:
        return 256

    def describe(self, pixels: Pixels) -> Floats:
        return lbp_histogram(pixels.grey)


def lbp_histogram(image: Array) -> Floats:
    """Return the share of each of the 256 codes in a 2-D array of bytes or floats."""
    return pattern_histograms(_patterns, np.ascontiguousarray(image))


def lbp_codes(image: Array) -> Bytes:
    """Return the (rows − 2, columns − 2) codes of a 2-D array of bytes or floats.

    >>> lbp_codes(np.array([[6, 5, 2], [7, 6, 1], [9, 8, 7]]))
    array([[62]], dtype=uint8)
    """
    return np.ascontiguousarray(_patterns(pad_to(np.ascontiguousarray(image), 3))[0, :, :-2])


@kernel
def _patterns(image: Array) -> Bytes:
    codes, flat = empty_codes(image, 1)
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(image)
    for x in range(len(centres)):
        c = centres[x]
        i1, i2, i3, i4, i5, i6, i7, i8 = r1[x], r2[x], r3[x], r4[x], r5[x], r6[x], r7[x], r8[x]
        flat[0, x] = pack(i1 >= c, i2 >= c, i3 >= c, i4 >= c, i5 >= c, i6 >= c, i7 >= c, i8 >= c)
    return codes
