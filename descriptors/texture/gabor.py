"""The responses of a bank of Gabor filters."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel, summing_kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .polyphase import Taps, filter_columns, filter_rows, mean_abs_and_std, polyphase_split

_FREQUENCY = 0.35
"""Cycles per pixel, at the finest scale."""
_SIGMA = 1.6
"""The Gaussian envelope's standard deviation in pixels, which gives a bandwidth of one octave."""

_RADIUS = 5
_DIRECTIONS = 6


def _gabor_taps(degrees: int) -> tuple[Taps, Taps]:
    """Return the even (real) and odd (imaginary) taps of an axis at this angle to the wave."""
    offsets = np.arange(-_RADIUS, _RADIUS + 1)
    envelope = np.exp(-(offsets**2) / (2 * _SIGMA**2))
    envelope /= envelope.sum()
    wave = envelope * np.exp(2j * np.pi * _FREQUENCY * np.cos(np.radians(degrees)) * offsets)
    if degrees < 45:
        # Remove the DC response. It is enough that one of a 2-D filter's two factors sums to zero.
        wave -= envelope * wave.sum()
    return tuple(wave.real.astype(np.float32)), tuple(wave.imag.round(9).astype(np.float32))


_TAPS = tuple(_gabor_taps(degrees) for degrees in (0, 30, 60, 90))


@dataclass(frozen=True)
class Gabor(Descriptor):
    """How strong the stripes are, at each of several widths and six directions.

    Complex Gabor filters of 0.35 cycles a pixel, one octave wide, point at 0°, 30°, …, 150°
    clockwise from the right. They are applied at every second pixel of each of `scales` levels of
    a Gaussian pyramid. Each gives the mean and the standard deviation of its magnitude (after
    Manjunath and Ma, 1996).

    Choose it for regular or directional textures, such as cloth, wood or brick. It sees coarser
    structure than the local patterns do, and minds noise less, but it depends on contrast.
    """

    values = "positive"

    scales: int = 4

    def __post_init__(self) -> None:
        require_range("The scales of gabor", self.scales, 1, 8)

    @property
    def size(self) -> int:
        return self.scales * _DIRECTIONS * 2

    def describe(self, pixels: Pixels) -> Floats:
        bands = np.empty((self.scales, _DIRECTIONS, 2), np.float32)
        image = pixels.grey
        for scale in range(self.scales):
            image = cv2.pyrDown(image) if scale else image
            below, right = (_RADIUS + length % 2 for length in image.shape)
            padded = cv2.copyMakeBorder(image, _RADIUS, below, _RADIUS, right, cv2.BORDER_REFLECT)
            _measure(np.asarray(padded, np.uint8), bands[scale])
        return bands.ravel()


@kernel
def _measure(image: Bytes, bands: Floats) -> None:
    # With an isotropic envelope each filter is a product of two complex 1-D filters: (even_x +
    # i·odd_x)·(even_y + i·odd_y). The directions θ and 180° − θ differ only in the sign of odd_x,
    # so both come from the sums and differences of the same four real responses.
    planes = polyphase_split(image)
    for direction in range(len(_TAPS)):
        (even_x, odd_x), (even_y, odd_y) = _TAPS[direction], _TAPS[len(_TAPS) - 1 - direction]
        even = filter_columns(planes, even_y)
        both_even = filter_rows(even, even_x)
        if direction == 0:
            _magnitude_statistics(both_even, filter_rows(even, odd_x), bands[direction])
            continue
        odd = filter_columns(planes, odd_y)
        odd_down = filter_rows(odd, even_x)
        if direction == _DIRECTIONS // 2:
            _magnitude_statistics(both_even, odd_down, bands[direction])
            continue
        both_odd, odd_across = filter_rows(odd, odd_x), filter_rows(even, odd_x)
        _sum_and_difference(both_even, both_odd)
        _sum_and_difference(odd_across, odd_down)
        _magnitude_statistics(both_odd, odd_across, bands[direction])
        _magnitude_statistics(both_even, odd_down, bands[_DIRECTIONS - direction])


@kernel
def _sum_and_difference(first: Floats, second: Floats) -> None:
    """Replace the two arrays by their sum and their difference."""
    a, b = first.reshape(-1), second.reshape(-1)
    for i in range(len(a)):
        a[i], b[i] = a[i] + b[i], a[i] - b[i]


@summing_kernel
def _magnitude_statistics(real: Floats, imaginary: Floats, band: Floats) -> None:
    """Write the mean and standard deviation of the magnitude to `band`. Overwrites `real`."""
    a, b = real.reshape(-1), imaginary.reshape(-1)
    for i in range(len(a)):
        a[i] = np.sqrt(a[i] * a[i] + b[i] * b[i])
    band[0], band[1] = mean_abs_and_std(real, _RADIUS)
