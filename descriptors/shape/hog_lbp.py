"""Oriented gradients joined to local binary patterns."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..texture.lbp_uniform import UNIFORM_SIZE, uniform_codes
from .hog import HOG, hog_blocks

_CELL = 16


@dataclass(frozen=True)
class HOGLBP(HOG):
    """Edge directions and fine texture in each part of the picture.

    The `hog` vector, followed by the 59-bin uniform LBP histogram of each 16×16 cell of the same
    resized picture, scaled to sum to 1 and square-rooted (Wang, Han and Yan, 2009).

    Choose it in place of `hog` where surfaces matter as well as outlines, as they do in faces.
    """

    @property
    def size(self) -> int:
        return super().size + (self.side // _CELL) ** 2 * UNIFORM_SIZE

    def describe(self, pixels: Pixels) -> Floats:
        window = self.window(pixels)
        codes = uniform_codes(cv2.copyMakeBorder(window, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
        return np.concatenate([hog_blocks(window), _rooted_histograms(codes).ravel()])


@kernel
def _rooted_histograms(codes: Bytes) -> Floats:
    cells = len(codes) // _CELL
    histograms = np.zeros((cells, cells, UNIFORM_SIZE), np.float32)
    for row in range(len(codes)):
        for column in range(len(codes)):
            histograms[row // _CELL, column // _CELL, codes[row, column]] += 1 / _CELL**2
    return np.sqrt(histograms)
