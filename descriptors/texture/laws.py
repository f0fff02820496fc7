"""Laws' texture energy."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import inlined, summing_kernel
from ...core.pixels import Pixels
from ..base import Descriptor
from .window import pad_to

_WINDOW = 15
_TWO, _FOUR, _SIX = map(np.float32, (2, 4, 6))
_PAIRS = tuple(indices[1:] for indices in np.triu_indices(4))


@dataclass(frozen=True)
class Laws(Descriptor):
    """How much of the picture is edges, spots and ripples.

    The mean of the 15×15 pixels round each one is subtracted. The rest is filtered by the products
    of L = [1 4 6 4 1], E = [−1 −2 0 2 1], S = [−1 0 2 0 −1] and R = [1 −4 6 −4 1]. The vector is
    the mean absolute response to LE, LS, LR, EE, ES, ER, SS, SR and RR, each averaged with its
    transpose (Laws, 1980).

    Choose it for the shortest vector of texture. It ignores quarter turns and uneven lighting, but
    not contrast.
    """

    values = "positive"
    distances = ("mahalanobis",)

    @property
    def size(self) -> int:
        return 9

    def describe(self, pixels: Pixels) -> Floats:
        grey = pad_to(pixels.grey, 5)
        # 225 grey levels add up within 16 bits.
        sums = cv2.boxFilter(grey, cv2.CV_16U, (_WINDOW, _WINDOW), normalize=False)
        energies = _energies(grey, sums)
        return ((energies + energies.T)[_PAIRS] / 2).astype(np.float32)


@inlined
def _masks(line: Floats, x: int, stride: int) -> tuple[np.float32, ...]:
    """Return the responses of L, E, S and R to five values `stride` apart."""
    a, b, c = line[x], line[np.uint64(x + stride)], line[np.uint64(x + 2 * stride)]
    d, e = line[np.uint64(x + 3 * stride)], line[np.uint64(x + 4 * stride)]
    even, odd = a + e + _SIX * c, _FOUR * (b + d)
    return even + odd, e - a + _TWO * (d - b), _TWO * c - (a + e), even - odd


@summing_kernel
def _energies(grey: Bytes, sums: Array) -> Array:
    """Return the mean absolute response to the 16 masks, by vertical and horizontal factor."""
    rows, columns = grey.shape
    levels, totals = grey.reshape(-1), sums.reshape(-1)
    detail = np.empty(grey.size, np.float32)
    for i in range(len(detail)):
        detail[i] = np.int32(_WINDOW**2 * np.int32(levels[i]) - np.int32(totals[i]))
    lines, energies = np.empty((4, columns), np.float32), np.zeros((4, 4))
    levelled, edged, spotted, rippled = lines[0], lines[1], lines[2], lines[3]
    for row in range(rows - 4):
        window = detail[row * columns :]
        for x in range(columns):
            levelled[x], edged[x], spotted[x], rippled[x] = _masks(window, x, columns)
        for down in range(4):
            line = lines[down]
            level = edge = spot = ripple = np.float32(0)
            for x in range(columns - 4):
                a, b, c, d = _masks(line, x, 1)
                level, edge = level + abs(a), edge + abs(b)
                spot, ripple = spot + abs(c), ripple + abs(d)
            for across, energy in enumerate((level, edge, spot, ripple)):
                energies[down, across] += energy
    return energies / (_WINDOW**2 * (rows - 4) * (columns - 4))
