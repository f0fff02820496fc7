"""What one picture shows outside the part that it shares with another."""

from enum import IntEnum
from functools import reduce

import cv2
import numpy as np

from ....core.arrays import Array, Bytes
from ..placement import Box

_PLAIN_WITHIN = 6
"""The levels by which a plain area may vary, away from any edge."""
_RINGING = 16
"""How many pixels an edge's ringing reaches in a JPEG, whose colour has blocks of that size."""
_LUMA = np.array([0.299, 0.587, 0.114, 0])
_MIXING = np.array([_LUMA, (np.eye(4)[0] - _LUMA) / 5, (np.eye(4)[2] - _LUMA) / 5, np.eye(4)[3]])


class Margin(IntEnum):
    """Of two kinds on different sides, the later counts."""

    NONE = 0
    BACKGROUND = 1
    """A plain area that goes on within the shared part."""
    FRAME = 2
    """A plain area that ends where the shared part begins."""
    SCENE = 3
    CAPTION = 4
    """A frame with something written on it."""


def margin_around(frame: Bytes, shared: Box, step: float, slack: float) -> Margin:
    """Say what lies around the `shared` part. Up to `slack` pixels on a side count as nothing."""
    rows, columns = frame.shape[:2]
    left, top, right, bottom = np.multiply(shared.clipped(), (columns, rows, columns, rows))
    sideways = frame.swapaxes(0, 1)
    across, down = slice(int(left), int(right) + 1), slice(int(top), int(bottom) + 1)
    sides = (
        (frame, top, across),
        (frame[::-1], rows - bottom, across),
        (sideways, left, down),
        (sideways[::-1], columns - right, down),
    )
    found = [_above(lines, depth, span, step) for lines, depth, span in sides if depth > slack]
    return max(found, default=Margin.NONE)


def _above(lines: Bytes, depth: float, span: slice, step: float) -> Margin:
    """Judge the first `depth` lines. The shared part begins below them, in the columns `span`."""
    # Unless the depth is whole, resizing has blended the nearest line or two with the picture.
    count = round(depth) if abs(depth - round(depth)) < 0.01 else max(int(depth - 1.2), 1)
    strip = np.ascontiguousarray(lines[:count])
    samples = strip[:: 1 + count // 8, :: 1 + strip.shape[1] // 64].reshape(-1, strip.shape[2])
    colour = np.sort(samples, axis=0)[len(samples) // 2]
    departures = _departures(strip, colour)
    inside = lines[None, min(int(depth + 1.5), len(lines) - 1), span]
    plain, ringing = _PLAIN_WITHIN + step / 4, 2 * _PLAIN_WITHIN + 1.2 * step
    near, far = departures[-_RINGING:], departures[:-_RINGING]
    if (
        near.max() <= ringing
        and near.mean() <= 2 + step / 5
        and far.max(initial=0) <= _PLAIN_WITHIN
    ):
        has_edge = np.mean(_departures(inside, colour) > plain) > 0.5
        return Margin.FRAME if has_edge else Margin.BACKGROUND
    is_caption = (
        np.mean(departures[-1, span] <= plain) > 0.9
        and np.mean(departures <= _PLAIN_WITHIN / 2) > 0.6
        and np.mean(_departures(inside, colour) > 2 * ringing) > 0.6
    )
    return Margin.CAPTION if is_caption else Margin.SCENE


def _departures(strip: Bytes, colour: Bytes) -> Array:
    """How far each pixel is from a colour. JPEG smears hues, so those count for a fifth."""
    mixing = _MIXING[: len(colour), : len(colour)] if len(colour) > 1 else np.ones((1, 1))
    levels = cv2.blur(strip.astype(np.float32), (3, 3))
    offsets = cv2.transform(levels, np.column_stack([mixing, -mixing @ colour]))
    return reduce(np.maximum, cv2.split(np.abs(offsets)))
