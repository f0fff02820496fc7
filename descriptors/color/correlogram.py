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
_REACH = max(_RADII)
# Few enough pixels to stay in the nearest cache, and for their matches to add up within 16 bits.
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
        # A border of no colour parts each row from the next, so the picture can be one long row.
        bordered = cv2.copyMakeBorder(
            quantise(pixels.rgb), 0, _REACH + 1, 0, _REACH, cv2.BORDER_CONSTANT, value=[COLORS]
        )
        return _correlogram(np.asarray(bordered, np.uint8)).ravel()


@kernel
def _correlogram(colors: Bytes) -> Floats:
    flat, width = colors.reshape(-1), colors.shape[1]
    end = (len(colors) - _REACH - 1) * width
    pairs = np.zeros((len(_RADII), COLORS))
    matches = np.empty((len(_RADII), _CHUNK), np.uint8)
    for start in range(0, end, _CHUNK):
        count = min(_CHUNK, end - start)
        for ring in range(len(_RADII)):
            _match(flat[start:], width, _RADII[ring], matches[ring, :count])
        _add_by_color(flat[start : start + count], matches, pairs)
    areas = count_codes(colors, width - _REACH)
    chances = np.empty(pairs.shape, np.float32)
    for ring in range(len(_RADII)):
        for color in range(COLORS):
            chances[ring, color] = pairs[ring, color] / (4 * _RADII[ring] * max(areas[color], 1))
    return chances


@kernel
def _match(flat: Bytes, width: int, radius: int, matches: Bytes) -> None:
    """Count each pixel's equals on the later half of its ring. The other half mirrors it."""
    matches[:] = 0
    for step in range(radius):
        right, left = flat[step * width + radius :], flat[(step + 1) * width - radius :]
        below_right, below_left = flat[radius * width + step + 1 :], flat[radius * width - step :]
        for i in range(len(matches)):
            own = flat[i]
            sides = np.uint8(right[i] == own) + np.uint8(left[i] == own)
            matches[i] += sides + np.uint8(below_right[i] == own) + np.uint8(below_left[i] == own)


@kernel
def _add_by_color(colors: Bytes, matches: Bytes, pairs: Array) -> None:
    # The four rings' counts travel in one word, and neighbours use different counters.
    words = np.empty(len(colors), np.int64)
    for i in range(len(words)):
        words[i] = matches[3, i] | matches[2, i] << 16 | matches[1, i] << 32 | matches[0, i] << 48
    sums = np.zeros((4, COLORS + 1), np.int64)
    for i in range(len(words)):
        sums[i & 3, colors[i]] += words[i]
    for color in range(COLORS):
        word = sums[0, color] + sums[1, color] + sums[2, color] + sums[3, color]
        for ring in range(len(_RADII)):
            pairs[ring, color] += word >> 48 - 16 * ring & 0xFFFF
