"""The energy of each band of a wavelet pyramid."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import cv2
import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel
from ...core.errors import require_range, unknown
from ...core.pixels import Pixels
from ..base import Descriptor
from .polyphase import Taps, filter_columns, filter_rows, mean_abs_and_std, polyphase_split

Basis = Literal["db4", "db2", "haar"]

_LOW_PASS = {
    "haar": (0.7071067811865, 0.7071067811865),
    "db2": (0.4829629131445, 0.8365163037378, 0.2241438680420, -0.1294095225513),
    "db4": (
        *(0.2303778133089, 0.7148465705529, 0.6308807679299, -0.0279837694169),
        *(-0.1870348117191, 0.0308413818356, 0.0328830116669, -0.0105974017851),
    ),
}
"""Daubechies' scaling coefficients with one, two and four vanishing moments."""


@dataclass(frozen=True)
class Wavelet(Descriptor):
    """How much detail there is at each scale: across, down and diagonally.

    A periodic Daubechies transform splits the grey picture into four bands, and then splits the
    smooth one again, `levels` times in all. Each band gives the mean of |c| and the standard
    deviation of its coefficients c (Kokare, Chatterji and Biswas, 2003). The smooth band comes
    first, then the horizontal, vertical and diagonal detail of each level, from coarse to fine.

    Choose it for a very short vector of texture under steady lighting. Its bands differ greatly in
    size, so it needs a distance that evens them out: `seuclidean` does best.
    """

    values = "positive"

    basis: Basis = "db4"
    levels: int = 3

    def __post_init__(self) -> None:
        if self.basis not in get_args(Basis):
            raise unknown("basis of wavelet", self.basis, get_args(Basis))
        require_range("The levels of wavelet", self.levels, 1, 8)

    @property
    def size(self) -> int:
        return 2 * (3 * self.levels + 1)

    def describe(self, pixels: Pixels) -> Floats:
        low, high = _filters(self.basis)
        bands = np.empty((3 * self.levels + 1, 2), np.float32)
        smooth = pixels.grey
        for level in reversed(range(self.levels)):
            # A level writes four rows of `bands`. The first, for its approximation band, is then
            # overwritten by the next coarser level, so only the coarsest approximation remains.
            smooth = _dwt_level(_wrapped(smooth, len(low) // 2 - 1), low, high, bands[3 * level :])
        return bands.ravel()


@cache
def _filters(basis: Basis) -> tuple[Taps, Taps]:
    """Return the low-pass filter h, and its quadrature mirror g[k] = (−1)ᵏ · h[n − 1 − k]."""
    low = np.array(_LOW_PASS[basis], np.float32)
    high = low[::-1].copy()
    high[1::2] *= -1
    return tuple(low), tuple(high)


def _wrapped(image: Array, margin: int) -> Array:
    """Extend periodically, after repeating the last of an odd number of rows or columns."""
    rows, columns = image.shape
    if rows % 2 or columns % 2:
        image = cv2.copyMakeBorder(image, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE)
    return cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_WRAP)


@kernel
def _dwt_level(image: Array, low: Taps, high: Taps, bands: Floats) -> Floats:
    """Do one level of the 2-D transform, and return its approximation (smooth) band.

    The statistics of its four bands are written to the first four rows of `bands`.
    """
    planes, margin = polyphase_split(image), len(low) // 2 - 1
    high_pass = filter_columns(planes, high)
    bands[1, 0], bands[1, 1] = mean_abs_and_std(filter_rows(high_pass, low), margin)
    bands[3, 0], bands[3, 1] = mean_abs_and_std(filter_rows(high_pass, high), margin)
    low_pass = filter_columns(planes, low)
    bands[2, 0], bands[2, 1] = mean_abs_and_std(filter_rows(low_pass, high), margin)
    smooth = filter_rows(low_pass, low)
    bands[0, 0], bands[0, 1] = mean_abs_and_std(smooth, margin)
    return smooth[: smooth.shape[0] - margin, : smooth.shape[1] - margin]
