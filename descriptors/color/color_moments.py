"""Colour moments."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Floats
from ...core.pixels import Pixels
from ..base import Descriptor

_LEVELS = np.arange(256) / np.array([[180], [255], [255]])


@dataclass(frozen=True)
class ColorMoments(Descriptor):
    """The average, spread and skew of hue, saturation and value.

    For each of the three channels, scaled to run from 0 to 1: the mean, the standard deviation and
    the signed cube root of the third central moment (Stricker and Orengo, 1995). As in that paper,
    hue is a line and not a circle, so reds lie at both ends.

    Choose it for the shortest vector of colour, as a first filter or beside a texture descriptor.
    """

    values = "signed"
    distances = ("seuclidean",)

    @property
    def size(self) -> int:
        return 9

    def describe(self, pixels: Pixels) -> Floats:
        counts = [cv2.calcHist([pixels.hsv], [c], None, [256], [0, 256]).ravel() for c in range(3)]
        weights = np.array(counts, np.float64)
        weights /= weights[0].sum()
        means = np.vecdot(weights, _LEVELS)
        offsets = _LEVELS - means[:, None]
        squares = weights * offsets * offsets
        moments = means, np.sqrt(squares.sum(axis=1)), np.cbrt(np.vecdot(squares, offsets))
        return np.array(moments, np.float32).T.ravel()
