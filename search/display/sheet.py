"""Hits as pictures: a contact sheet in a file, or a strip in a notebook."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from .files import write_text
from .pages import TEMPLATES, render
from .thumbnails import Strip, embed

MOST_ON_A_SHEET = 5000
MOST_IN_A_NOTEBOOK = 100


class Shown(Protocol):
    """A query's `Hits`, or a group of duplicates."""

    def __len__(self) -> int: ...

    def as_strip(self, most: int) -> Strip:
        """Return the query and up to `most` hits as cards."""
        ...


def write_contact_sheet(results: Sequence[Shown], path: str | os.PathLike[str]) -> Path:
    """Write one self-contained page that shows each query's hits, or each group of duplicates."""
    strips, room = [], MOST_ON_A_SHEET
    for hits in results:
        if room > 0:
            strips.append(hits.as_strip(room))
            room -= len(hits)
    return write_text(path, _render("sheet.html", strips, sum(map(len, results))))


def notebook_html(strips: Sequence[Strip], total: int) -> str:
    """Return a fragment that shows some of `total` images. Its styles touch nothing around it."""
    return _render("notebook.html", strips, total)


def _render(template: str, strips: Sequence[Strip], total: int) -> str:
    return render(
        TEMPLATES / template,
        strips=strips,
        matches=any(strip.kind == "matches" for strip in strips),
        duplicates=any(strip.kind == "duplicates" for strip in strips),
        thumbnails=embed(strips),
        total=total,
        shown=sum(len(strip.cards) for strip in strips),
    )
