"""Hits as pictures: a contact sheet in a file, or a strip in a notebook."""

import os
from collections.abc import Sequence
from pathlib import Path

from .files import write_text
from .hits import Hit, Hits
from .pages import TEMPLATES, render
from .thumbnails import Card, Strip, embed

MOST_ON_A_SHEET = 5000
MOST_IN_A_NOTEBOOK = 100


def write_contact_sheet(results: Sequence[Hits], path: str | os.PathLike[str]) -> Path:
    """Write one self-contained page that shows each query's hits, or each group of duplicates."""
    return write_text(path, _render("sheet.html", results, MOST_ON_A_SHEET))


def notebook_html(hits: Hits) -> str:
    """Return a fragment whose styles touch nothing around it."""
    return _render("notebook.html", [hits], MOST_IN_A_NOTEBOOK)


def _render(template: str, results: Sequence[Hits], most: int) -> str:
    strips, room = [], most
    for hits in results:
        if room > 0:
            strips.append(_strip(hits, room))
            room -= len(hits)
    return render(
        TEMPLATES / template,
        strips=strips,
        thumbnails=embed(strips),
        total=sum(map(len, results)),
        shown=sum(len(strip.cards) for strip in strips),
    )


def _strip(hits: Hits, most: int) -> Strip:
    cards = [_card(rank, hit) for rank, hit in enumerate(hits[:most], 1)]
    image = hits.image
    if isinstance(image, str | int):
        image = next((hit for hit in hits if str(image) in (hit.id, hit.key)), str(image))
    return Strip(hits.query, None if image is None else Card(image, "Query"), cards)


def _card(rank: int, hit: Hit) -> Card:
    detail = f"{hit.distance:.4f} · {hit.label}" if hit.label else f"{hit.distance:.4f}"
    return Card(hit, f"{rank}. {hit.id.rpartition('/')[2]}", detail)
