"""Tamura's coarseness, contrast and directionality."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import code_histogram, count_codes
from ..shape.orientations import turns
from .window import empty_codes, pad_to, windows

_SCALES = 5
_MAX_BOX = 1 << _SCALES
_DIRECTIONS = 16
_MIN_GRADIENT = 12


@dataclass(frozen=True)
class Tamura(Descriptor):
    """Texture as people describe it: how coarse, how contrasty, and running which way.

    Three of the features of Tamura, Mori and Yamawaki (1978):

        coarseness   the mean over pixels of the side, 2 to 32, at which the squares either side of
                     the pixel differ most in mean grey; divided by 32
        contrast     σ / kurtosis^¼ of the grey levels; divided by 128
        direction    the 16-bin histogram of the Prewitt gradient's angle over half a turn, where
                     (|dx| + |dy|) / 2 ≥ 12. It stands in for the paper's sharpness of its peaks

    Choose it to sort or filter textures by qualities that have names.
    """

    values = "positive"

    @property
    def size(self) -> int:
        return 2 + _DIRECTIONS

    def describe(self, pixels: Pixels) -> Floats:
        grey = pad_to(pixels.grey, 3)
        padded = cv2.copyMakeBorder(
            grey, _MAX_BOX, _MAX_BOX, _MAX_BOX, _MAX_BOX, cv2.BORDER_REFLECT
        )
        coarseness = _coarseness(np.asarray(padded, np.uint8)) / _MAX_BOX
        directions = count_codes(_directions(grey), grey.shape[1] - 2)[:_DIRECTIONS]
        parts = [coarseness, _contrast(grey) / 128], directions / max(directions.sum(), 1)
        return np.concatenate(parts, dtype=np.float32)


def _contrast(grey: Bytes) -> float:
    weights, levels = code_histogram(grey), np.arange(256.0)
    squares = (levels - weights @ levels) ** 2
    variance = weights @ squares
    return float(variance / (weights @ squares**2) ** 0.25) if variance else 0.0


@kernel
def _coarseness(padded: Bytes) -> float:
    rows, columns, width = (
        len(padded) - 2 * _MAX_BOX,
        padded.shape[1] - 2 * _MAX_BOX,
        padded.shape[1],
    )
    sums, spare = padded.reshape(-1).astype(np.int32), np.empty(padded.size, np.int32)
    best = np.zeros(rows * width - 2 * _MAX_BOX, np.int32)
    for scale in range(1, _SCALES + 1):
        _double_box_sums(sums, width, 1 << scale - 1, spare)
        sums, spare = spare, sums
        _keep_best(sums, width, scale, best)
    total = 0
    for row in range(rows):
        line = best[row * width :]
        for x in range(columns):
            total += 1 << (line[x] & 7)
    return total / (rows * columns)


@kernel
def _double_box_sums(sums: Array, width: int, side: int, doubled: Array) -> None:
    """From the sums over boxes of `side` × `side`, compute those over boxes twice as wide.

    Each sum is stored at its box's top left corner, in a flattened picture of this `width`.
    """
    beside, below, across = sums[side:], sums[side * width :], sums[side * width + side :]
    for i in range(len(across)):
        doubled[i] = sums[i] + beside[i] + below[i] + across[i]
    doubled[len(across) :] = 0


@kernel
def _keep_best(sums: Array, width: int, scale: int, best: Array) -> None:
    """Update each pixel's greatest difference between the means of two adjacent boxes.

    `best` holds 8·difference + scale, so one `max` tracks both, and the larger scale wins a tie.
    """
    side, origin = 1 << scale, _MAX_BOX * (width + 1)
    right, left = sums[origin - side // 2 * width :], sums[origin - side // 2 * width - side :]
    lower, upper = sums[origin - side // 2 :], sums[origin - side // 2 - side * width :]
    weight = np.int32(8 * (_MAX_BOX // side) ** 2)
    for i in range(len(best)):
        difference = max(abs(np.int32(right[i] - left[i])), abs(np.int32(lower[i] - upper[i])))
        best[i] = max(best[i], np.int32(difference * weight + scale))


@kernel
def _directions(grey: Bytes) -> Bytes:
    """Return each window's bin, clockwise from a gradient to the right, or 16 where it is faint."""
    codes, flat = empty_codes(grey, 1)
    centres, r1, r2, r3, r4, r5, r6, r7, r8 = windows(grey)
    for x in range(len(centres)):
        dx = np.float32(r8[x] + r1[x] + r2[x]) - np.float32(r6[x] + r5[x] + r4[x])
        dy = np.float32(r4[x] + r3[x] + r2[x]) - np.float32(r6[x] + r7[x] + r8[x])
        nearest = np.int32(turns(dx, dy) * np.float32(2 * _DIRECTIONS) + np.float32(0.5))
        is_edge = abs(dx) + abs(dy) >= np.float32(2 * _MIN_GRADIENT)
        flat[0, x] = nearest & _DIRECTIONS - 1 if is_edge else _DIRECTIONS
    return codes[0]
