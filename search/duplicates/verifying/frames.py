"""Comparing one frame of each of two files, once it is known how they are aligned."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ....core.arrays import Array
from ..placement import Box
from .compression import WORST_STEP, evident_step
from .differences import Differences
from .margins import Margin, margin_around
from .pictures import Picture, is_grey, luma
from .tones import fitted_curve, greyed_like

_BLURRED = 0.3
"""A blur of more than this variance is too wide for `Differences` to allow for by itself."""
_STRETCH = 0.02
_SLACK = 0.75
"""A margin narrower than this many of the coarser picture's pixels is an error of alignment."""
_RESIZED_STEP = 12.0
"""Resizing erases the traces of earlier compression, so at least this much is assumed."""


class Side(NamedTuple):
    """What a comparison found out about one of its two pictures."""

    margin: Margin
    """What it shows outside the shared part."""
    share: float
    """How much of its area is shared."""
    pixels: float
    """How many pixels it spends on the shared part."""
    grey: bool
    step: float
    """How coarsely it is compressed. See `compression.py`."""
    blur: float
    """How much blurrier it is than the other, as a variance in pixels², or 0."""
    shift: float
    """The levels by which it is brighter, if its levels are a function of the other's, or 0."""


FrameLikeness = tuple[float, Side, Side]
"""The mean difference in brightness, from 0 to 1, and what is known of each frame."""


def compare_frames(
    pictures: tuple[Picture, Picture], frames: tuple[Array, Array], box: Box
) -> FrameLikeness | None:
    """Compare a frame of each picture, the first of which covers `box` of the second.

    The result is None if they differ anywhere in the part that they share.
    """
    boxes = box.inverse().clipped(), box.clipped()
    spans = [b.sides * frame.shape[1::-1] for b, frame in zip(boxes, frames, strict=True)]
    coarser = int(spans[1].prod() < spans[0].prod())
    steps = [picture.step for picture in pictures]
    is_same_size = frames[0].shape[:2] == frames[1].shape[:2]
    is_resized = not is_same_size and not np.allclose(spans[0], spans[1])
    step = max(*steps, _RESIZED_STEP * is_resized) + min(steps) / 2
    slacks = [_SLACK * span[0] / spans[coarser][0] for span in spans]
    margins = [margin_around(frames[n], boxes[n], step, slacks[n]) for n in (0, 1)]
    # Each shows something that the other lacks, as when a camera has moved between two shots.
    if min(margins) >= Margin.SCENE:
        return None
    # On a plain ground, a shape that has moved, grown or been stretched is another picture.
    is_stretched = abs(np.log(spans[0][0] / spans[1][0] * spans[1][1] / spans[0][1])) > _STRETCH
    if max(margins) == Margin.BACKGROUND and (is_same_size or is_stretched):
        return None
    parts, resampled = _on_one_grid(frames, boxes, coarser)
    if parts is None:
        return None
    framed = Margin.FRAME in margins
    if framed and step:
        # A JPEG stores one colour for two pixels, so the frame's bleeds into the outermost.
        parts = _without_rim(parts)
    greys = is_grey(frames[0]), is_grey(frames[1])
    parts, shifts = _in_like_tones(parts, greys)
    differences = Differences(parts[0], parts[1], framed)
    if not resampled and differences.has_moved:
        return None
    if abs(blur := differences.blur) > _BLURRED:
        sharper = int(blur > 0)
        parts[sharper] = np.atleast_3d(cv2.GaussianBlur(parts[sharper], (0, 0), abs(blur) ** 0.5))
        parts = _without_rim(parts)  # Programs differ in what they blur into the edges.
        differences, resampled = Differences(parts[0], parts[1], framed), True
    if differences.excess(step, resampled) > 1:
        if differences.excess(WORST_STEP, resampled) > 1:
            return None
        steps = [max(picture.step, evident_step(luma(picture.first))) for picture in pictures]
        # Compression that both have been through explains no difference between them.
        if abs(steps[0] - steps[1]) < 2 or differences.excess(max(step, *steps), resampled) > 1:
            return None
    shares, blurs = [float(b.sides.prod()) for b in boxes], (max(blur, 0), max(-blur, 0))
    pixels = [float(span.prod()) for span in spans]
    first, second = map(Side, margins, shares, pixels, greys, steps, blurs, shifts)
    return differences.mean / 255, first, second


