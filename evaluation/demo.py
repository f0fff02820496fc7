"""What `lookalike demo` shows: look-alikes, a match and duplicates, in words and pictures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.entries import Entry
from ..core.errors import LookalikeError
from ..search import Searcher
from ..search.display.files import write_text
from ..search.display.pages import render
from ..search.display.thumbnails import Card, Outlines, Strip, embed
from .demo_images import write_edited_copy
from .reports.tables import TEMPLATES

_ROWS = 3
_CARDS = 5
_CANDIDATES = 1000


@dataclass(frozen=True)
class Finding:
    """The result of one step: a sentence for the terminal, and pictures for the page."""

    answer: str
    strips: Sequence[Strip] = ()


class Tour:
    """Asks an index the demo's questions.

    Args:
        searcher: The index.
        source: The URI of the folder that was indexed. Images are named relative to it.
        folder: Where to write the edited picture that is matched.
    """

    def __init__(self, searcher: Searcher, source: str, folder: Path) -> None:
        self._searcher, self._source, self._folder = searcher, source, folder
        entries, _ = searcher.snapshot().page(None, _CANDIDATES)
        if not entries:
            raise LookalikeError("There are no images to search.")
        # Keys depend on where the folder is, so sort by id to show the same samples anywhere.
        entries = sorted(entries, key=lambda entry: entry.id)
        first_of_label: dict[str, Entry] = {}
        for entry in entries:
            first_of_label.setdefault(entry.label or entry.key, entry)
        self._examples = list(first_of_label.values() if len(first_of_label) > 1 else entries)

    def look_alikes(self) -> Finding:
        """Search with a few images of different labels."""
        queries = self._examples[::_ROWS][:_ROWS]
        results = self._searcher.search_many(queries, k=_CARDS + 1)
        rows = [
            [hit for hit in hits if hit.key != query.key][:_CARDS]
            for query, hits in zip(queries, results, strict=True)
        ]
        if not rows[0]:
            return Finding("There is only one image, so it has no look-alikes.")
        strips = [
            Strip(
                "",
                self._card(query, "This picture"),
                [self._card(hit, f"Look-alike {rank}") for rank, hit in enumerate(hits, 1)],
            )
            for query, hits in zip(queries, rows, strict=True)
        ]
        return Finding(
            f"{self._name(queries[0])} looks most like {self._name(rows[0][0])}.", strips
        )

    def match(self) -> Finding:
        """Disguise an indexed image, and find it again."""
        # A plain sky or wall cannot be recognised, so take the most detailed of a few images.
        itself = self._searcher.match_many(self._examples[: 2 * _ROWS], k=1)
        hits = [hit for matches in itself for hit in matches]
        original = max(hits, key=lambda hit: hit.inliers, default=self._examples[0])
        edited = write_edited_copy(original.uri, self._folder / "edited.jpg")
        matches = self._searcher.match(edited, k=1)
        edit = f"{self._name(original)} was made grey, mirrored, rotated and pasted into a page."
        query = Card(edited, "The page", edited.name)
        if not matches:
            return Finding(f"{edit} No match. {matches.reason}", [Strip("", query, [], "")])
        [hit] = matches
        query = replace(query, outlines=Outlines((0, 0, *matches.size), [hit.in_query]))
        outlines = Outlines((0, 0, *hit.size), [hit.in_image])
        found = replace(self._card(hit, "The original"), outlines=outlines)
        return Finding(
            f"{edit} It was traced back to {self._name(hit)}.", [Strip("", query, [found])]
        )

    def duplicates(self) -> Finding:
        """Show the largest groups of copies."""
        groups = self._searcher.duplicates()
        if not groups:
            return Finding("None of these images is a copy of another.")
        strips = [
            Strip(
                "",
                self._card(keep, "Keep"),
                [self._card(copy, f"Copy: {copy.relation}") for copy in copies[:_CARDS]],
            )
            for keep, *copies in groups[:_ROWS]
        ]
        keep, first_copy, *others = map(self._name, groups[0])
        if others:
            last = others[0] if len(others) == 1 else f"{len(others):,} others"
            answer = f"{first_copy} and {last} are copies of {keep}."
        else:
            answer = f"{first_copy} is a copy of {keep}."
        more = f" There are {len(groups):,} such groups." if len(groups) > 1 else ""
        return Finding(answer + more, strips)

    def _name(self, entry: Entry) -> str:
        return entry.id.removeprefix(f"{self._source}/")

    def _card(self, entry: Entry, title: str) -> Card:
        return Card(entry, title, self._name(entry))


@dataclass(frozen=True)
class Step:
    """One of the questions that an index answers."""

    title: str
    question: str
    explanation: str
    command: str
    run: Callable[[Tour], Finding]


STEPS = (
    Step(
        "Look-alikes",
        "what looks like this picture?",
        "A look-alike is another picture with similar colours and textures. The nearest is first.",
        "lookalike search IMAGE",
        Tour.look_alikes,
    ),
    Step(
        "A match",
        "where is this very picture from?",
        "A match is the same picture, even after heavy editing. The shared part is outlined.",
        "lookalike match IMAGE",
        Tour.match,
    ),
    Step(
        "Duplicates",
        "which pictures are here more than once?",
        "A duplicate is a copy, even at another size or quality. No file is ever deleted.",
        "lookalike duplicates",
        Tour.duplicates,
    ),
)


def write_demo_page(path: Path, findings: Mapping[Step, Finding], report: Path | None) -> Path:
    """Write a self-contained page of the findings, with a link to a report in a folder below it."""
    page = render(
        TEMPLATES / "demo.html",
        findings=findings,
        thumbnails=embed([strip for finding in findings.values() for strip in finding.strips]),
        report=report and report.relative_to(path.parent).as_posix(),
    )
    return write_text(path, page)
