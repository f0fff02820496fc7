"""The responses of a bank of Gabor filters."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel, summing_kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .halving import Taps, deal, filter_across, filter_down, size_and_spread

_FREQUENCY = 0.35
"""Cycles per pixel, at the finest scale."""
_SIGMA = 1.6
"""The envelope's width in pixels, which makes the band one octave wide."""

_REACH = 5
_DIRECTIONS = 6


def _wave(degrees: int) -> tuple[Taps, Taps]:
    """Return the even and the odd filter along an axis at this angle to the wave."""
    offsets = np.arange(-_REACH, _REACH + 1)
    envelope = np.exp(-(offsets**2) / (2 * _SIGMA**2))
    envelope /= envelope.sum()
    wave = envelope * np.exp(2j * np.pi * _FREQUENCY * np.cos(np.radians(degrees)) * offsets)
    if degrees < 45:
        # With one of its two factors summing to zero, no filter responds to plain brightness.
        wave -= envelope * wave.sum()
    return tuple(wave.real.astype(np.float32)), tuple(wave.imag.round(9).astype(np.float32))


_WAVES = tuple(_wave(degrees) for degrees in (0, 30, 60, 90))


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
            below, right = (_REACH + length % 2 for length in image.shape)
            padded = cv2.copyMakeBorder(image, _REACH, below, _REACH, right, cv2.BORDER_REFLECT)
            _measure(np.asarray(padded, np.uint8), bands[scale])
        return bands.ravel()


@kernel
def _measure(image: Bytes, bands: Floats) -> None:
    # A round envelope makes every filter separable, and mirrored directions share their factors.
    planes = deal(image)
    for turn in range(len(_WAVES)):
        (even_x, odd_x), (even_y, odd_y) = _WAVES[turn], _WAVES[len(_WAVES) - 1 - turn]
        even = filter_down(planes, even_y)
        both_even = filter_across(even, even_x)
        if turn == 0:
            _magnitude(both_even, filter_across(even, odd_x), bands[turn])
            continue
        odd = filter_down(planes, odd_y)
        odd_down = filter_across(odd, even_x)
        if turn == _DIRECTIONS // 2:
            _magnitude(both_even, odd_down, bands[turn])
            continue
        both_odd, odd_across = filter_across(odd, odd_x), filter_across(even, odd_x)
        _sum_and_difference(both_even, both_odd)
        _sum_and_difference(odd_across, odd_down)
        _magnitude(both_odd, odd_across, bands[turn])
        _magnitude(both_even, odd_down, bands[_DIRECTIONS - turn])


@kernel
def _sum_and_difference(first: Floats, second: Floats) -> None:
    """Replace the two arrays by their sum and their difference."""
    a, b = first.reshape(-1), second.reshape(-1)
    for i in range(len(a)):
        a[i], b[i] = a[i] + b[i], a[i] - b[i]


@summing_kernel
def _magnitude(real: Floats, imaginary: Floats, band: Floats) -> None:
    """Measure a response's magnitude into `band`, overwriting `real`."""
    a, b = real.reshape(-1), imaginary.reshape(-1)
    for i in range(len(a)):
        a[i] = np.sqrt(a[i] * a[i] + b[i] * b[i])
    band[0], band[1] = size_and_spread(real, _REACH)
