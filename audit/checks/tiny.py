"""Pictures that are small, and far smaller than the others. A set of icons has none."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..findings import Flag, rows_of


def find_tiny(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the tiny pictures `among` some, by the side of a square of their area."""
    width, height = pictures["width"], pictures["height"]
    side = np.sqrt(width * height)
    usual = np.median(side[among])
    limit = max(min(0.5 * usual, 96), min(0.3 * usual, 200))
    for row in rows_of(among & (side <= limit)):
        reason = (
            f"It is {width[row]:.0f} × {height[row]:.0f} pixels; the usual side is {usual:.0f}."
        )
        yield Flag(row, "tiny", 1 - side[row] / usual, reason, conclusive=side[row] < 64)
