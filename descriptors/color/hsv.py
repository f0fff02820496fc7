"""The joint histogram of hue, saturation and value."""

from dataclasses import dataclass

import cv2

from ...core.arrays import Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import l1_normalised


@dataclass(frozen=True)
class HSV(Descriptor):
    """Which colours are present and how much of each, by hue, saturation and value.

    The joint histogram over `hues` × `saturations` × `levels` equal bins, with hue varying
    slowest (after Swain and Ballard, 1991, and Smith and Chang, 1996).

    Choose it as the first colour descriptor for photographs. It ignores where the colours lie, so
    it survives cropping, rotation and scaling. Of a grey picture it sees only `levels` shades.
    """

    hues: int = 16
    saturations: int = 4
    levels: int = 4

    def __post_init__(self) -> None:
        require_range("The hues of hsv", self.hues, 1, 60)
        require_range("The saturations of hsv", self.saturations, 1, 16)
        require_range("The levels of hsv", self.levels, 1, 16)

    @property
    def size(self) -> int:
        return self.hues * self.saturations * self.levels

    def describe(self, pixels: Pixels) -> Floats:
        bins = [self.hues, self.saturations, self.levels]
        return l1_normalised(
            cv2.calcHist([pixels.hsv], [0, 1, 2], None, bins, [0, 180, 0, 256, 0, 256])
        )
