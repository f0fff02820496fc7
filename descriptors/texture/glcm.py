"""Statistics of grey-level co-occurrence matrices."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from .window import at_least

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
        return 4 * _STATISTICS

    def describe(self, pixels: Pixels) -> Floats:
        grey = at_least(pixels.grey, self.step + 1)
        return _statistics(_cooccurrences(grey, self.levels, self.step)).ravel()


@kernel
def _cooccurrences(grey: Bytes, levels: int, step: int) -> Array:
    """Return the (4, levels, levels) counts of ordered pairs."""
    rows, columns = grey.shape
    flat, binned = grey.reshape(-1), np.empty(grey.size, np.uint8)
    for i in range(len(flat)):
        binned[i] = np.uint16(flat[i] * levels) >> 8
    # Neighbours often make the same pair. With one counter, each increment would wait for the last.
    counts = np.zeros((4, 4, levels * levels), np.uint32)
    pairs = np.empty(grey.size, np.uint16)
    for direction, (down, across) in enumerate(((0, step), (step, step), (step, 0), (step, -step))):
        left = max(0, -across)
        first, second = binned[left:], binned[down * columns + left + across :]
        for i in range(len(second)):
            pairs[i] = first[i] * levels + second[i]
        lanes, width = counts[direction], columns - abs(across)
        for row in range(rows - down):
            line = pairs[row * columns : row * columns + width]
            for group in range(width // 4):
                for lane in range(4):
                    lanes[lane, line[np.uint64(4 * group + lane)]] += 1
            for pair in line[width - width % 4 :]:
                lanes[0, pair] += 1
        for pair in range(levels * levels):
            lanes[0, pair] += lanes[1, pair] + lanes[2, pair] + lanes[3, pair]
    return counts[:, 0].copy().reshape(4, levels, levels)


@kernel
def _statistics(cooccurrences: Array) -> Floats:
    statistics = np.empty((len(cooccurrences), _STATISTICS), np.float32)
    for direction, counts in enumerate(cooccurrences):
        total = float(counts.sum())
        contrast = gaps = closeness = squares = entropy = sums = level_squares = 0.0
        for i in range(len(counts)):
            for j in range(i + 1):
                # The cells (i, j) and (j, i) of the symmetric matrix are taken together.
                count = counts[i, j] + counts[j, i] if i > j else counts[i, i]
                if count:
                    share = count / total
                    cell = share / 2 if i > j else share
                    contrast += share * (i - j) ** 2
                    gaps += share * (i - j)
                    closeness += share / (1 + (i - j) ** 2)
                    squares += share * cell
                    entropy -= share * np.log(cell)
                    sums += share * (i + j) / 2
                    level_squares += share * (i * i + j * j) / 2
        variance = max(level_squares - sums * sums, 0.0)
        correlation = 1 - contrast / (2 * variance) if variance else 1.0
        row = statistics[direction]
        row[0], row[1], row[2], row[3] = contrast, gaps, closeness, np.sqrt(squares)
        row[4], row[5], row[6], row[7] = correlation, sums, np.sqrt(variance), entropy
    return statistics
