"""A report: one self-contained page, with its tables and charts as files beside it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...search.display.files import write_text
from ...search.display.pages import render
from ...search.display.thumbnails import Card, Strip
from .figures import Chart
from .tables import TEMPLATES, Table

PAGE = "report.html"


@dataclass(frozen=True)
class Facts:
    """Short statements, by topic."""

    items: Mapping[str, str]


@dataclass(frozen=True)
class Strips:
    """Rows of thumbnails."""

    title: str
    strips: Sequence[Strip]
    thumbnails: Mapping[Card, str | None]
    """Data URLs, made in advance because a study deletes its pictures before its report is written.
    """


Part = Table | Chart | Facts | Strips


@dataclass(frozen=True)
class Section:
    """A heading with its parts. Parts that are narrow enough are laid out side by side."""

    title: str
    parts: Sequence[Part]
    text: str = ""


def write_page(
    folder: str | os.PathLike[str], title: str, lead: str, sections: Sequence[Section]
) -> Path:
    """Write `folder/report.html` and return it. `lead` is the sentence under the title."""
    folder = Path(folder)
    written = [(each, [_write(part, folder) for part in each.parts]) for each in sections]
    page = render(TEMPLATES / "report.html", title=title, lead=lead, sections=written)
    return write_text(folder / PAGE, page)


def _write(part: Part, folder: Path) -> dict[str, Any]:
    match part:
        case Table():
            return {"table": part, "files": part.write(folder)}
        case Chart():
            element, files = part.write(folder)
            return {"chart": part, "element": element, "files": files}
        case Strips():
            return {"strips": part}
        case Facts():
            return {"facts": part.items}
