"""Pictures that are soft, and much softer than the others."""

from collections.abc import Iterator

import numpy as np

from ..core.arrays import Array
from .findings import Flag, rows_of

_LIMITS = {
    "sharpness": (0.24, 0.5, "Its sharpness is"),
    "coarse_sharpness": (0.24, 0.4, "Its sharpness on a coarse scale is"),
    "least_sharpness": (0.25, 0.5, "Its sharpness in one direction is"),
}
"""A measure must be below a level, and below a share of the collection's median."""


def find_blurry(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the blurry pictures `among` some."""
    left = among.copy()
    for name, (level, share, words) in _LIMITS.items():
        values = pictures[name]
        usual = np.median(values[among])
        for row in rows_of(left & (values < min(level, share * usual))):
            left[row] = False
            reason = f"{words} {values[row]:.2f}; {usual:.2f} is usual."
            lowest = min(pictures[each][row] for each in _LIMITS)
            # Soft in one direction only, it may just be another kind of picture.
            yield Flag(row, "blurry", 1 - 2 * lowest, reason, conclusive=name != "least_sharpness")
