"""Pictures that show nothing: one colour, bare noise, or a speck on a plain ground."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..findings import Flag, rows_of

_FLAT = 7
"""The span of levels that compression leaves in one colour."""
_VARIED = 32


def find_blank(pictures: Array, among: Array) -> Iterator[Flag]:
    """Flag the blank pictures `among` some."""
    span, contrast = pictures["span"], pictures["contrast"]
    spread = pictures["highlights"] - pictures["shadows"]
    is_noise = (pictures["sharpness"] >= 0.8) & (pictures["coarse_sharpness"] >= 0.85)
    faint = (span <= _FLAT) | (contrast <= 1) & (span <= 16)
    faint |= is_noise & (contrast <= 5) & (span <= 48)
    # Masks hold all their meaning in a few levels, and scans or star fields in a few pixels.
    blank = faint if np.median(span[among]) > _VARIED else span == 0
    sparse = spread <= 4
    nearly = sparse if sparse[among & ~blank].sum() <= 0.05 * among.sum() else False
    for row in rows_of(among & (blank | nearly)):
        level = f"level {pictures['median'][row]:.0f} of 255"
        if not blank[row]:
            # If the rest is faint, a wrong exposure may be the cause, and is reported too.
            reason = f"Nearly all of it is one shade, {level}."
            yield Flag(row, "blank", 0.5, reason, conclusive=span[row] >= 160)
            continue
        certain = bool(span[row] <= _FLAT or (is_noise[row] and contrast[row] <= 2.5))
        reason = f"It is one shade, {level}" + ("." if span[row] <= _FLAT else ", but for noise.")
        if pictures["frames"][row] > 1:
            certain, reason = False, f"{reason} Its later frames were not looked at."
        yield Flag(row, "blank", 1 - span[row] / 100, reason, certain)
