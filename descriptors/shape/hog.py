"""Histograms of oriented gradients."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import inlined, summing_kernel
from ...core.errors import UsageError, require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..resizing import resized
from .orientations import orientation_cells

_CELL = 8
_BINS = 9
_CLIP = np.float32(0.2)


@dataclass(frozen=True)
class HOG(Descriptor):
    """Which way the edges run in each part of the picture.

    The grey picture is resized to `side` × `side`. Gradients vote by magnitude for 9 unsigned
    directions in cells of 8×8 pixels, shared linearly between directions and between cells. Each
    block of 2×2 cells is scaled to unit length, clipped at 0.2 and scaled again (Dalal and Triggs,
    2005).

    Choose it for things that are framed alike and upright, such as faces, characters or products.
    It ignores lighting and colour, but not rotation, cropping or position.
    """

    values = "positive"
    distances = ("manhattan",)

    side: int = 64

    def __post_init__(self) -> None:
        require_range("The side", self.side, 16, 128)
        if self.side % 16:
            raise UsageError(f"The side must be a multiple of 16, not {self.side}.")

    @property
    def size(self) -> int:
        return (self.side // _CELL - 1) ** 2 * 4 * _BINS

    def describe(self, pixels: Pixels) -> Floats:
        return hog_blocks(self.window(pixels))

    def window(self, pixels: Pixels) -> Bytes:
        """Return the grey picture at `side` × `side`."""
        return resized(pixels.grey, self.side, self.side)


def hog_blocks(window: Bytes) -> Floats:
    """Return the normalised blocks end to end, by block row, column, cell row, column and bin."""
    return _blocks(orientation_cells(window.astype(np.float32), _CELL, _BINS, False)).ravel()


@summing_kernel
def _blocks(cells: Floats) -> Floats:
    blocks = np.empty((cells.shape[0] - 1, cells.shape[1] - 1, 4 * _BINS), np.float32)
    lines = cells.reshape(len(cells), -1)
    for row in range(blocks.shape[0]):
        for column in range(blocks.shape[1]):
            block = blocks[row, column]
            upper, lower = lines[row, _BINS * column :], lines[row + 1, _BINS * column :]
            for i in range(2 * _BINS):
                block[i], block[2 * _BINS + i] = upper[i], lower[i]
            _normalise(block, _CLIP)
            _normalise(block, np.float32(1))
    return blocks


@inlined
def _normalise(block: Floats, ceiling: np.float32) -> None:
    squares = np.float32(1e-10)
    for i in range(len(block)):
        squares += block[i] * block[i]
    scale = np.float32(1) / np.sqrt(squares)
    for i in range(len(block)):
        block[i] = min(block[i] * scale, ceiling)
