"""Histograms of gradient orientation over a grid of cells, from which HOG and SIFT are made."""

import math

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import inlined, summing_kernel

_ZERO, _QUARTER, _HALF, _ONE = map(np.float32, (0, 0.25, 0.5, 1))
_TINY = np.float32(1e-20)
# atan(t) / 2π on 0…1 as an odd polynomial, good to a hundredth of a degree.
_A1, _A3, _A5, _A7 = (np.float32(a / math.tau) for a in (0.999215, -0.321182, 0.146277, -0.038993))


@inlined
def turns(dx: np.float32, dy: np.float32) -> np.float32:
    """Return the direction of (dx, dy) as 0 to 1 of a turn. Unlike `atan2`, this vectorises."""
    ratio = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + _TINY)
    square = ratio * ratio
    angle = ratio * (_A1 + square * (_A3 + square * (_A5 + square * _A7)))
    angle = _QUARTER - angle if abs(dy) > abs(dx) else angle
    angle = _HALF - angle if dx < _ZERO else angle
    return _ONE - angle if dy < _ZERO else angle


@summing_kernel
def orientation_cells(image: Floats, cell: int, bins: int, signed: bool) -> Floats:
    """Return the (rows // cell, columns // cell, bins) votes of the [−1, 0, 1] gradients.

    Each pixel off the border shares its magnitude linearly between the two nearest bins and the
    four nearest cell centres. Bin 0 is centred on a gradient that points right, and the bins go
    clockwise through a whole turn if `signed`, else through half of one.
    """
    rows, columns = image.shape
    # With a cell to spare all round, no vote needs a test for the edge.
    strips = np.zeros((2, bins, columns + 2 * cell), np.float32)
    magnitudes, positions = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    cells = np.empty((rows // cell, columns // cell, bins), np.float32)
    # A cell's triangular weights cover the pixels between the centres of its two neighbours.
    tent = (1 - np.abs(np.arange(2 * cell) - cell // 2 - (cell - 1) / 2) / cell).astype(np.float32)
    for band in range(len(cells) + 1):
        above, below = strips[band % 2], strips[1 - band % 2]
        below[:] = 0
        top = band * cell - cell // 2
        for row in range(max(top, 1), min(top + cell, rows - 1)):
            _gradients(image, row, bins, signed, magnitudes[1:-1], positions[1:-1])
            _vote(magnitudes, positions, tent[row - top], above, below, cell // 2)
        if band:
            _pool(above, tent, cells[band - 1])
    return cells


@inlined
def _gradients(
    image: Floats, row: int, bins: int, signed: bool, magnitudes: Floats, positions: Floats
) -> None:
    left, right, up, down = image[row], image[row, 2:], image[row - 1, 1:], image[row + 1, 1:]
    period = np.float32(bins)
    per_turn = period if signed else period + period
    for x in range(len(magnitudes)):
        dx, dy = right[x] - left[x], down[x] - up[x]
        magnitudes[x] = np.sqrt(dx * dx + dy * dy)
        position = turns(dx, dy) * per_turn
        positions[x] = position - period if position >= period else position


@inlined
def _vote(
    magnitudes: Floats, positions: Floats, share: float, above: Floats, below: Floats, margin: int
) -> None:
    # Visiting every bin for every pixel vectorises, which beats scattering to two of them.
    period = np.float32(len(above))
    for orientation in range(len(above)):
        centre = np.float32(orientation)
        upper, lower = above[orientation, margin:], below[orientation, margin:]
        for x in range(len(magnitudes)):
            gap = abs(positions[x] - centre)
            vote = magnitudes[x] * max(_ZERO, _ONE - min(gap, period - gap))
            upper[x] += vote * (_ONE - share)
            lower[x] += vote * share


@inlined
def _pool(strip: Floats, tent: Array, cells: Floats) -> None:
    cell = len(tent) // 2
    cells[:] = 0
    for tap in range(len(tent)):
        weight = tent[tap]
        for orientation in range(len(strip)):
            line = strip[orientation, tap:]
            for column in range(len(cells)):
                cells[column, orientation] += weight * line[np.uint64(column * cell)]
