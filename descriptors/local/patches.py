"""Orientation assignment and SIFT-like descriptors for blobs.

The descriptor is a 4×4 grid of 8-bin gradient histograms in a patch that is rotated to the blob's
dominant orientation (Lowe, 2004), normalised as RootSIFT (Arandjelović and Zisserman, 2012).
"""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import inlined, summing_kernel
from .detection import BASE_SIGMA, LEVELS, Octave

_CELLS = 4
_BINS = 8
HISTOGRAM_SIZE = _CELLS * _CELLS * _BINS

# Gradients are taken on a square of this many samples a side. The patch has one more all round.
_SIDE = 16
_STEP = 0.8  # Between samples, in sigmas.
_ORIENTATION_SIDE = 12
_ORIENTATION_STEP = 0.75
_ORIENTATION_BINS = 32


def _gaussians(side: int, centres: Array, sigma: float) -> Array:
    return np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2 - centres[:, None]) / sigma) ** 2)


_POOLING = (
    _gaussians(_SIDE, (np.arange(_CELLS) - (_CELLS - 1) / 2) * 3.8, 1.8)
    * _gaussians(_SIDE, np.zeros(1), 9)
).astype(np.float32)
_ORIENTATION_WINDOW = (
    np.outer(*[_gaussians(_ORIENTATION_SIDE, np.zeros(1), 2.8)] * 2).astype(np.float32).ravel()
)
_DIRECTIONS = np.array(
    [(np.cos(turn), np.sin(turn)) for turn in np.arange(_BINS) * 2 * np.pi / _BINS], np.float32
)

MIRRORED = (
    np.arange(HISTOGRAM_SIZE).reshape(_CELLS, _CELLS, _BINS)[::-1, :, -np.arange(_BINS)].ravel()
)
"""`histograms[:, MIRRORED]` are the histograms of the same blobs in the mirrored picture."""


def oriented_histograms(
    octaves: list[Octave], blobs: Floats, octave_of: Array, peak_ratio: float
) -> tuple[Floats, Floats]:
    """Return rows of (x, y, sigma, angle), in the order of `blobs`, and a unit histogram for each.

    A blob appears twice if its second orientation peak is over `peak_ratio` times its first.
    """
    frames = np.zeros((len(blobs), 2, 4), np.float32)
    histograms = np.empty((len(blobs), 2, HISTOGRAM_SIZE), np.float32)
    for number, octave in enumerate(octaves):
        members = np.flatnonzero(octave_of == number)
        _describe(octave.blurred, 1 << number, blobs, members, peak_ratio, frames, histograms)
    filled = frames[:, :, 2] > 0
    return frames[filled], histograms[filled]


@summing_kernel
def _describe(
    octave: Floats,
    scale: int,
    blobs: Floats,
    members: Array,
    peak_ratio: float,
    frames: Floats,
    histograms: Floats,
) -> None:
    """Fill in `frames` and `histograms` for one octave's blobs, whose indices are `members`."""
    patch = np.empty((_SIDE + 2) ** 2, np.float32)
    work = np.empty((5, (_SIDE + 2) ** 2), np.float32)
    offsets = np.empty((_SIDE + 2) ** 2, np.uint32)
    pooled = np.empty((_CELLS, _SIDE), np.float32)
    votes = np.empty((2, _ORIENTATION_BINS), np.float32)
    for blob in members:
        x, y, sigma = (blobs[blob, 0] / scale, blobs[blob, 1] / scale, blobs[blob, 2] / scale)
        # One level finer than the blob's own keeps more detail, and is still smooth enough.
        image = octave[max(round(LEVELS * np.log2(sigma / BASE_SIGMA)) - 1, 0)]
        _sample(
            image, x, y, sigma * _ORIENTATION_STEP, 0.0, _ORIENTATION_SIDE + 2, work, offsets, patch
        )
        _gradients(patch, _ORIENTATION_SIDE, work)
        _fill_orientation_histogram(work, votes)
        first, second = _dominant_orientations(votes[0], peak_ratio)
        for slot, angle in enumerate((first, second)):
            if angle > -np.inf:
                _sample(image, x, y, sigma * _STEP, angle, _SIDE + 2, work, offsets, patch)
                _gradients(patch, _SIDE, work)
                _fill_histogram(work, pooled, histograms[blob, slot])
                for part in range(3):
                    frames[blob, slot, part] = blobs[blob, part]
                frames[blob, slot, 3] = angle


def _grid(side: int) -> Floats:
    return (np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2).astype(np.float32)


_PATCH_GRID, _ORIENTATION_GRID = _grid(_SIDE + 2), _grid(_ORIENTATION_SIDE + 2)


