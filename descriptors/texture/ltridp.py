"""Local tri-directional patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from .window import empty_codes, pack, pattern_histograms, windows


@dataclass(frozen=True)
class LTriDP(Descriptor):
    """Fine texture: how each neighbour compares with the centre and the two beside it.

    In every 3×3 window, t_i counts how many of I_(i−1), I_(i+1) and Ic exceed I_i. Three 256-bin
    histograms follow, of the codes with these bits (Verma and Raman, 2016):

        t_i = 1
        t_i = 2
        (I_(i−1) − Ic)² + (I_(i+1) − Ic)² ≥ (I_(i−1) − I_i)² + (I_(i+1) − I_i)²

    Choose it for fine texture, with `d1`, under which it tells a little more apart than `lbp` does,
    at three times the size.
    """

    distances = ("chi2", "d1")
    survives_8_bits = True

    @property
    def size(self) -> int:
        return 768

    def describe(self, pixels: Pixels) -> Floats:
        return pattern_histograms(_patterns, pixels.grey)


@kernel
def _magnitude_bit(before: int, pixel: int, after: int, centre: int) -> bool:
    # The two sums of squares that the third pattern compares (see the class's docstring) differ by
    # 2·(pixel − centre)·(outer − inner). Only its sign matters, so no product is needed.
    outer, inner = np.uint16(before + after), np.uint16(pixel + centre)
    return bool(((pixel <= centre) | (outer >= inner)) & ((pixel >= centre) | (outer <= inner)))


@kernel
def _patterns(grey: Bytes) -> Bytes:
    codes, flat = empty_codes(grey, 3)
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(grey)
    for x in range(len(centres)):
        c = centres[x]
        i1, i2, i3, i4, i5, i6, i7, i8 = r1[x], r2[x], r3[x], r4[x], r5[x], r6[x], r7[x], r8[x]
        before = pack(i1 < i8, i2 < i1, i3 < i2, i4 < i3, i5 < i4, i6 < i5, i7 < i6, i8 < i7)
        after = pack(i1 < i2, i2 < i3, i3 < i4, i4 < i5, i5 < i6, i6 < i7, i7 < i8, i8 < i1)
        inward = pack(i1 < c, i2 < c, i3 < c, i4 < c, i5 < c, i6 < c, i7 < c, i8 < c)
        # t_i is how many of these three bytes have bit i set, so bitwise operations give all eight.
        # Where the three bits are not all equal, t_i is 1 if their parity is odd, and otherwise 2.
        mixed, odd = (before ^ after) | (before ^ inward), before ^ after ^ inward
        flat[0, x] = mixed & odd
        flat[1, x] = mixed & ~odd
        flat[2, x] = pack(
            _magnitude_bit(i8, i1, i2, c),
            _magnitude_bit(i1, i2, i3, c),
            _magnitude_bit(i2, i3, i4, c),
            _magnitude_bit(i3, i4, i5, c),
            _magnitude_bit(i4, i5, i6, c),
            _magnitude_bit(i5, i6, i7, c),
            _magnitude_bit(i6, i7, i8, c),
            _magnitude_bit(i7, i8, i1, c),
        )
    return codes
