"""Uniform local binary patterns."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.pixels import Pixels
from ..base import Descriptor
from .lbp import lbp_codes, lbp_histogram

UNIFORM_SIZE = 59


def rotated(code: int, steps: int) -> int:
    """Rotate an 8-bit code left by `steps` bits, which turns its pattern by that many times 45°."""
    return (code << steps | code >> 8 - steps) & 255


def _uniform_bins() -> Bytes:
    runs = [rotated(2**ones - 1, steps) for ones in range(1, 8) for steps in range(8)]
    bins = np.full(256, UNIFORM_SIZE - 1, np.uint8)
    bins[[*runs, 0, 255]] = np.arange(UNIFORM_SIZE - 1)
    return bins


UNIFORM_BINS = _uniform_bins()
"""The bin of each of the 256 codes.

A single run of n ones (1 to 7) at rotation r has bin 8·(n − 1) + r. Bin 56 is for no ones, 57 for
all ones, and 58 for every non-uniform code.
"""


@dataclass(frozen=True)
class UniformLBP(Descriptor):
    """Fine texture as edges, corners and spots: the 58 commonest binary patterns.

    The `lbp` histogram, with one bin for each code whose ring of bits changes at most twice and
    one for all the others (Ojala, Pietikäinen and Mäenpää, 2002).

    Choose it in place of `lbp` for a large collection or for small pictures: it is a quarter of
    the size, and leaves fewer bins to noise.
    """

    distances = ("d1", "chi2")

    @property
    def size(self) -> int:
        return UNIFORM_SIZE

    def describe(self, pixels: Pixels) -> Floats:
        return np.bincount(UNIFORM_BINS, lbp_histogram(pixels.grey)).astype(np.float32)


def uniform_codes(image: Array) -> Bytes:
    """Return the uniform bin, 0 to 58, of each of the (rows − 2, columns − 2) windows."""
    return UNIFORM_BINS.take(lbp_codes(image))