@inlined
def _sample(
    image: Floats,
    x: float,
    y: float,
    step: float,
    angle: float,
    side: int,
    work: Floats,
    offsets: Array,
    patch: Floats,
) -> None:
    """Fill `patch` by bilinear sampling on a rotated grid, repeating the picture's border."""
    grid = _PATCH_GRID if side == _SIDE + 2 else _ORIENTATION_GRID
    rows, columns = image.shape
    cos, sin = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    zero, right, bottom = np.float32(0), np.float32(columns - 1.01), np.float32(rows - 1.01)
    for i in range(side * side):
        at_x = min(max(np.float32(x) + cos * grid[1, i] - sin * grid[0, i], zero), right)
        at_y = min(max(np.float32(y) + sin * grid[1, i] + cos * grid[0, i], zero), bottom)
        left, top = np.floor(at_x), np.floor(at_y)
        work[0, i], work[1, i] = at_x - left, at_y - top
        offsets[i] = np.int32(top * np.float32(columns) + left)
    flat, one, down = image.reshape(-1), np.uint64(1), np.uint64(columns)
    for i in range(side * side):
        at = np.uint64(offsets[i])
        upper = flat[at] + work[0, i] * (flat[at + one] - flat[at])
        lower = flat[at + down] + work[0, i] * (flat[at + down + one] - flat[at + down])
        patch[i] = upper + work[1, i] * (lower - upper)


@inlined
def _gradients(patch: Floats, side: int, work: Floats) -> None:
    """Leave the gradients' x parts, y parts and lengths in the first three rows of `work`."""
    for row in range(side):
        for column in range(side):
            above = row * (side + 2) + column + 1
            work[0, row * side + column] = patch[above + side + 3] - patch[above + side + 1]
            work[1, row * side + column] = patch[above + 2 * side + 4] - patch[above]
    for i in range(side * side):
        work[2, i] = np.sqrt(work[0, i] * work[0, i] + work[1, i] * work[1, i])


@inlined
def _fill_orientation_histogram(work: Floats, votes: Floats) -> None:
    """Write a smoothed histogram of gradient orientations to the first row of `votes`."""
    eighth = np.float32(_ORIENTATION_BINS / 8)
    for i in range(_ORIENTATION_SIDE**2):
        across, down = abs(work[0, i]), abs(work[1, i])
        slope = min(across, down) / (max(across, down) + np.float32(1e-9))
        # A quadratic approximation of the arctangent, in bins, accurate to a quarter of a degree.
        turn = eighth * slope * (np.float32(1.3476) - np.float32(0.3476) * slope)
        turn = eighth + eighth - turn if down > across else turn
        turn = np.float32(_ORIENTATION_BINS / 2) - turn if work[0, i] < 0 else turn
        work[3, i] = np.float32(_ORIENTATION_BINS) - turn if work[1, i] < 0 else turn
    votes[0] = 0
    for i in range(_ORIENTATION_SIDE**2):
        lower, weight = int(work[3, i]), work[2, i] * _ORIENTATION_WINDOW[i]
        share = weight * (work[3, i] - np.float32(lower))
        votes[0, lower % _ORIENTATION_BINS] += weight - share
        votes[0, (lower + 1) % _ORIENTATION_BINS] += share
    for step in range(4):
        source, target = step % 2, 1 - step % 2
        for i in range(_ORIENTATION_BINS):
            sides = (
                votes[source, (i - 1) % _ORIENTATION_BINS]
                + votes[source, (i + 1) % _ORIENTATION_BINS]
            )
            votes[target, i] = sides + votes[source, i]


@inlined
def _dominant_orientations(votes: Floats, peak_ratio: float) -> tuple[float, float]:
    """The angles of the two highest peaks. One that is missing or too low is -inf."""
    first = second = -np.inf
    highest = next_highest = 0.0
    for i in range(_ORIENTATION_BINS):
        before, peak, after = (votes[i - 1], votes[i], votes[(i + 1) % _ORIENTATION_BINS])
        if peak > before and peak >= after:
            offset = 0.5 * (before - after) / ((before - peak) + (after - peak))
            angle = (i + offset) * (2 * np.pi / _ORIENTATION_BINS)
            if peak > highest:
                first, second, highest, next_highest = angle, first, peak, highest
            elif peak > next_highest:
                second, next_highest = angle, peak
    return first, second if next_highest > peak_ratio * highest else -np.inf


@inlined
def _fill_histogram(work: Floats, pooled: Floats, histogram: Floats) -> None:
    for direction in range(_BINS):
        cos, sin = _DIRECTIONS[direction, 0], _DIRECTIONS[direction, 1]
        # Soft binning that needs no arctangent. A gradient at the angle θ to this direction
        # contributes length·max(cos θ − 0.6, 0), which falls to zero at 53°.
        for i in range(_SIDE * _SIDE):
            along = cos * work[0, i] + sin * work[1, i]
            work[3, i] = max(along - np.float32(0.6) * work[2, i], np.float32(0))
        for cell_row in range(_CELLS):
            for column in range(_SIDE):
                total = np.float32(0)
                for row in range(_SIDE):
                    total += _POOLING[cell_row, row] * work[3, row * _SIDE + column]
                pooled[cell_row, column] = total
        for cell_row in range(_CELLS):
            for cell_column in range(_CELLS):
                total = np.float32(0)
                for column in range(_SIDE):
                    total += _POOLING[cell_column, column] * pooled[cell_row, column]
                histogram[(cell_row * _CELLS + cell_column) * _BINS + direction] = total
    total = np.float32(1e-9)
    for i in range(HISTOGRAM_SIZE):
        total += histogram[i]
    for i in range(HISTOGRAM_SIZE):
        histogram[i] = np.sqrt(histogram[i] / total)
