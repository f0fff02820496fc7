"""Overexposed pictures. A product on white is not one, in a collection that has many such."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..findings import Flag, rows_of


def find_bright(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the bright pictures `among` some."""
    shadows, white = pictures["shadows"], pictures["white"]
    usual, high = np.quantile(shadows[among], [0.5, 0.9])
    washed = shadows > max(255 - 0.42 * (255 - usual), min(255 - 0.6 * (255 - high), 200))
    washed &= pictures["span"] < 160  # Or else it is a small dark thing on a light ground.
    usual_white, much_white = np.quantile(white[among & ~washed], [0.5, 0.9])
    burnt = white > max(much_white + 0.15, min(0.15 + 4 * much_white, 0.7))
    for row in rows_of(among & (washed | burnt)):
        if washed[row]:
            reason = f"Its shadows are at level {shadows[row]:.0f} of 255; {usual:.0f} is usual."
        else:
            reason = f"{white[row]:.0%} of it is pure white; {usual_white:.0%} is usual."
        yield Flag(row, "bright", max(shadows[row] / 255, white[row]), reason)
