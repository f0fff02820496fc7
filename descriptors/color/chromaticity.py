"""Chromaticity moments."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor

_GRID = 100
# The matrix from RGB to CIE XYZ, in thousandths so that float32 holds every sum exactly.
_XYZ = np.array([[607, 174, 200], [299, 587, 114], [0, 66, 1111]], np.float32)


@dataclass(frozen=True)
class Chromaticity(Descriptor):
    """Where the picture's colours lie on the chromaticity diagram, brightness aside.

    Each pixel's CIE (x, y) = (X, Y) / (X + Y + Z) falls in a cell of a 100×100 grid; black counts
    as (⅓, ⅓). T marks the cells that occur and D holds their shares of the pixels. The vector is
    Σ x^m·y^l·T / 100² for m + l up to `order`, and then Σ x^m·y^l·D without its constant first term
    (Paschos, Radev and Prabakar, 2003).

    Choose it when a dozen numbers must do for colour. It sees nothing in a grey picture.
    """

    values = "positive"
    distances = ("euclidean",)

    order: int = 2

    def __post_init__(self) -> None:
        require_range("The order of chromaticity", self.order, 1, 6)

    @property
    def size(self) -> int:
        return (self.order + 1) * (self.order + 2) - 1

    def describe(self, pixels: Pixels) -> Floats:
        counts = _diagram(pixels.rgb.reshape(-1))
        powers, kept = _powers(self.order)
        trace, density = (powers @ np.array([counts > 0, counts], np.float64) @ powers.T)[:, kept]
        return np.concatenate([trace / _GRID**2, density[1:] / density[0]], dtype=np.float32)


@cache
def _powers(order: int) -> tuple[Array, Array]:
    """Return the powers of the cells' centres, and which pairs of them stay within the order."""
    degrees = np.arange(order + 1)[:, None]
    return ((np.arange(_GRID) + 0.5) / _GRID) ** degrees, degrees + degrees.T <= order


@kernel
def _diagram(rgb: Bytes) -> Array:
    """Count the pixels in each cell, by x and then y."""
    cells, grid = np.empty(len(rgb) // 3, np.uint16), np.float32(_GRID)
    for i in range(len(cells)):
        r, g, b = np.float32(rgb[3 * i]), np.float32(rgb[3 * i + 1]), np.float32(rgb[3 * i + 2])
        black = np.float32(r + g + b == np.float32(0))
        x = _XYZ[0, 0] * r + _XYZ[0, 1] * g + _XYZ[0, 2] * b + black
        y = _XYZ[1, 0] * r + _XYZ[1, 1] * g + _XYZ[1, 2] * b + black
        total = x + y + _XYZ[2, 1] * g + _XYZ[2, 2] * b + black
        cells[i] = _GRID * np.int32(grid * x / total) + np.int32(grid * y / total)
    counts = np.zeros(_GRID * _GRID, np.uint32)
    for cell in cells:
        counts[cell] += 1
    return counts.reshape(_GRID, _GRID)
