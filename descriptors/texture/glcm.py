"""Statistics of grey-level co-occurrence matrices."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import count_values
from .window import pad_to

_OFFSETS = ((0, 1), (1, 1), (1, 0), (1, -1))
_STATISTICS = 8


@dataclass(frozen=True)
class GLCM(Descriptor):
    """How the grey levels of nearby pixels go together, in four directions.

    Grey is cut to `levels` equal bins. For each of the (row, column) offsets (0, 1), (1, 1), (1, 0)
    and (1, −1), times `step`, P(i, j) is the share of such pairs, either way round, with levels i
    and j. Each P gives its contrast, dissimilarity, homogeneity, energy, correlation, mean,
    standard deviation and entropy (Haralick, Shanmugam and Dinstein, 1973).

    Choose it where the numbers must be explained, as in medical imaging, remote sensing or
    inspection. They are in different units, so it needs a distance that evens them out.
    """

    values = "signed"
    distances = ("seuclidean",)

    levels: int = 32
    step: int = 1

    def __post_init__(self) -> None:
        require_range("The levels of glcm", self.levels, 2, 256)
        require_range("The step of glcm", self.step, 1, 64)

    @property
    def size(self) -> int:
        return len(_OFFSETS) * _STATISTICS

    def describe(self, pixels: Pixels) -> Floats:
        grey = pad_to(pixels.grey, self.step + 1)
        binned = _binned(grey, self.levels)
        counts = (
            _cooccurrences(binned, self.levels, y * self.step, x * self.step) for y, x in _OFFSETS
        )
        return np.array([_statistics(matrix) for matrix in counts], np.float32).ravel()


@kernel
def _binned(grey: Bytes, levels: int) -> Bytes:
    flat, binned = grey.reshape(-1), np.empty(grey.size, np.uint8)
    for i in range(len(flat)):
        binned[i] = np.uint16(flat[i] * np.uint16(levels)) >> 8
    return binned.reshape(grey.shape)


@kernel
def _cooccurrences(binned: Bytes, levels: int, down: int, across: int) -> Array:
    """Return the (levels, levels) counts of the ordered pairs at one offset."""
    rows, columns = binned.shape
    first = binned.reshape(-1)[max(0, -across) :]
    second = first[down * columns + across :]
    pairs = np.empty((rows - down, columns), np.uint16)
    flat = pairs.reshape(-1)
    for i in range(len(flat) - abs(across)):
        flat[i] = first[i] * levels + second[i]
    return count_values(pairs, columns - abs(across), levels * levels).reshape(levels, levels)


@kernel
def _statistics(counts: Array) -> tuple[float, ...]:
    total = float(counts.sum())
    contrast = dissimilarity = homogeneity = second_moment = entropy = mean = mean_square = 0.0
    for i in range(len(counts)):
        for j in range(i + 1):
            # The cells (i, j) and (j, i) of the symmetric matrix are taken together.
            count = counts[i, j] + counts[j, i] if i > j else counts[i, i]
            if count:
                probability = count / total
                cell = probability / 2 if i > j else probability
                contrast += probability * (i - j) ** 2
                dissimilarity += probability * (i - j)
                homogeneity += probability / (1 + (i - j) ** 2)
                second_moment += probability * cell
                entropy -= probability * np.log(cell)
                mean += probability * (i + j) / 2
                mean_square += probability * (i * i + j * j) / 2
    variance = max(mean_square - mean * mean, 0.0)
    correlation = 1 - contrast / (2 * variance) if variance else 1.0
    energy, deviation = np.sqrt(second_moment), np.sqrt(variance)
    return contrast, dissimilarity, homogeneity, energy, correlation, mean, deviation, entropy
