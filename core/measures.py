"""How light, how varied and how sharp a picture is: what an audit needs of its pixels.

Every indexed picture is measured, so only some lines of it are read: about 24 in each of four
directions. The cost grows with a picture's side, not with its area.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Array, Bytes
from .compiled import inlined, kernel, summing_kernel
from .pixels import Pixels

WHITE = 250
"""The grey level from which a pixel counts as burnt out."""

_LINES = 24
_STEPS = (1, 4, 16)
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_FAINT = 32


class Measures(NamedTuple):
    """Grey levels run from 0 to 255."""

    shadows: float
    """The level that the darkest 1% of the picture reaches."""
    median: float
    highlights: float
    """The level at which the lightest 1% begins."""
    white: float
    """The share of the picture that is at least `WHITE`."""
    contrast: float
    """The standard deviation of the levels."""
    span: float
    """The highest level less the lowest, of all pixels, so that no small mark is missed. Where that
    is slight, it is the widest span of a colour channel."""
    sharpness: float
    """‖x[i-1] - 2x[i] + x[i+1]‖ / ‖x[i-4] - 2x[i] + x[i+4]‖ along the lines, in the 4-norm.

    Contrast cancels out, and the norm lets the strongest edges decide, so a plain background does
    not matter. It is 1 for noise, 0.71 for a perfect edge, and tends to 1/16 with blur.
    """
    least_sharpness: float
    """The same in the direction where it is lowest, which is that of a camera's motion."""
    coarse_sharpness: float
    """The same for steps of 4 and 16. Under heavy blur, steps of 1 show only noise."""


def measure(parts: Iterable[Pixels]) -> Measures:
    """Measure a picture, which is given whole or as tiles."""
    counts, bends, span = np.zeros(256, np.int64), np.zeros((len(_DIRECTIONS), len(_STEPS))), 0
    lowest, highest = 255, 0
    for pixels in parts:
        low, high = _sample(pixels.grey, counts, bends)
        lowest, highest = min(lowest, low), max(highest, high)
        if high - low < _FAINT:
            span = max(span, *(int(np.ptp(each)) for each in np.atleast_3d(pixels.array).T))
    return Measures(*_summarise(counts, bends, max(span, highest - lowest)))


@kernel
def _sample(grey: Bytes, counts: Array, bends: Array) -> tuple[int, int]:
    """Add the lines' levels to `counts`, and their bends to `bends`. Return the extreme levels."""
    rows, columns = grey.shape
    flat, line = grey.reshape(-1), np.empty(max(rows, columns), np.float32)
    for direction, (down, across) in enumerate(_DIRECTIONS):
        # Lines begin on the top edge, on a side, or for a diagonal on either.
        starts = down * columns + abs(across) * rows
        spacing = max(1, starts // _LINES)
        for start in range(spacing // 2, starts, spacing):
            row, column = start - down * columns, 0 if across > 0 else columns - 1
            if row < 0:
                row, column = 0, start
            length = rows - row if down else columns
            if across:
                length = min(length, columns - column if across > 0 else column + 1)
            first, stride = row * columns + column, down * columns + across
            for i in range(length):
                line[i] = flat[np.uint64(first + i * stride)]
            if not (down and across):
                for i in range(length):
                    counts[flat[np.uint64(first + i * stride)]] += 1
            for scale, step in enumerate(_STEPS):
                if length > 2 * step:
                    # Each line counts by its length, although a longer step has fewer places.
                    bends[direction, scale] += _mean_bend(line[:length], step) * length
    low = high = flat[0]
    for i in range(flat.size):
        low, high = min(low, flat[i]), max(high, flat[i])
    return int(low), int(high)


@summing_kernel
def _mean_bend(line: Array, step: int) -> np.float32:
    """The mean fourth power of the second differences."""
    middle, after = line[step:], line[2 * step :]
    total = np.float32(0)
    for i in range(after.size):
        bend = line[i] - middle[i] - middle[i] + after[i]
        total += (bend * bend) * (bend * bend)
    return total / np.float32(after.size)


@kernel
def _summarise(counts: Array, bends: Array, span: int) -> tuple[float, ...]:
    # Written as loops, because Numba takes seconds to compile NumPy's functions.
    total = first_moment = second_moment = white = 0
    for level in range(256):
        total += counts[level]
        first_moment += counts[level] * level
        second_moment += counts[level] * level * level
        white += counts[level] * (level >= WHITE)
    shadows = median = highlights = below = 0
    for level in range(256):
        below += counts[level]
        shadows += below < 0.01 * total
        median += below < 0.5 * total
        highlights += below < 0.99 * total
    variance = max(second_moment / total - (first_moment / total) ** 2, 0.0)
    least = 1.0
    for direction in range(len(bends)):
        least = min(least, _ratio(bends[direction, 0], bends[direction, 1]))
    fine, middle = bends[0, 0] + bends[1, 0], bends[0, 1] + bends[1, 1]
    return (
        shadows,
        median,
        highlights,
        round(1000 * white / total) / 1000,
        round(10 * variance**0.5) / 10,
        span,
        _ratio(fine, middle),
        least,
        _ratio(middle, bends[0, 2] + bends[1, 2]),
    )


@inlined
def _ratio(fine: float, coarse: float) -> float:
    # The 1 makes lines without any edge count as sharp.
    return round(1000 * min((fine + 1) / (coarse + 1), 1.0) ** 0.25) / 1000
