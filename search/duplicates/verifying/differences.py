"""Whether two aligned frames differ anywhere by more than compression and resizing explain.

The difference is smoothed, and its peak is taken in each cell of 4 × 4 pixels. Both causes leave
errors all over a picture, and larger ones where it has more contrast. So a cell fails if it stands
out from the pair's other cells of like contrast, or exceeds what the files' compression allows.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ....core.arrays import Array

_CELL = 4
_WHOLE_CELL, _AROUND = np.ones((_CELL, _CELL), np.uint8), np.ones((3, 3), np.uint8)
_BAND_PIXELS = 1 << 20
_LEVELS = np.arange(256)
_CLASSES = np.searchsorted([6, 12, 24, 48, 96, 160], _LEVELS).astype(np.uint8)
"""Cells are alike if the contrasts around them are in one of these classes."""
_RIM = 3
_MOTION_SAMPLES, _MOTION_SHARE, _LEAST_SHIFT = 6000, 0.45, 0.1
_SURE_STEP = 24
_LOSSLESS = 0.7
_LEAST_CELLS, _MANY_CELLS = 24, 200


class Limit(NamedTuple):
    """How many levels of one kind of difference a cell may have."""

    floor: float
    """In any case, for rounding. Between two lossless files it is less."""
    times_usual: float
    """Beyond that, this many times what nine tenths of the pair's like cells keep within."""
    per_step: tuple[float, float]
    """The least and the most of that, for each step of quantisation..."""
    per_contrast: tuple[float, float]
    """...and for each level of contrast, since JPEG and resizing both smear an edge."""


LIMITS = {
    "detail": Limit(2.5, 3.3, (0.45, 1.0), (0.02, 0.15)),
    "shade": Limit(2.0, 3.3, (0.2, 0.4), (0.01, 0.05)),
    "colour": Limit(3.0, 3.3, (0.6, 1.2), (0.22, 0.25)),
    "alpha": Limit(2.5, 3.3, (0.0, 0.3), (0.0, 0.15)),
}


class Cells(NamedTuple):
    """One kind of difference, cell by cell."""

    peaks: Array
    contrasts: Array
    """The range of levels around each cell, in whichever picture has less.

    An object that only one picture has therefore does not raise its own allowance.
    """


