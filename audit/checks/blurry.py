"""Pictures that are soft, and much softer than the others."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..findings import Flag, rows_of

_SHARP_ENOUGH = 0.25
_PLAINLY_SOFT = 0.16
_MEASURES = {
    "sharpness": (0.61, "Its sharpness is"),
    "coarse_sharpness": (0.5, "Its sharpness on a coarse scale is"),
    "least_sharpness": (0.64, "Its sharpness in one direction is"),
}
"""Each measure's limit, as a share of what the collection's softest tenth reaches."""


def find_blurry(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the blurry pictures `among` some."""
    left = among.copy()
    for name, (share, words) in _MEASURES.items():
        values = pictures[name]
        usual = np.median(values[left])
        # The plainly soft ones do not lower the limit, however many they are.
        floor = min(_PLAINLY_SOFT, 0.45 * usual)
        soft = np.quantile(values[left & (values >= floor)], 0.1)
        for row in rows_of(left & (values < np.clip(share * soft, floor, _SHARP_ENOUGH))):
            left[row] = False
            reason = f"{words} {values[row]:.2f}; {usual:.2f} is usual."
            lowest = min(pictures[each][row] for each in _MEASURES)
            # Soft in one direction only, it may just be another kind of picture.
            yield Flag(row, "blurry", 1 - 2 * lowest, reason, conclusive=name != "least_sharpness")
