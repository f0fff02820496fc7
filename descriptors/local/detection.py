"""Finding blobs at every scale: maxima of the determinant of the Hessian (Lindeberg, 1998)."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel, summing_kernel

LEVELS = 3
"""Scales searched in each octave."""

BASE_SIGMA = 1.2
"""The blur of an octave's first level, in that octave's pixels."""

_SIGMAS = BASE_SIGMA * 2 ** (np.arange(LEVELS + 2) / LEVELS)
_SMALLEST_OCTAVE = 10
# The response to a blob that differs from its surroundings by about four grey levels.
_MIN_RESPONSE = 1.0
_GRID = 6  # Crowding is counted in the cells of a grid with this many rows and columns.


class Octave(NamedTuple):
    """A picture at one size. Both arrays have the shape (levels, rows, columns)."""

    blurred: Floats
    responses: Floats
    """σ⁴ (Lxx Lyy − Lxy²), which is the same for a blob at any size. It is 0 on the border."""


def scale_space(grey: Bytes, size: tuple[int, int]) -> list[Octave]:
    """Resize a picture to (width, height) and build its Gaussian scale space.

    Each octave keeps every second row and column of the one before.
    """
    while grey.shape[1] >= 2 * size[0] and grey.shape[0] >= 2 * size[1]:
        half = grey.shape[1] // 2, grey.shape[0] // 2
        grey = np.asarray(cv2.resize(grey, half, interpolation=cv2.INTER_AREA), np.uint8)
    method = cv2.INTER_CUBIC if size[0] > grey.shape[1] else cv2.INTER_LINEAR
    resized = cv2.resize(grey, size, interpolation=method).astype(np.float32)
    # A sharp picture is taken to have a blur of half a pixel already.
    first = _blurred(resized, np.sqrt(BASE_SIGMA**2 - 0.5**2))
    octaves = _empty_octaves(*first.shape)
    for blurred, responses in octaves:
        blurred[0] = first
        for level, step in enumerate(np.sqrt(np.diff(_SIGMAS**2))):
            _blurred(blurred[level], step, blurred[level + 1])
        _fill_responses(blurred, _SIGMAS, responses)
        first = blurred[LEVELS, ::2, ::2]
    return octaves


def _empty_octaves(rows: int, columns: int) -> list[Octave]:
    shapes = []
    while min(rows, columns) >= _SMALLEST_OCTAVE:
        shapes.append((2, len(_SIGMAS), rows, columns))
        rows, columns = (rows + 1) // 2, (columns + 1) // 2
    # All octaves share one allocation, which malloc reuses for the next picture. It would return
    # several smaller ones to the system, and the page faults would cost as much as the arithmetic.
    sizes = [math.prod(shape) for shape in shapes]
    parts = np.split(np.empty(sum(sizes), np.float32), np.cumsum(sizes, dtype=np.intp))
    return [Octave(*part.reshape(shape)) for part, shape in zip(parts, shapes, strict=False)]


def strongest_blobs(octaves: list[Octave], count: int) -> tuple[Floats, Array]:
    """Return up to `count` blobs, best first: rows of (x, y, sigma), and the octave of each.

    Positions and sigmas are in the pixels of the first octave. A blob's score is

        √response · sigma^1.2 / (1 + n)^0.3

    where n counts the better blobs in its cell of a 6×6 grid. Large blobs are preferred because
    they survive blur and downscaling. The divisor spreads the blobs over the picture, so that one
    busy corner or a caption does not supply them all.
    """
    found = [_maxima(octave.responses) for octave in octaves]
    octave_of = np.repeat(np.arange(len(found)), [len(part) for part in found])
    if not len(octave_of):
        return np.empty((0, 3), np.float32), octave_of
    blobs = np.concatenate(found)
    blobs[:, :3] *= (1 << octave_of)[:, None]
    x, y, sigma, response = blobs.T
    score = np.sqrt(response) * sigma**1.2
    rows, columns = octaves[0].blurred.shape[1:]
    cells = (y * (_GRID / rows)).astype(np.intp) * _GRID + (x * (_GRID / columns)).astype(np.intp)
    score /= (1 + _ranks_within(cells, np.argsort(-score))) ** 0.3
    best = np.argsort(-score)[:count]
    return np.ascontiguousarray(blobs[best, :3]), octave_of[best]


def _blurred(image: Array, sigma: float, into: Floats | None = None) -> Array:
    taps = 2 * round(2.7 * sigma) + 1
    return cv2.GaussianBlur(image, (taps, taps), sigma, into, borderType=cv2.BORDER_REPLICATE)


@summing_kernel
def _fill_responses(octave: Floats, sigmas: Array, responses: Floats) -> None:
    levels, rows, columns = octave.shape
    responses[:] = 0
    for level in range(levels):
        gain = np.float32(sigmas[level] ** 4)
        for row in range(1, rows - 1):
            above, here, below = octave[level, row - 1], octave[level, row], octave[level, row + 1]
            out = responses[level, row]
            for left in range(columns - 2):
                twice = here[left + 1] + here[left + 1]
                xx = here[left] + here[left + 2] - twice
                yy = above[left + 1] + below[left + 1] - twice
                xy = above[left] + below[left + 2] - above[left + 2] - below[left]
                xy *= np.float32(0.25)
                out[left + 1] = gain * (xx * yy - xy * xy)


@kernel
def _maxima(responses: Floats) -> Floats:
    """Rows of (x, y, sigma, response) for the values above all 26 of their neighbours."""
    _, rows, columns = responses.shape
    found = np.empty((LEVELS * (rows // 2) * (columns // 2), 4), np.float32)
    peaks = np.zeros(columns, np.uint8)
    count = 0
    for level in range(1, LEVELS + 1):
        plane = responses[level]
        for row in range(1, rows - 1):
            above, here, below = plane[row - 1], plane[row], plane[row + 1]
            # Free of branches, so that it vectorises. Of two equal neighbours the first wins.
            for left in range(columns - 2):
                value = here[left + 1]
                peaks[left] = (
                    (value > np.float32(_MIN_RESPONSE))
                    & (value > above[left]) & (value > above[left + 1]) & (value > above[left + 2])
                    & (value > here[left]) & (value >= here[left + 2])
                    & (value >= below[left]) & (value >= below[left + 1])
                    & (value >= below[left + 2])
                )  # fmt: skip
            for left in range(columns - 2):
                if not peaks[left]:
                    continue
                column, value = left + 1, here[left + 1]
                finer = coarser = np.float32(-np.inf)
                for near_row in range(row - 1, row + 2):
                    for near_column in range(left, left + 3):
                        finer = max(finer, responses[level - 1, near_row, near_column])
                        coarser = max(coarser, responses[level + 1, near_row, near_column])
                if value > finer and value >= coarser:
                    found[count, 0] = column + _parabola_peak(here[left], value, here[left + 2])
                    found[count, 1] = row + _parabola_peak(above[column], value, below[column])
                    exact_level = level + _parabola_peak(float(finer), value, float(coarser))
                    found[count, 2] = BASE_SIGMA * 2 ** (exact_level / LEVELS)
                    found[count, 3] = value
                    count += 1
    return found[:count].copy()


@kernel
def _parabola_peak(before: float, peak: float, after: float) -> float:
    """The sub-sample position of the maximum of the parabola through values at −1, 0 and 1."""
    return 0.5 * (before - after) / (before - 2.0 * peak + after)


@kernel
def _ranks_within(cells: Array, order: Array) -> Array:
    """For each item, how many of its cell come before it in `order`."""
    seen = np.zeros(cells.max() + 1, np.int64)
    ranks = np.empty(len(cells), np.int64)
    for item in order:
        ranks[item] = seen[cells[item]]
        seen[cells[item]] += 1
    return ranks
