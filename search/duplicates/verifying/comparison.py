"""Comparing two files pixel by pixel, from a guess at how they are aligned."""

from itertools import chain, zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from ....core.arrays import Array
from ..placement import FLIPPED_X, FLIPPED_Y, TRANSPOSED, WHOLE, Box, placement_of, symmetry_and_box
from .compression import DEEP_STEP, jpeg_table, quantises_alike
from .frames import FrameLikeness, Side, compare_frames
from .pictures import Picture, luma
from .registration import refined, snapped

_LEAST_SHARED = 0.6
"""No pair is compared in which both pictures have less of their area in common."""
_LEAST_ZOOM, _LEAST_ZOOMED_SIDE = 0.02, 160
_MOST_UNEVEN_SHIFT = 16


class Likeness(NamedTuple):
    """Two pictures that show the same wherever they overlap."""

    placement: Array
    """Of the first in the second."""
    distance: float
    """Their mean difference in brightness once aligned, from 0 to 1."""
    first: Side
    second: Side
    same_bytes: bool
    """Only in an index without hashes are two such files compared."""

    def reversed(self) -> "Likeness":
        """The same, with the pictures in the other order."""
        placement = np.linalg.inv(self.placement)
        return self._replace(placement=placement, first=self.second, second=self.first)


def compare(first: Picture, second: Picture, guess: Array) -> Likeness | None:
    """Return how two pictures are alike, or None if they differ anywhere, in any frame."""
    if first.frame_count != second.frame_count:
        return None
    symmetry, rough = symmetry_and_box(guess)
    one, other = first.first, _laid_down(second.first, symmetry)
    boxes = []
    if box := refined(luma(one), luma(other), rough):
        boxes.append(snapped(box, one.shape, other.shape))
    # Where little pins the edges down, alignment can drift from a whole picture that was right.
    if WHOLE not in boxes and np.abs(np.subtract(box or rough, WHOLE)).max() < _LEAST_ZOOM:
        boxes.append(WHOLE)
    for box in boxes:
        if _is_plausible(box, one.shape, other.shape) and (
            likeness := _compare_frames(first, second, other, symmetry, box)
        ):
            return _with_depth(likeness, first, second)
    return None


def _is_plausible(box: Box, first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether an editor could have made one picture from the other in this way.

    Two shots by one camera have the same size, and are slightly shifted or zoomed. A small
    picture has too little detail to tell that from a copy that was trimmed and enlarged again.
    """
    if max(box.clipped().sides.prod(), box.inverse().clipped().sides.prod()) < _LEAST_SHARED:
        return False
    if box == WHOLE or first[:2] != second[:2]:
        return True
    return max(first[:2]) >= _LEAST_ZOOMED_SIDE and np.abs(box.sides - 1).max() > _LEAST_ZOOM


def _compare_frames(
    first: Picture, second: Picture, laid_down: Array, symmetry: int, box: Box
) -> Likeness | None:
    later = (_laid_down(frame, symmetry) for frame in second.later_frames())
    found: list[FrameLikeness] = []
    for one, other in chain([(first.first, laid_down)], zip_longest(first.later_frames(), later)):
        if one is None or other is None:
            return None
        if not (frame := compare_frames((first, second), (one, other), box)):
            return None
        found.append(frame)
    distances, firsts, seconds = zip(*found, strict=True)
    sides = [
        each[0]._replace(margin=max(s.margin for s in each), grey=all(s.grey for s in each))
        for each in (firsts, seconds)
    ]
    # A file is a grey or brightened copy as a whole. If only some frames are, they were changed.
    if any(own.grey != other.grey and not sides[other.grey].grey for _, own, other in found):
        return None
    if np.ptp([own.shift - other.shift for _, own, other in found]) > _MOST_UNEVEN_SHIFT:
        return None
    placement = placement_of(symmetry, box)
    if symmetry and box == WHOLE and first.first.shape == laid_down.shape:
        # Keeping the wrong one of these would leave the picture on its side, and a copy that was
        # saved at a higher quality only seems to be less compressed.
        fine = int(sides[1].step < sides[0].step)
        back = symmetry_and_box(np.linalg.inv(placement))[0]
        source = _laid_down(first.first, back) if fine else laid_down
        if _is_saved_from((first, second)[fine], source):
            # With nearly equal steps, each passes for saved from the other, which makes a tie.
            step = sides[1 - fine].step
            sides[fine] = sides[fine]._replace(step=step + (step > 1.5 * sides[fine].step))
    return Likeness(placement, max(distances), sides[0], sides[1], first.data == second.data)


def _with_depth(likeness: Likeness, first: Picture, second: Picture) -> Likeness | None:
    """Allow for samples of more than 8 bits, of which the frames show only a part."""
    own, theirs = first.deep_samples(), second.deep_samples()
    if own is not None and theirs is not None:
        return likeness if np.array_equal(own.squeeze(), theirs.squeeze(), True) else None
    if own is not None:
        return likeness._replace(first=likeness.first._replace(step=DEEP_STEP))
    if theirs is not None:
        return likeness._replace(second=likeness.second._replace(step=DEEP_STEP))
    return likeness


def _is_saved_from(copy: Picture, source: Array) -> bool:
    table = jpeg_table(copy.data) if copy.format == "JPEG" else None
    return table is not None and quantises_alike(luma(copy.first), luma(source), table)


def _laid_down(frame: Array, symmetry: int) -> Array:
    """Do as `placement.oriented` does, several times as fast as NumPy would copy its result."""
    laid = cv2.transpose(frame) if symmetry & TRANSPOSED else frame
    flip = {FLIPPED_X: 1, FLIPPED_Y: 0, FLIPPED_X | FLIPPED_Y: -1}.get(symmetry & ~TRANSPOSED)
    return np.atleast_3d(laid if flip is None else cv2.flip(laid, flip))
