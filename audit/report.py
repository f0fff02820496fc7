"""An audit as one self-contained page."""

import os
from pathlib import Path

from ..core.entries import Entry
from ..search.display.files import write_text
from ..search.display.pages import render
from ..search.display.thumbnails import Card, Strip, embed
from .clusters import draw_map
from .findings import ISSUES, Findings

TEMPLATES = Path(__file__).with_name("templates")
PAGE = "report.html"

_MOST_OF_AN_ISSUE = 60
_MOST_LABELS = 100


def write_report(findings: Findings, folder: str | os.PathLike[str]) -> Path:
    """Write `folder/report.html`: the findings as thumbnails, the balance of labels, and a map.

    Only the files of the images that it shows are read.

    Example:
        `write_report(audit(searcher), "audit")`
    """
    shown = {issue: findings.of(issue)[:_MOST_OF_AN_ISSUE] for issue in ISSUES}
    layout = draw_map(findings.dataset, findings.points)
    images: list[Entry | None] = [cell.image for cell in layout.cells]
    images += (each for cluster in layout.clusters for each in cluster.examples)
    images += (image for some in shown.values() for each in some for image in (each, each.original))
    cards = {image.key: Card(image, image.id) for image in images if image}
    urls = embed([Strip("", None, list(cards.values()))])
    page = render(
        TEMPLATES / PAGE,
        name=findings.dataset.index.catalog.name,
        findings=findings,
        meanings=ISSUES,
        shown=shown,
        balance=findings.balance(),
        most_labels=_MOST_LABELS,
        map=layout,
        thumbnails={key: urls[card] for key, card in cards.items()},
    )
    return write_text(Path(folder, PAGE), page)
