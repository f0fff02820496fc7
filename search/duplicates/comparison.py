"""Comparing two files pixel by pixel, from a guess at how they are aligned."""

from itertools import chain, zip_longest
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...core.arrays import Array
from .compression import UNKNOWN_STEP, evident_step
from .differences import Differences
from .margins import Margin, margin_around
from .pictures import Picture, is_grey
from .placement import (
    FLIPPED_X,
    FLIPPED_Y,
    TRANSPOSED,
    WHOLE,
    Box,
    placement_of,
    symmetry_and_box,
)
from .registration import refined, snapped
from .tones import fitted_curve, greyed_like

_LEAST_SHARED = 0.6
"""No pair is compared in which both pictures have less of their area in common."""
_MOST_STRETCH = 0.02
_SLACK = 0.75
"""A margin narrower than this many of the coarser picture's pixels is an error of alignment."""
_RESAMPLED_STEP = 12.0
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


class Likeness(NamedTuple):
    """Two pictures that show the same wherever they overlap."""

    placement: Array
    """Of the first in the second."""
    distance: float
    """Their mean difference in brightness once aligned, from 0 to 1."""
    first: Side
    second: Side

    def reversed(self) -> "Likeness":
        """The same, with the pictures in the other order."""
        return Likeness(np.linalg.inv(self.placement), self.distance, self.second, self.first)


def compare(first: Picture, second: Picture, guess: Array) -> Likeness | None:
    """Return how two pictures are alike, or None if they differ anywhere, in any frame."""
    if first.frame_count != second.frame_count:
        return None
    symmetry, rough = symmetry_and_box(guess)
    one, other = first.first, _laid_down(second.first, symmetry)
    boxes = []
    if box := refined(_luma(one), _luma(other), rough):
        boxes.append(snapped(box, one.shape, other.shape))
    # Where little pins the edges down, alignment can drift from a whole picture that was right.
    if WHOLE not in boxes and np.abs(np.subtract(box or rough, WHOLE)).max() < 0.02:
        boxes.append(WHOLE)
    for box in boxes:
        if _is_plausible(box, one.shape, other.shape) and (
            likeness := _compare_frames(first, second, other, symmetry, box)
        ):
            return likeness
    return None


