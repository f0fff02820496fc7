"""Which of two like pictures to keep, and what the other is to it."""

import numpy as np

from .placement import is_mirrored, symmetry_and_box
from .verifying.comparison import Likeness
from .verifying.margins import Margin

_LEAST_SHARE = 0.84
"""A copy may be trimmed to 85% of the area. The rest is for rounding to pixels."""
_LEAST_PIXELS = 0.2
"""A keeper that is more complete or in colour must still have this share of a copy's pixels."""
_MORE_PIXELS = 1.04
_CLEAR_BLUR = 0.25
_CLEAR_SHIFT = 4

MERITS = (
    "complete",
    "in colour",
    "larger",
    "unframed",
    "not brightened",
    "sharper",
    "less compressed",
)
"""Why one picture is better to keep than another, the weightiest first."""


def can_replace(likeness: Likeness) -> bool:
    """Whether nothing that matters is lost if the first picture is kept and the second is not."""
    keeper, copy = likeness.first, likeness.second
    return (
        copy.margin <= Margin.FRAME
        and keeper.margin != Margin.CAPTION
        and (keeper.margin <= Margin.FRAME or keeper.share >= _LEAST_SHARE)
        and (copy.grey or not keeper.grey)
        and keeper.pixels >= _LEAST_PIXELS * copy.pixels
    )


def merits(likeness: Likeness) -> tuple[int, ...]:
    """For each of `MERITS`: 1 if the first picture has it over the second, −1 if the reverse."""
    own, other = _merits(likeness), _merits(likeness.reversed())
    return tuple(int(mine) - int(theirs) for mine, theirs in zip(own, other, strict=True))


def relation(likeness: Likeness) -> str:
    """Say how the second picture was made from the first, as in "mirrored, resized"."""
    if likeness.same_bytes:
        return "identical"
    symmetry, _ = symmetry_and_box(likeness.placement)
    keeper, copy = likeness.first, likeness.second
    edits = {
        "trimmed": keeper.margin in (Margin.BACKGROUND, Margin.SCENE),
        "unframed": keeper.margin == Margin.FRAME,
        "framed": copy.margin != Margin.NONE,
        "mirrored": is_mirrored(symmetry),
        "turned": symmetry and not is_mirrored(symmetry),
        "resized": abs(np.log(keeper.pixels / copy.pixels)) > 0.01,
        "grey": copy.grey and not keeper.grey,
        "brightened": copy.shift - keeper.shift > _CLEAR_SHIFT,
        "darkened": keeper.shift - copy.shift > _CLEAR_SHIFT,
    }
    return ", ".join(edit for edit, made in edits.items() if made) or "re-encoded"


def _merits(likeness: Likeness) -> tuple[bool, ...]:
    own, other = likeness.first, likeness.second
    is_wider = own.margin == Margin.BACKGROUND and own.share >= _LEAST_SHARE
    return (
        own.margin == Margin.SCENE or (is_wider and own.pixels * _MORE_PIXELS > other.pixels),
        other.grey and not own.grey,
        own.pixels > _MORE_PIXELS * other.pixels,
        other.margin == Margin.FRAME or (other.margin == Margin.BACKGROUND and not own.margin),
        other.shift > _CLEAR_SHIFT,
        other.blur > _CLEAR_BLUR,
        own.step < other.step,
    )
