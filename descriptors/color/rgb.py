"""The joint histogram of red, green and blue."""

from dataclasses import dataclass

import cv2

from ...core.arrays import Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import l1_normalised


@dataclass(frozen=True)
class RGB(Descriptor):
    """Which colours are present and how much of each, by red, green and blue.

    The joint histogram over `levels` equal bins of each channel, with red varying slowest (after
    Swain and Ballard, 1991).

    Choose it as the textbook baseline for colour, or where lighting is controlled. Shading moves a
    colour through more of its bins than it does in `hsv`.
    """

    levels: int = 8

    def __post_init__(self) -> None:
        require_range("The levels of rgb", self.levels, 2, 16)

    @property
    def size(self) -> int:
        return self.levels**3

    def describe(self, pixels: Pixels) -> Floats:
        return l1_normalised(
            cv2.calcHist([pixels.rgb], [0, 1, 2], None, [self.levels] * 3, [0, 256] * 3)
        )
