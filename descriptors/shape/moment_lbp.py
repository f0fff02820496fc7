"""Moment-based local binary patterns."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import UsageError, require_range, unknown
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import l1_normalised
from ..texture.lbp import lbp_codes
from .invariants import Family, moment_square, rebuilt_picture, require_moments

Momentgram = Literal["square", "rebuilt"]
Weights = Literal["equal", "magnitude", "contrast", "order"]

_CODES = 256
_MOST_CELLS = 12


@dataclass(frozen=True)
class MomentLBP(Descriptor):
    """The pattern in a bright object's moments, whatever its place, size and angle.

    The 256-bin LBP histograms of `cells` × `cells` parts of the momentgram (Papakostas,
    Koulouriotis, Karakasis and Tourassis, 2013), which together sum to 1. The available text of the
    paper stops before defining the momentgram, so there are two readings of it. Both start from the
    invariants of `moments`, with n and m from 0 to `order`, each multiplied by
    (1 + n + m)^`emphasis`. `momentgram=square` lays them out as a picture, complex ones as their
    moduli. `momentgram=rebuilt` weights their kernels by them and adds those up, which draws the
    object in its own frame. `absolute=true` first drops every sign and phase, so that neither a
    mirror nor the choice between the two ends of the object's axis has any effect.

    By `weights`, a code counts as 1 (`equal`), as the absolute value at its centre (`magnitude`),
    as the centre's summed absolute differences from its neighbours (`contrast`), or in a square as
    1 / (n + m) (`order`).

    Choose it to study that paper. With the default options, `moments` of the same family is far
    more accurate. `momentgram=rebuilt:cells=3:weights=magnitude` closes most of that gap.
    """

    family: Family = "zernike"
    order: int = 31
    momentgram: Momentgram = "square"
    absolute: bool = False
    cells: int = 1
    weights: Weights = "equal"
    emphasis: float = 0.0

    def __post_init__(self) -> None:
        require_moments(self.family, self.order)
        if self.momentgram not in get_args(Momentgram):
            raise unknown("momentgram", self.momentgram, get_args(Momentgram))
        if self.weights not in get_args(Weights):
            raise unknown("weights", self.weights, get_args(Weights))
        require_range("The cells of moment-lbp", self.cells, 1, _MOST_CELLS)
        require_range("The emphasis of moment-lbp", self.emphasis, 0, 4)
        if self.momentgram == "square" and self.cells >= self.order:
            raise UsageError(
                f"A square momentgram of order {self.order} has room for cells={self.order - 1}, "
                f"not {self.cells}. Lower cells, or raise order."
            )
        if self.momentgram == "rebuilt" and self.weights == "order":
            raise UsageError(
                "The pixels of a rebuilt momentgram have no order to be weighted by. Choose other "
                "weights, or momentgram=square."
            )

    @property
    def size(self) -> int:
        return _CODES * self.cells**2

    def describe(self, pixels: Pixels) -> Floats:
        return self.histograms(self.draw(moment_square(pixels.grey, self.family, self.order)))

    def draw(self, moments: Array) -> Floats:
        """Return the momentgram of a `moment_square`."""
        degrees = _degrees(len(moments))
        if self.family == "geometric":
            # Without the root, geometric moments only fall as the order rises, and every picture
            # has the same codes.
            moments = np.copysign(np.abs(moments) ** (1 / degrees.clip(1)), moments)
        if self.emphasis:
            moments = moments * (1 + degrees) ** np.float32(self.emphasis)
        if self.absolute or (self.momentgram == "square" and np.iscomplexobj(moments)):
            moments = np.abs(moments)
        return rebuilt_picture(moments, self.family) if self.momentgram == "rebuilt" else moments

    def histograms(self, momentgram: Floats) -> Floats:
        """Return the histograms of a momentgram's cells, row by row."""
        codes, weights = lbp_codes(momentgram), self._code_weights(momentgram)
        if not weights.any():
            # A black picture has neither magnitude nor contrast, yet its vector must sum to 1.
            weights = np.ones_like(weights)
        return l1_normalised(_weighted_counts(codes, weights, self.cells))

    def _code_weights(self, momentgram: Floats) -> Floats:
        centres = momentgram[1:-1, 1:-1]
        match self.weights:
            case "equal":
                return np.ones(centres.shape, np.float32)
            case "magnitude":
                return np.abs(centres, order="C")
            case "contrast":
                return _contrasts(np.ascontiguousarray(momentgram))
            case "order":
                return np.reciprocal(_degrees(len(momentgram))[1:-1, 1:-1])


@lru_cache(maxsize=16)
def _degrees(side: int) -> Floats:
    """Return n + m for each entry of a square of moments."""
    return np.indices((side, side), np.float32).sum(axis=0)


@kernel
def _contrasts(image: Floats) -> Floats:
    """Return Σ |neighbour − centre| for each 3×3 window."""
    totals = np.zeros((image.shape[0] - 2, image.shape[1] - 2), np.float32)
    for row in range(len(totals)):
        line, centres = totals[row], image[row + 1, 1:]
        for place in range(9):
            neighbours = image[row + place // 3, place % 3 :]
            for column in range(len(line)):
                line[column] += abs(neighbours[column] - centres[column])
    return totals


@kernel
def _weighted_counts(codes: Bytes, weights: Floats, cells: int) -> Array:
    """Sum the weights of each code in each cell of a square array."""
    counts = np.zeros((cells, cells, _CODES))
    cell_of = np.arange(len(codes)) * cells // len(codes)
    for row in range(len(codes)):
        for column in range(len(codes)):
            counts[cell_of[row], cell_of[column], codes[row, column]] += weights[row, column]
    return counts
