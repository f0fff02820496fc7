"""Underexposed pictures. A lit object on black is not one, since its highlights are light."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..findings import Flag, rows_of


def find_dark(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the dark pictures `among` some."""
    highlights, median = pictures["highlights"], pictures["median"]
    usual = np.median(highlights[among])
    dim = highlights < min(0.4 * usual, 85)
    # A gamma curve spares the highlights, and sinks the middle tones.
    sunk = (median < 0.2 * np.quantile(median[among], 0.1)) & (highlights < 0.65 * usual)
    for row in rows_of(among & (dim | sunk)):
        reason = f"Its highlights reach level {highlights[row]:.0f} of 255; {usual:.0f} is usual."
        yield Flag(row, "dark", 1 - highlights[row] / usual, reason)
