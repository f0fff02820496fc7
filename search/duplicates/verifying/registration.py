"""Aligning two pictures to a fraction of a pixel, from a rough guess (Lucas and Kanade, 1981)."""

import cv2
import numpy as np

from ....core.arrays import Array
from ....core.compiled import summing_kernel
from ..normal_equations import solve_in_place
from ..placement import Box

_COARSEST = 40
_LEVEL_RATIO = 4
_MOST_SAMPLES = 12_000
_STEPS = 10
_SETTLED = 0.02
"""A step that moves the edges by less than this many pixels is the last."""
_LEAST_CORRELATION = 0.85
_MARGIN = 2
"""Pixels this near an edge are left out, since a frame around the other picture bleeds in."""


def refined(first: Array, second: Array, box: Box) -> Box | None:
    """Return the part of one grey picture, `second`, that `first` covers, which is about `box`.

    The result is None if the two are plainly not the same picture.
    """
    shared = box.inverse().clipped().sides
    # How many pixels the whole of `first` spans, at the resolution of the coarser picture.
    span = np.minimum(first.shape[::-1], box.sides * second.shape[::-1])
    finest, side = float((shared * span).max()), _COARSEST
    if (shared * span).min() < 4 * _MARGIN:
        return box
    while True:
        size = span * min(1, side / finest)
        fixed, moving = _smoothed(first, size), _smoothed(second, size / box.sides)
        edges = np.array(box)
        stride = int(np.sqrt((shared * size).prod() / _MOST_SAMPLES)) + 1
        correlation = _align(fixed, moving, edges, stride)
        if not (
            correlation > _LEAST_CORRELATION and np.abs(edges - box).max() < box.sides.min() / 4
        ):
            return None
        box = Box(*edges.tolist())
        if 2.5 * side >= finest:
            return box
        side *= _LEVEL_RATIO


def snapped(box: Box, first: tuple[int, ...], second: tuple[int, ...]) -> Box:
    """Round a box as an editor would have: to whole pixels, or to the edges of the picture.

    `first` and `second` are the two pictures' rows and columns.
    """
    edges, own, other = np.reshape(box, (2, 2)), np.array(first[1::-1]), np.array(second[1::-1])
    if np.abs(box.sides * other - own).max() < 0.6:
        corner = np.rint(edges.mean(0) * other - own / 2)
        if np.abs(edges[0] * other - corner).max() < 0.45:
            return Box(*(np.array([corner, corner + own]) / other).ravel().tolist())
    whole = np.array([[0.0], [1.0]])
    near = np.abs(edges - whole) * np.minimum(own / box.sides, other) < 0.45
    return Box(*np.where(near, whole, edges).ravel().tolist())


def _smoothed(grey: Array, size: Array) -> Array:
    columns, rows = np.maximum(np.rint(size), 1).astype(int).tolist()
    # Halving is several times as quick as averaging over areas of any other size.
    while grey.shape[0] >= 2 * rows and grey.shape[1] >= 2 * columns:
        grey = np.asarray(cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2)))
    small = cv2.resize(grey, (columns, rows)).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(small, (5, 5), 1.0))


@summing_kernel
def _align(fixed: Array, moving: Array, edges: Array, stride: int) -> float:
    """Move the edges of `fixed` within `moving`, and return the correlation of the two."""
    rows, columns = fixed.shape
    height, width = moving.shape
    # How each sample changes with the four edges, a gain and an offset, and how it has to.
    terms = np.empty((7, (rows // stride + 1) * (columns // stride + 1)), np.float32)
    correlation, gain = 1.0, 1.0
    for _ in range(_STEPS):
        count = 0
        for y in range(_MARGIN, rows - _MARGIN, stride):
            v = (y + 0.5) / rows
            row = (edges[1] + v * (edges[3] - edges[1])) * height - 0.5
            if not _MARGIN <= row <= height - 1 - _MARGIN:
                continue
            top, down = int(row), row - int(row)
            for x in range(_MARGIN, columns - _MARGIN, stride):
                u = (x + 0.5) / columns
                column = (edges[0] + u * (edges[2] - edges[0])) * width - 0.5
                if not _MARGIN <= column <= width - 1 - _MARGIN:
                    continue
                left, right = int(column), column - int(column)
                upper = moving[top, left] * (1 - right) + moving[top, left + 1] * right
                lower = moving[top + 1, left] * (1 - right) + moving[top + 1, left + 1] * right
                across = (fixed[y, x + 1] - fixed[y, x - 1]) / 2
                along = (fixed[y + 1, x] - fixed[y - 1, x]) / 2
                terms[0, count], terms[2, count] = -across * (1 - u), -across * u
                terms[1, count], terms[3, count] = -along * (1 - v), -along * v
                terms[4, count], terms[5, count] = fixed[y, x] - 128, 1
                terms[6, count] = upper + (lower - upper) * down - 128
                count += 1
        if count < 16:
            break
        sums = np.empty((7, 7))
        for i in range(7):
            for j in range(i, 7):
                total = 0.0
                for sample in range(count):
                    total += terms[i, sample] * terms[j, sample]
                sums[i, j] = sums[j, i] = total / count
        # The added 1 makes two blank pictures correlate.
        own, other = sums[4, 4] - sums[4, 5] ** 2 + 1, sums[6, 6] - sums[5, 6] ** 2 + 1
        correlation = (sums[4, 6] - sums[4, 5] * sums[5, 6] + 1) / np.sqrt(own * other)
        gain = np.sqrt(other / own)
        solve_in_place(sums, (0.01, 0.01, 0.01, 0.01, 1e-9, 1e-9))
        furthest = 0.0
        for i in range(4):
            edges[i] += sums[i, 6] / gain / (height if i % 2 else width)
            furthest = max(furthest, abs(sums[i, 6] / gain))
        if furthest < _SETTLED:
            break
    return correlation