def _on_one_grid(
    frames: tuple[Array, Array], boxes: tuple[Box, Box], coarser: int
) -> tuple[list[Array] | None, bool]:
    """Cut out the shared part, in the pixels of the coarser frame. Say if it was resampled."""
    edges = [
        np.reshape(box, (2, 2)) * frame.shape[1::-1]
        for box, frame in zip(boxes, frames, strict=True)
    ]
    sizes = [each[1] - each[0] for each in edges]
    if np.abs(edges - np.rint(edges)).max() < 1e-6 and np.abs(sizes[0] - sizes[1]).max() < 1e-6:
        return [_cut(*pair) for pair in zip(frames, edges, strict=True)], False
    # Where either picture goes on, its last shared pixel is blended with what lies beyond.
    goes_on = np.abs(np.array(boxes).reshape(2, 2, 2) - [[0], [1]]).max(0) > 1e-9
    inner = edges[coarser] + goes_on * [[1], [-1]]
    inner = np.array([np.ceil(inner[0] - 1e-6), np.floor(inner[1] + 1e-6)])
    if (inner[1] <= inner[0]).any():
        return None, True
    finer = 1 - coarser
    source = edges[finer][0] + (inner - edges[coarser][0]) * sizes[finer] / sizes[coarser]
    parts = [_cut(frames[coarser], inner), _resampled(frames[finer], source, inner[1] - inner[0])]
    return parts[::-1] if coarser else parts, True


def _in_like_tones(parts: list[Array], greys: tuple[bool, bool]) -> tuple[list[Array], list[float]]:
    """Give two aligned frames the same channels and levels. Return each one's `Side.shift` too."""
    if any(part.shape[2] == 4 for part in parts):
        parts = [_with_alpha(part) for part in parts]
    elif any(greys):
        parts = [luma(p)[..., None] if grey else p for p, grey in zip(parts, greys, strict=True)]
    if greys[0] != greys[1]:
        colour = greys.index(False)
        parts[colour] = greyed_like(parts[colour], parts[1 - colour])
    shifts = [0.0, 0.0]
    if fitted := fitted_curve(parts[0], parts[1]):
        source, curve = fitted
        parts[source], shifts[1 - source] = curve.applied(parts[source]), curve.shift
    return parts, shifts


def _cut(frame: Array, edges: Array) -> Array:
    left, top, right, bottom = np.rint(edges).astype(int).ravel().tolist()
    return np.ascontiguousarray(frame[top:bottom, left:right])


def _resampled(frame: Array, edges: Array, size: Array) -> Array:
    rows, columns, channels = frame.shape
    mode = {1: "L", 3: "RGB", 4: "RGBa"}[channels]
    picture = Image.frombytes(mode, (columns, rows), np.ascontiguousarray(frame).data)
    left, top, right, bottom = edges.clip(0, (columns, rows)).ravel().tolist()
    width, height = size.astype(int).tolist()
    resized = picture.resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom))
    return np.atleast_3d(np.array(resized))


def _with_alpha(frame: Array) -> Array:
    conversion = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_RGB2RGBA}.get(frame.shape[2])
    return frame if conversion is None else np.asarray(cv2.cvtColor(frame, conversion))


def _without_rim(parts: list[Array]) -> list[Array]:
    if min(parts[0].shape[:2]) <= 16:
        return parts
    return [np.ascontiguousarray(part[2:-2, 2:-2]) for part in parts]
