"""Undoing what was done to a whole picture's levels: made grey, brightened or darkened."""

from typing import NamedTuple

import cv2
import numpy as np

from ....core.arrays import Array

_GREY_WEIGHTS = np.array([[0.299, 0.587, 0.114], [0.2126, 0.7152, 0.0722], [1 / 3] * 3], "f4")
"""How programs make a picture grey: by BT.601, by BT.709, or by the mean."""
_SAMPLES = 3000
_CLEARLY = 0.8
"""A curve is used if it leaves less than this share of the squared difference."""
_LEVELS = np.arange(256.0)
_CLIPPED = 6
"""A level this near to black or white may have been clipped."""
_LEAST_SPREAD = 6
"""A picture whose levels vary by less is blank, and another level would be another picture."""
_MOST_GAIN, _MOST_OFFSET = 2.2, 90
_LEAST_SHADES, _SHADE_SHARE = 10, 0.004
"""A photograph has at least so many of 64 shades, each over this share of its area."""


class Curve(NamedTuple):
    """A change of levels that is the same for every pixel and every colour."""

    table: Array
    error: float
    """The mean squared difference that it leaves."""

    @property
    def shift(self) -> float:
        """How many levels it adds to mid-grey."""
        return float(self.table[128]) - 128

    def applied(self, frame: Array) -> Array:
        """Change a frame's colours, and leave its alpha."""
        changed = np.atleast_3d(cv2.LUT(frame, self.table))
        changed[..., 3:] = frame[..., 3:]
        return changed


def greyed_like(colour: Array, grey: Array) -> Array:
    """Make a frame grey, in whichever usual way comes nearest to an aligned grey frame."""
    options = _sample(colour)[:, :3] @ _GREY_WEIGHTS.T
    wanted = _sample(grey)[:, :1]
    options, wanted = options - options.mean(0), wanted - wanted.mean()
    best = ((options * wanted).sum(0) / np.sqrt((options**2).sum(0) + 1)).argmax()
    channels = colour.shape[2]
    mixing = np.eye(channels, dtype=np.float32) if channels == 4 else np.empty((1, 3), np.float32)
    mixing[:3, :3] = _GREY_WEIGHTS[best]
    return np.atleast_3d(cv2.transform(colour, mixing))


def fitted_curve(first: Array, second: Array) -> tuple[int, Curve] | None:
    """Find the gain and offset, or the gamma, that takes one of two aligned frames to the other.

    Return which of them it changes, 0 or 1, and the curve; or None if none is clearly better than
    no change. With only two free numbers, a curve cannot hide a change to one part of a picture.
    """
    samples = _sample(first)[:, :3], _sample(second)[:, :3]
    levels = samples[0].ravel(), samples[1].ravel()
    change = levels[1] - levels[0]
    unchanged = float(change @ change) / len(change)
    # Each level's mean change shows a curve, and noise averages out of it.
    bands = (levels[0] + levels[1]).astype(int) // 32
    systematic = np.sum(np.bincount(bands, change) ** 2 / (np.bincount(bands) + 1)) / len(change)
    if unchanged < 0.5 or systematic < (1 - _CLEARLY) / 2 * unchanged:
        return None
    if min(np.ascontiguousarray(each.T).std(1).max() for each in samples) < _LEAST_SPREAD:
        return None
    # In a drawing of a few colours, two free numbers would be enough to repaint one of them.
    shades = np.bincount(samples[0].sum(1).astype(int) // (4 * samples[0].shape[1]))
    is_rich = int(np.sum(shades > _SHADE_SHARE * len(samples[0]))) >= _LEAST_SHADES
    curves = [_best_curve(levels[n], levels[1 - n], is_rich) for n in (0, 1)]
    # A gain scales the error with it. Unless clipping tells them apart, both ways are as good.
    source = min((0, 1), key=lambda n: curves[n].error / max(1 + curves[n].shift / 128, 0.1))
    return (source, curves[source]) if curves[source].error < _CLEARLY * unchanged else None


def _best_curve(before: Array, after: Array, is_rich: bool) -> Curve:
    """The best of a plain gain and, if the picture `is_rich` in shades, of the other kinds."""
    usable = np.maximum(np.abs(before - 127.5), np.abs(after - 127.5)) < 127.5 - _CLIPPED
    # A drawing in black and white has no levels between.
    x, y = (before[usable], after[usable]) if usable.mean() > 0.02 else (before, after)
    tables = [_LEVELS * _limited(y.sum() / (x.sum() + 1))]
    if is_rich:
        line = _line(x, y)
        # Fit again without the edges, which resizing and compression blur.
        misses = np.abs(y - line[x.astype(int)])
        near = misses <= 2 * misses.mean()
        logs = np.log((np.array([x, y]) + 0.5) / 256) @ (x + 1)
        gamma = 255 * (_LEVELS / 255) ** _limited(logs[1] / logs[0])
        tables += line, _line(x[near], y[near]), gamma
    rounded = np.rint(tables).clip(0, 255).astype(np.uint8)
    errors = np.mean((rounded.take(before.astype(int), 1) - after) ** 2, axis=1)
    return Curve(rounded[errors.argmin()], float(errors.min()))


def _line(x: Array, y: Array) -> Array:
    """Fit a gain and an offset by least squares, and return what they make of each level."""
    spread = x - x.mean()
    gain = _limited((np.mean(spread * y) + 1) / (np.mean(spread**2) + 1))
    return gain * _LEVELS + np.clip(y.mean() - gain * x.mean(), -_MOST_OFFSET, _MOST_OFFSET)


def _limited(factor: float) -> float:
    return min(max(factor, 1 / _MOST_GAIN), _MOST_GAIN)


def _sample(frame: Array) -> Array:
    """Some of a frame's pixels, as rows of channels."""
    stride = int(np.sqrt(frame.shape[0] * frame.shape[1] / _SAMPLES)) | 1
    return frame[::stride, ::stride].reshape(-1, frame.shape[2]).astype(np.float32)
