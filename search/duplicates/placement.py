"""Where one picture lies in another: mirrored, turned by quarters, scaled and shifted.

A *placement* is the 3 × 3 matrix that takes (x, y, 1) in one picture to the same spot in another.
Both are measured in shares of the width and height, so placements compose by multiplication.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array

TRANSPOSED, FLIPPED_X, FLIPPED_Y = 1, 2, 4
"""The bits of a *symmetry*, which is one of the eight ways to lay a picture down."""
SYMMETRIES = range(8)


class Box(NamedTuple):
    """A rectangle, in shares of a picture's width and height. It may reach outside the picture."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def sides(self) -> Array:
        """Its width and height."""
        return np.array([self.right - self.left, self.bottom - self.top])

    def inverse(self) -> "Box":
        """Where the picture lies in the rectangle."""
        width, height = self.sides.tolist()
        left, top = -self.left / width, -self.top / height
        return Box(left, top, left + 1 / width, top + 1 / height)

    def clipped(self) -> "Box":
        """The part that is within the picture."""
        return Box(*(min(max(edge, 0.0), 1.0) for edge in self))


WHOLE = Box(0.0, 0.0, 1.0, 1.0)


def oriented(pixels: Array, symmetry: int) -> Array:
    """Lay an array of rows and columns down by a symmetry: transposed first, and then flipped."""
    pixels = pixels.swapaxes(0, 1) if symmetry & TRANSPOSED else pixels
    return pixels[:: -1 if symmetry & FLIPPED_Y else 1, :: -1 if symmetry & FLIPPED_X else 1]


def placement_of(symmetry: int, box: Box) -> Array:
    """The placement of a picture that covers `box` of another, once that has been `oriented`."""
    left, top, right, bottom = box
    across = [left - right, 0, 1 - left] if symmetry & FLIPPED_X else [right - left, 0, left]
    down = [0, top - bottom, 1 - top] if symmetry & FLIPPED_Y else [0, bottom - top, top]
    return np.array([*((down, across) if symmetry & TRANSPOSED else (across, down)), [0, 0, 1]])


def symmetry_and_box(placement: Array) -> tuple[int, Box]:
    """Undo `placement_of`."""
    transposed = abs(placement[0, 1]) > abs(placement[0, 0])
    (width, _, left), (_, height, top) = placement[[1, 0] if transposed else [0, 1]].tolist()
    symmetry = TRANSPOSED * bool(transposed) + FLIPPED_X * (width < 0) + FLIPPED_Y * (height < 0)
    left, top = 1 - left if width < 0 else left, 1 - top if height < 0 else top
    return symmetry, Box(left, top, left + abs(width), top + abs(height))


def is_mirrored(symmetry: int) -> bool:
    """Whether no turn alone lays a picture down in this way."""
    return symmetry.bit_count() % 2 == 1
