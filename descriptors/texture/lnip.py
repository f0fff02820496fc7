"""Local neighbourhood intensity patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from .window import empty_codes, pack, pattern_histograms, windows


@dataclass(frozen=True)
class LNIP(Descriptor):
    """Fine texture: how each neighbour differs from the neighbours that touch it.

    In every 3×3 window, S_i holds the ring pixels that touch I_i: four for the middle of a side,
    two for a corner. Two 256-bin histograms follow, of the codes with these bits (Banerjee, Bhunia,
    Bhattacharyya, Roy and Murala, 2018):

        sign        ⟦s ≥ I_i⟧ and ⟦s ≥ Ic⟧ differ for at least half of the s in S_i
        magnitude   the mean of |s − I_i| over S_i ≥ the mean of |I_j − Ic| over the ring

    Choose it to compare with published work on local patterns. It ranks about as well as `lbp`.
    """

    distances = ("chi2", "d1")
    survives_8_bits = True

    @property
    def size(self) -> int:
        return 512

    def describe(self, pixels: Pixels) -> Floats:
        return pattern_histograms(_patterns, pixels.grey)


@kernel
def _absdiff(a: int, b: int) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


@kernel
def _corner_bits(pixel: int, a: int, b: int, centre: int, threshold: np.int16) -> tuple[bool, bool]:
    """Return the sign and magnitude bits of a corner neighbour, which `a` and `b` touch."""
    sign = ((a >= pixel) ^ (a >= centre)) | ((b >= pixel) ^ (b >= centre))
    return sign, bool(np.int16(4 * (_absdiff(a, pixel) + _absdiff(b, pixel))) >= threshold)


@kernel
def _side_bits(
    pixel: int, a: int, b: int, c: int, d: int, centre: int, threshold: np.int16
) -> tuple[bool, bool]:
    """Return the sign and magnitude bits of a side's middle neighbour, which `a` to `d` touch."""
    p, q = (a >= pixel) ^ (a >= centre), (b >= pixel) ^ (b >= centre)
    r, s = (c >= pixel) ^ (c >= centre), (d >= pixel) ^ (d >= centre)
    total = _absdiff(a, pixel) + _absdiff(b, pixel) + _absdiff(c, pixel) + _absdiff(d, pixel)
    return (p & q) | (r & s) | ((p | q) & (r | s)), bool(np.int16(2 * total) >= threshold)


@kernel
def _patterns(grey: Bytes) -> Bytes:
    codes, flat = empty_codes(grey, 2)
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(grey)
    for x in range(len(centres)):
        c = centres[x]
        i1, i2, i3, i4, i5, i6, i7, i8 = r1[x], r2[x], r3[x], r4[x], r5[x], r6[x], r7[x], r8[x]
        # All the means are multiplied by 8, so that they can be compared as integers.
        sides = _absdiff(i1, c) + _absdiff(i3, c) + _absdiff(i5, c) + _absdiff(i7, c)
        threshold = np.int16(
            sides + _absdiff(i2, c) + _absdiff(i4, c) + _absdiff(i6, c) + _absdiff(i8, c)
        )
        s1, m1 = _side_bits(i1, i7, i8, i2, i3, c, threshold)
        s2, m2 = _corner_bits(i2, i1, i3, c, threshold)
        s3, m3 = _side_bits(i3, i1, i2, i4, i5, c, threshold)
        s4, m4 = _corner_bits(i4, i3, i5, c, threshold)
        s5, m5 = _side_bits(i5, i3, i4, i6, i7, c, threshold)
        s6, m6 = _corner_bits(i6, i5, i7, c, threshold)
        s7, m7 = _side_bits(i7, i5, i6, i8, i1, c, threshold)
        s8, m8 = _corner_bits(i8, i7, i1, c, threshold)
        flat[0, x] = pack(s1, s2, s3, s4, s5, s6, s7, s8)
        flat[1, x] = pack(m1, m2, m3, m4, m5, m6, m7, m8)
    return codes
