"""Fourier descriptors of an outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor

_POINTS = 128


@dataclass(frozen=True)
class Fourier(Descriptor):
    """The outline of the largest object on a plain background, however it is turned.

    The object is what differs clearly from the median grey of the picture's border. Its outer
    contour is resampled to 128 points by arc length. With F the Fourier transform of their
    distances from their centre, the vector is |F_k| / |F_0| for k from 1 to `harmonics` (Zhang and
    Lu, 2002). A picture with no object gives zeros, as a disc does.

    Choose it for silhouettes, parts or leaves, light on dark or dark on light. It ignores position,
    size, rotation, mirroring and all that is inside the outline, and is no use for scenes.
    """

    values = "positive"

    harmonics: int = 32

    def __post_init__(self) -> None:
        require_range("The harmonics of fourier", self.harmonics, 1, _POINTS // 2)

    @property
    def size(self) -> int:
        return self.harmonics

    def describe(self, pixels: Pixels) -> Floats:
        outline = _outline(pixels.grey)
        if len(outline) < 2:
            return np.zeros(self.harmonics, np.float32)
        closed = np.append(outline, outline[0])
        travelled = np.append(0, np.abs(np.diff(closed)).cumsum())
        points = np.interp(np.arange(_POINTS) * (travelled[-1] / _POINTS), travelled, closed)
        spectrum = np.abs(np.fft.rfft(np.abs(points - points.mean())))
        return (spectrum[1 : self.harmonics + 1] / spectrum[0]).astype(np.float32)


def _outline(grey: Bytes) -> Array:
    """Return the corners of the largest object's contour, as x + iy."""
    contrast = cv2.absdiff(grey, np.full_like(grey, _border_median(grey)))
    # Otsu's threshold would cut off an object's shaded side, so go as far below it as noise allows.
    otsu = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0]
    level = min(otsu, max(otsu / 4, 5 * _border_median(contrast)))
    mask = cv2.threshold(contrast, level, 1, cv2.THRESH_BINARY)[1]
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours:
        return np.empty(0, complex)
    return max(contours, key=cv2.contourArea).astype(np.float64).view(complex).ravel()


def _border_median(image: Array) -> int:
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return int(np.sort(border, kind="stable")[len(border) // 2])