class Differences:
    """What remains between two frames of one shape. `framed` says that one had a frame around."""

    def __init__(self, first: Array, second: Array, framed: bool) -> None:
        self.blur = 0.0
        """How much blurrier the first is: the variance, in pixels², of the blur between them."""
        self.mean = 0.0
        """The mean difference in brightness, in levels."""
        self.has_moved = False
        """Whether small shifts of its parts explain much of the difference, as in a second shot."""
        rows = first.shape[0]
        count = min(-(-first[..., 0].size // _BAND_PIXELS), rows)
        bands = defaultdict(list)
        for one, other in zip(*(np.array_split(f, count) for f in (first, second)), strict=True):
            for kind, cells in self._measure(one, other, len(one) / rows):
                bands[kind].append(cells)
        self.cells = {k: Cells(*map(np.vstack, zip(*v, strict=True))) for k, v in bands.items()}
        self._framed = framed

    def excess(self, step: float, resampled: bool) -> float:
        """The greatest ratio of a cell's difference to its allowance. Over 1, the frames differ."""
        return max(
            _excess(cells, LIMITS[kind], step, resampled, self._framed)
            for kind, cells in self.cells.items()
        )

    def _measure(self, first: Array, second: Array, share: float) -> Iterator[tuple[str, Cells]]:
        planes = list(zip(_planes(first), _planes(second), strict=True))
        (luma, their_luma), colours, alphas = planes[0], planes[1:3], planes[3:]
        both = [np.array(list(map(_contrasts, pair))) for pair in planes]
        ranges = [each.min(0) for each in both]
        # Channels are clipped on decoding, so an error in a strong colour is one in brightness too.
        contrasts = np.max([ranges[0], *(2 * each.clip(max=127) for each in ranges[1:3])], 0)
        detail = _smoothed(_difference(luma, their_luma), 1)
        # A blur of variance v adds v/2 times the Laplacian. Every resizing filter has its own.
        total = _smoothed(cv2.add(luma, their_luma, dtype=cv2.CV_32F), 1)
        curvature = cv2.Laplacian(total, cv2.CV_32F, scale=0.25)
        blur = np.vdot(detail, curvature) / (np.vdot(curvature, curvature) + 1)
        detail = cv2.scaleAdd(curvature, -float(np.clip(blur, -2.5, 2.5)), detail)
        self.has_moved |= _is_motion(detail, total)
        self.blur += share * float(blur)
        self.mean += share * cv2.norm(detail, cv2.NORM_L1) / detail.size
        yield "detail", Cells(_peaks(detail), contrasts)
        yield "shade", Cells(np.abs(_smoothed(_cell_means(detail), 0.8)), contrasts)
        if colours:
            peaks = np.max([_peaks(_smoothed(_difference(*pair), 1.5)) for pair in colours], 0)
            # JPEG can all but wipe out the colour of a thin line, so here the greater range counts.
            yield "colour", Cells(peaks, np.max([ranges[0] // 8, *both[1], *both[2]], 0))
        for pair in alphas:
            yield "alpha", Cells(_peaks(_smoothed(_difference(*pair), 1)), ranges[3])


def _is_motion(difference: Array, total: Array) -> bool:
    """Fit a shift to each of 3 × 3 parts of two frames, given their difference and their sum."""
    stride = int(np.sqrt(total.size / _MOTION_SAMPLES)) + 1
    rows, columns = ((side - 2) // (3 * stride) for side in total.shape)
    if rows * columns < 100:
        return False

    def parts(plane: Array, down: int, right: int) -> Array:
        samples = plane[down::stride, right::stride][: 3 * rows, : 3 * columns]
        return samples.reshape(3, rows, 3, columns).swapaxes(1, 2).reshape(9, -1)

    across, along = parts(total, 1, 2) - parts(total, 1, 0), parts(total, 2, 1) - parts(total, 0, 1)
    terms = np.stack([across / 4, along / 4, parts(difference, 1, 1)], 1)
    sums = (terms @ terms.swapaxes(1, 2)).astype(float)
    shifts = np.linalg.solve(sums[:, :2, :2] + np.eye(2) * rows * columns / 100, sums[:, :2, 2:])
    explained, slopes = np.vdot(shifts, sums[:, :2, 2]), sums[:, [0, 1], [0, 1]].sum() / 2
    return bool(explained > max(_MOTION_SHARE * sums[:, 2, 2].sum(), _LEAST_SHIFT**2 * slopes))


def _excess(cells: Cells, limit: Limit, step: float, resampled: bool, framed: bool) -> float:
    peaks, contrasts = cells
    classes = cv2.LUT(contrasts, _CLASSES)
    counts = np.bincount(classes.ravel())
    ordered = np.sort((peaks + np.float32(512) * classes).ravel())
    usual, median = (ordered[(counts.cumsum() - 1 - counts // n).clip(0)] % 512 for n in (10, 2))
    # In a small class, such as the cells of a caption, one changed letter can be over a tenth.
    usual = np.where(counts < _MANY_CELLS, np.minimum(usual, 1.7 * median), usual)
    usual = np.maximum.accumulate(np.where(counts >= _LEAST_CELLS, usual, 0))
    # Each of these has a value for every contrast.
    least = limit.per_step[0] * min(step, _SURE_STEP) + limit.per_contrast[0] * _LEVELS
    most = limit.per_step[1] * step + limit.per_contrast[1] * _LEVELS * (1 if resampled else 0.6)
    most = np.maximum(least, most)
    allowances = limit.floor + (limit.times_usual * usual.take(_CLASSES, mode="clip")).clip(
        least, most
    )
    if not (step or resampled):
        allowances = _LOSSLESS * limit.floor + _LEVELS / 100
    allowed = cv2.LUT(contrasts, allowances.astype(np.float32))
    if framed and step:
        # The frame's edge rings into the picture, as far as a JPEG's block reaches.
        ringing = limit.floor + most[128]
        for rim in allowed[:_RIM], allowed[-_RIM:], allowed[:, :_RIM], allowed[:, -_RIM:]:
            np.maximum(rim, ringing, out=rim)
    return float((peaks / allowed).max())


def _difference(first: Array, second: Array) -> Array:
    return cv2.subtract(first, second, dtype=cv2.CV_32F)


def _planes(frame: Array) -> list[Array]:
    """Brightness; then two planes of colour; then alpha."""
    if frame.shape[2] == 1:
        return [frame[..., 0]]
    planes = [*cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb))]
    return [*planes, np.ascontiguousarray(frame[..., 3])] if frame.shape[2] == 4 else planes


def _smoothed(plane: Array, sigma: float) -> Array:
    side = 2 * round(2 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(plane, (side, side), sigma, borderType=cv2.BORDER_REFLECT))


def _peaks(plane: Array) -> Array:
    return _of_cells(cv2.dilate(np.abs(plane), _WHOLE_CELL, anchor=(0, 0)))


def _cell_means(plane: Array) -> Array:
    return _of_cells(cv2.blur(plane, (_CELL, _CELL), anchor=(0, 0)))


def _contrasts(plane: Array) -> Array:
    """The range of levels within each cell and the eight around it."""
    highest, lowest = (
        extreme(_of_cells(extreme(plane, _WHOLE_CELL, anchor=(0, 0))), _AROUND)
        for extreme in (cv2.dilate, cv2.erode)
    )
    return cv2.subtract(highest, lowest)


def _of_cells(plane: Array) -> Array:
    return plane[::_CELL, ::_CELL].copy()
