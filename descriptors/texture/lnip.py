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

    @property
    def size(self) -> int:
        return 512

    def describe(self, pixels: Pixels) -> Floats:
        return pattern_histograms(_patterns, pixels.grey)


@kernel
def _gap(a: int, b: int) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


@kernel
def _corner(own: int, a: int, b: int, centre: int, spread: np.int16) -> tuple[bool, bool]:
    sign = ((a >= own) ^ (a >= centre)) | ((b >= own) ^ (b >= centre))
    return sign, bool(np.int16(4 * (_gap(a, own) + _gap(b, own))) >= spread)


@kernel
def _side(
    own: int, a: int, b: int, c: int, d: int, centre: int, spread: np.int16
) -> tuple[bool, bool]:
    p, q = (a >= own) ^ (a >= centre), (b >= own) ^ (b >= centre)
    r, s = (c >= own) ^ (c >= centre), (d >= own) ^ (d >= centre)
    gaps = _gap(a, own) + _gap(b, own) + _gap(c, own) + _gap(d, own)
    return (p & q) | (r & s) | ((p | q) & (r | s)), bool(np.int16(2 * gaps) >= spread)


@kernel
def _patterns(grey: Bytes) -> Bytes:
    codes, flat = empty_codes(grey, 2)
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(grey)
    for x in range(len(centres)):
        c = centres[x]
        i1, i2, i3, i4, i5, i6, i7, i8 = r1[x], r2[x], r3[x], r4[x], r5[x], r6[x], r7[x], r8[x]
        # Every mean is taken times 8, which keeps it whole.
        sides = _gap(i1, c) + _gap(i3, c) + _gap(i5, c) + _gap(i7, c)
        spread = np.int16(sides + _gap(i2, c) + _gap(i4, c) + _gap(i6, c) + _gap(i8, c))
        s1, m1 = _side(i1, i7, i8, i2, i3, c, spread)
        s2, m2 = _corner(i2, i1, i3, c, spread)
        s3, m3 = _side(i3, i1, i2, i4, i5, c, spread)
        s4, m4 = _corner(i4, i3, i5, c, spread)
        s5, m5 = _side(i5, i3, i4, i6, i7, c, spread)
        s6, m6 = _corner(i6, i5, i7, c, spread)
        s7, m7 = _side(i7, i5, i6, i8, i1, c, spread)
        s8, m8 = _corner(i8, i7, i1, c, spread)
        flat[0, x] = pack(s1, s2, s3, s4, s5, s6, s7, s8)
        flat[1, x] = pack(m1, m2, m3, m4, m5, m6, m7, m8)
    return codes
