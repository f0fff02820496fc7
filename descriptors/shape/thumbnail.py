"""The picture itself, very small."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Floats
from ...core.pixels import Pixels
from ..base import Descriptor

SIDE = 16
TONES = 3
"""How many numbers follow the SIDE × SIDE shades."""

_SAMPLES = 4 * SIDE
# Gaussian windows, wide enough that a shade between two of them can be interpolated.
_OFFSETS = (np.arange(_SAMPLES) + 0.5) * SIDE / _SAMPLES - (np.arange(SIDE)[:, None] + 0.5)
_WINDOWS = np.exp(-0.5 * (_OFFSETS / 0.6) ** 2)
_WINDOWS /= _WINDOWS.sum(axis=1, keepdims=True)
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Thumbnail(Descriptor):
    """Where a picture is light and dark, at 16×16, whatever its size, brightness and contrast.

    The 256 smoothed shades, less their mean, are divided by 16·√(variance + 1), which gives all
    but blank pictures about unit length (after Torralba, Fergus and Freeman, 2008). Three numbers
    follow: the two axes of the mean colour's tint, and the brightness of a blank picture.

    Choose it to find copies: `lookalike duplicates` uses it where the index has it. It knows
    nothing of kinds of scene or of texture.
    """

    values = "signed"
    distances = ("euclidean",)

    @property
    def size(self) -> int:
        return SIDE * SIDE + TONES

    def describe(self, pixels: Pixels) -> Floats:
        small = cv2.resize(pixels.grey, (_SAMPLES, _SAMPLES), interpolation=cv2.INTER_AREA)
        shades = (_WINDOWS @ small @ _WINDOWS.T).ravel()
        spread = shades.var() + 1
        pattern = (shades - shades.mean()) / (SIDE * np.sqrt(spread))
        colour = np.resize(cv2.mean(pixels.array)[: pixels.array[0, 0].size], 3)
        brightness = colour @ _LUMA
        # The 16 keeps the noise of a dark picture from passing for a tint.
        tint = (colour[::2] - brightness) / (brightness + 16)
        return np.concatenate([pattern, tint, [brightness / 64 / spread]], dtype=np.float32)