def _is_plausible(box: Box, first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether an editor could have made one picture from the other in this way.

    Two shots by one camera, slightly shifted or stretched, have the same size. Only a whole
    picture is ever stretched.
    """
    if box == WHOLE:
        return True
    inverse = box.inverse()
    if max(box.clipped().sides.prod(), inverse.clipped().sides.prod()) < _LEAST_SHARED:
        return False
    if first[:2] == second[:2] and np.abs(box.sides - 1).max() < _MOST_STRETCH:
        return False
    across, down = box.sides * second[1::-1] / first[1::-1]
    return abs(across / down - 1) < _MOST_STRETCH + 1 / min(*first[:2], *second[:2])


def _compare_frames(
    first: Picture, second: Picture, laid_down: Array, symmetry: int, box: Box
) -> Likeness | None:
    later = (_laid_down(frame, symmetry) for frame in second.later_frames())
    found: list[tuple[float, Side, Side]] = []
    for one, other in chain([(first.first, laid_down)], zip_longest(first.later_frames(), later)):
        if one is None or other is None:
            return None
        if not (frame := _compare_frame(first, second, one, other, box)):
            return None
        found.append(frame)
    distances, firsts, seconds = zip(*found, strict=True)
    sides = [
        each[0]._replace(margin=max(s.margin for s in each), grey=all(s.grey for s in each))
        for each in (firsts, seconds)
    ]
    # A file is a grey or brightened copy as a whole. If only some frames are, they were changed.
    for _, own, other in found:
        if own.grey != other.grey and not sides[other.grey].grey:
            return None
    if np.ptp([own.shift - other.shift for _, own, other in found]) > 16:
        return None
    return Likeness(placement_of(symmetry, box), max(distances), *sides)


def _compare_frame(
    first: Picture, second: Picture, one: Array, other: Array, box: Box
) -> tuple[float, Side, Side] | None:
    frames, boxes = (one, other), (box.inverse().clipped(), box.clipped())
    spans = [b.sides * frame.shape[1::-1] for b, frame in zip(boxes, frames, strict=True)]
    coarser = int(spans[1].prod() < spans[0].prod())
    parts, resampled = _on_one_grid(frames, boxes, coarser)
    if parts is None:
        return None
    steps = [first.step, second.step]
    resized = resampled and one.shape[:2] != other.shape[:2]
    step = max(*steps, _RESAMPLED_STEP if resized else 0) + min(steps) / 2
    slacks = [_SLACK * span[0] / spans[coarser][0] for span in spans]
    margins = [margin_around(frames[n], boxes[n], step, slacks[n]) for n in (0, 1)]
    # Each shows something that the other lacks, as when a camera has moved between two shots.
    if min(margins) >= Margin.SCENE:
        return None
    framed = Margin.FRAME in margins
    if framed and step and min(parts[0].shape[:2]) > 16:
        # A JPEG stores one colour for two pixels, so the frame's bleeds into the outermost.
        parts = [np.ascontiguousarray(part[2:-2, 2:-2]) for part in parts]
    greys = is_grey(one), is_grey(other)
    parts, shifts = _in_like_tones(parts, greys)
    differences = Differences(parts[0], parts[1], framed)
    if differences.excess(step, resampled) > 1:
        if differences.excess(3 * UNKNOWN_STEP, resampled) > 1:
            return None
        steps = [max(p.step, evident_step(_luma(p.first))) for p in (first, second)]
        # Compression that both have been through explains no difference between them.
        if abs(steps[0] - steps[1]) < 2 or differences.excess(max(step, *steps), resampled) > 1:
            return None
    own, theirs = (
        Side(
            margins[n],
            float(boxes[n].sides.prod()),
            float(spans[n].prod()),
            greys[n],
            steps[n],
            max(-differences.blur if n else differences.blur, 0),
            shifts[n],
        )
        for n in (0, 1)
    )
    return differences.mean / 255, own, theirs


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
        parts = [_luma(p)[..., None] if grey else p for p, grey in zip(parts, greys, strict=True)]
    if greys[0] != greys[1]:
        colour = greys.index(False)
        parts[colour] = greyed_like(parts[colour], parts[1 - colour])
    curves = {n: curve for n in (0, 1) if (curve := fitted_curve(parts[n], parts[1 - n]))}
    shifts = [0.0, 0.0]
    if curves:
        # A gain scales the error with it. Unless clipping tells them apart, both ways are as good.
        source = min(curves, key=lambda n: curves[n].error / max(1 + curves[n].shift / 128, 0.1))
        parts[source], shifts[1 - source] = (
            curves[source].applied(parts[source]),
            curves[source].shift,
        )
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


def _laid_down(frame: Array, symmetry: int) -> Array:
    """Do as `placement.oriented` does, several times as fast as NumPy would copy its result."""
    laid = cv2.transpose(frame) if symmetry & TRANSPOSED else frame
    flip = {FLIPPED_X: 1, FLIPPED_Y: 0, FLIPPED_X | FLIPPED_Y: -1}.get(symmetry & ~TRANSPOSED)
    return np.atleast_3d(laid if flip is None else cv2.flip(laid, flip))


def _luma(frame: Array) -> Array:
    """Brightness. What is transparent counts as mid-grey, against which any shape shows."""
    if frame.shape[2] == 1:
        return frame[..., 0]
    grey = np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))
    return np.asarray(cv2.add(grey, ~frame[..., 3] // 2)) if frame.shape[2] == 4 else grey


def _with_alpha(frame: Array) -> Array:
    conversion = {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_RGB2RGBA}.get(frame.shape[2])
    return frame if conversion is None else np.asarray(cv2.cvtColor(frame, conversion))
