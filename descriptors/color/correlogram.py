"""The colour autocorrelogram."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import count_codes
from .palette import COLORS, quantise

_RADII = (1, 3, 5, 7)
_MAX_RADIUS = max(_RADII)
# A chunk of this many pixels fits the L1 cache, and its matches can be summed in 16 bits.
_CHUNK = 2048


@dataclass(frozen=True)
class Correlogram(Descriptor):
    """How each colour clumps: the chance of meeting it again 1, 3, 5 and 7 pixels away.

    For each chessboard distance k and each of 4×4×4 RGB colours, the number of ordered pairs of
    pixels of that colour that lie k apart, divided by 8k times its number of pixels. An absent
    colour gives 0 (Huang, Kumar, Mitra, Zhu and Zabih, 1997).

    Choose it for colour and its grain in one vector. It hardly depends on how much of the picture
    each colour covers, so it stands up to zooming and cropping better than a histogram does.
    """

    values = "positive"
    distances = ("d1",)

    @property
    def size(self) -> int:
        return len(_RADII) * COLORS

    def describe(self, pixels: Pixels) -> Floats:
        # The kernel treats the picture as one long row. A border whose value is no real colour
        # keeps a pixel from matching one across the picture's edge.
        bordered = cv2.copyMakeBorder(
            quantise(pixels.rgb),
            0,
            _MAX_RADIUS + 1,
            0,
            _MAX_RADIUS,
            cv2.BORDER_CONSTANT,
            value=[COLORS],
        )
        return _correlogram(np.asarray(bordered, np.uint8)).ravel()


@kernel
def _correlogram(colors: Bytes) -> Floats:
    flat, width = colors.reshape(-1), colors.shape[1]
    end = (len(colors) - _MAX_RADIUS - 1) * width
    pairs = np.zeros((len(_RADII), COLORS))
    matches = np.empty((len(_RADII), _CHUNK), np.uint8)
    for start in range(0, end, _CHUNK):
        count = min(_CHUNK, end - start)
        for ring in range(len(_RADII)):
            _count_matches(flat[start:], width, _RADII[ring], matches[ring, :count])
        _add_by_color(flat[start : start + count], matches, pairs)
    areas = count_codes(colors, width - _MAX_RADIUS)
    result = np.empty(pairs.shape, np.float32)
    for ring in range(len(_RADII)):
        for color in range(COLORS):
            result[ring, color] = pairs[ring, color] / (4 * _RADII[ring] * max(areas[color], 1))
    return result


@kernel
def _count_matches(flat: Bytes, width: int, radius: int, matches: Bytes) -> None:
    """For each pixel, count the pixels of its colour at chessboard distance `radius`.

    Only the half of the ring that comes later in raster order is searched. Each pair is thus
    counted once, and the caller divides by 4·radius instead of 8·radius.
    """
    matches[:] = 0
    for step in range(radius):
        right, left = flat[step * width + radius :], flat[(step + 1) * width - radius :]
        below_right, below_left = flat[radius * width + step + 1 :], flat[radius * width - step :]
        for i in range(len(matches)):
            color = flat[i]
            sides = np.uint8(right[i] == color) + np.uint8(left[i] == color)
            matches[i] += (
                sides + np.uint8(below_right[i] == color) + np.uint8(below_left[i] == color)
            )


@kernel
def _add_by_color(colors: Bytes, matches: Bytes, pairs: Array) -> None:
    # The counts for the four radii are packed into one 64-bit integer, so one addition sums them
    # all. Four interleaved tables keep adjacent pixels from stalling on the same counter.
    packed = np.empty(len(colors), np.int64)
    for i in range(len(packed)):
        packed[i] = matches[3, i] | matches[2, i] << 16 | matches[1, i] << 32 | matches[0, i] << 48
    sums = np.zeros((4, COLORS + 1), np.int64)
    for i in range(len(packed)):
        sums[i & 3, colors[i]] += packed[i]
    for color in range(COLORS):
        total = sums[0, color] + sums[1, color] + sums[2, color] + sums[3, color]
        for ring in range(len(_RADII)):
            pairs[ring, color] += total >> 48 - 16 * ring & 0xFFFF
