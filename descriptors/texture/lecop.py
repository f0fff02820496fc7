"""Local extrema co-occurrence patterns."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import count_codes, l1_normalised
from .window import empty_codes, pad_to, windows


@dataclass(frozen=True)
class LECoP(Descriptor):
    """Colour and fine texture together: hue, saturation, and how ridges and valleys adjoin.

    In every 3×3 window of HSV's value, each of the four lines through the centre gives the bit
    ⟦(I_a − Ic)·(I_b − Ic) ≥ 0⟧. The vector is three histograms: `hues` bins of hue, `saturations`
    of saturation, and the 16×16 pairs of those codes that lie side by side (Verma, Raman and
    Murala, 2015).

    Choose it for photographs or coloured materials when one descriptor must do for both.
    """

    distances = ("chi2", "d1")
    survives_8_bits = True

    hues: int = 72
    saturations: int = 20

    def __post_init__(self) -> None:
        require_range("The hues of lecop", self.hues, 1, 180)
        require_range("The saturations of lecop", self.saturations, 1, 256)

    @property
    def size(self) -> int:
        return self.hues + self.saturations + 256

    def describe(self, pixels: Pixels) -> Floats:
        hue, saturation, value = (np.asarray(plane, np.uint8) for plane in cv2.split(pixels.hsv))
        value = pad_to(value, 4)
        parts = (
            _binned(hue, 180, self.hues),
            _binned(saturation, 256, self.saturations),
            count_codes(_code_pairs(value), value.shape[1] - 3),
        )
        return np.concatenate([l1_normalised(counts) for counts in parts])


def _binned(plane: Bytes, levels: int, bins: int) -> Array:
    counts = count_codes(plane, plane.shape[1])[:levels]
    return np.bincount(np.arange(levels) * bins // levels, counts, bins)


@kernel
def _extremum(a: int, b: int, centre: int) -> bool:
    return (centre <= min(a, b)) | (centre >= max(a, b))


@kernel
def _code_pairs(value: Bytes) -> Bytes:
    """Return 16 times each window's code, plus that of the window to its right."""
    codes, flat = empty_codes(value, 2)
    single, paired = flat[0], flat[1]
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(value)
    for x in range(len(centres)):
        c = centres[x]
        straight = _extremum(r1[x], r5[x], c) | _extremum(r3[x], r7[x], c) << 2
        single[x] = straight | _extremum(r8[x], r4[x], c) << 1 | _extremum(r6[x], r2[x], c) << 3
    for x in range(len(centres) - 1):
        paired[x] = single[x] << 4 | single[x + 1]
    return codes[1]
