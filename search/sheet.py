"""Hits as pictures: a contact sheet in a file, or a strip in a notebook."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..core.entries import Entry
from .files import write_text
from .hits import Duplicate, Hit, Hits, Match, Matches
from .pages import TEMPLATES, render
from .thumbnails import Card, Outlines, Strip, embed
from .vectors import Vector

MOST_ON_A_SHEET = 5000
MOST_IN_A_NOTEBOOK = 100
_OUTLINED_IN_QUERY = 3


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
        matches=any(isinstance(hits, Matches) for hits in results),
        duplicates=any(isinstance(hit, Duplicate) for hits in results for hit in hits[:1]),
        thumbnails=embed(strips),
        total=sum(map(len, results)),
        shown=sum(len(strip.cards) for strip in strips),
    )


def _strip(hits: Hits, most: int) -> Strip:
    cards = [_card(rank, hit) for rank, hit in enumerate(hits[:most], 1)]
    image = None if isinstance(hits.image, Vector) else hits.image
    if isinstance(image, str | int):
        image = next((hit for hit in hits if str(image) in (hit.id, hit.key)), str(image))
    if isinstance(hits, Matches) and image is not None:
        frame = (image.region if isinstance(image, Entry) else None) or (0, 0, *hits.size)
        outlines = Outlines(frame, [hit.in_query for hit in hits[:_OUTLINED_IN_QUERY]])
        query = Card(image, "Query", outlines=outlines)
        return Strip(hits.query, query, cards, f"No match. {hits.reason}")
    return Strip(hits.query, None if image is None else Card(image, "Query"), cards)


def _card(rank: int, hit: Hit) -> Card:
    details, outlines = [f"{hit.distance:.4f}"], None
    if isinstance(hit, Duplicate):
        details = [hit.relation or f"Keep: {hit.reason}", hit.facts]
    if isinstance(hit, Match):
        details = [f"{hit.inliers} inliers", "mirrored" if hit.mirrored else None]
        outlines = Outlines(hit.region or (0, 0, *hit.size), [hit.in_image])
    detail = " · ".join(filter(None, [*details, hit.label]))
    return Card(hit, f"{rank}. {hit.id.rpartition('/')[2]}", detail, outlines=outlines)
