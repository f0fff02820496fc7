"""The search for duplicates that the server runs, and the export of a person's choices."""

import csv
import io
import os
from collections.abc import Collection
from typing import NamedTuple

from ...core.errors import UsageError
from ...core.reading.uris import container_of, local_path
from ...search import Duplicate, Hits
from ...store.index import Index
from .background import Background, Watch

_COLUMNS = ("group", "choice", "relation", "id", "uri", "label", "width", "height", "bytes")


class Found(NamedTuple):
    """What one search gave."""

    groups: list[Hits[Duplicate]]
    warnings: list[str]


class DuplicateSearch:
    """Runs when first asked for and after each change of the index, unless it was cancelled."""

    def __init__(self) -> None:
        self._background = Background[Found]()
        self.watch = Watch()
        """That of the search under way, or else of the last."""
        self.cancelled = False
        self._searched: str | None = None

    def latest(self, index: Index) -> tuple[Found, bool]:
        """Return the last result, and whether it is out of date."""
        revision = index.catalog.revision
        if self.cancelled:
            found, is_stale = self._background.last, revision != self._searched
        else:
            found, is_stale = self._background.latest(revision, lambda: self._search(index))
        return found or Found([], []), is_stale

    def groups(self) -> list[Hits[Duplicate]]:
        """Return the groups that were last found."""
        if not (found := self._background.last):
            raise UsageError("The duplicates have not been found yet.")
        return found.groups

    def cancel(self) -> None:
        """Stop the search under way, and start no other until `restart`."""
        self.cancelled = self.watch.cancelled = True

    def restart(self) -> None:
        """Search again when next asked."""
        self.cancelled, self._searched = False, None
        self._background.expire()

    def _search(self, index: Index) -> Found:
        from ...search.duplicates import Request, find_duplicates

        self.watch = watch = Watch()
        watch.cancelled, warnings = self.cancelled, []
        groups = find_duplicates(index, Request(warn=warnings.append), watch)
        self._searched = index.catalog.revision
        return Found(groups, warnings)


def choices_table(
    groups: list[Hits[Duplicate]], keep: Collection[str], delete: Collection[str]
) -> str:
    """Return a CSV table that keeps each group's first unless in `delete`, and those in `keep`."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(_COLUMNS)
    for number, group in enumerate(groups, 1):
        kept = [hit.key not in delete and (hit is group[0] or hit.key in keep) for hit in group]
        if not any(_exists(hit) for hit, is_kept in zip(group, kept, strict=True) if is_kept):
            raise UsageError(
                f"Nothing would be left of group {number}, whose first is {group[0].id}. Keep one "
                "of its images or, if files have gone, look again."
            )
        for hit, is_kept in zip(group, kept, strict=True):
            texts = map(_as_text, (hit.relation, hit.id, hit.uri, hit.label))
            width, height = hit.size or ("", "")
            choice = "keep" if is_kept else "delete"
            table.writerow([number, choice, *texts, width, height, hit.bytes])
    return text.getvalue()


def _exists(hit: Duplicate) -> bool:
    path = local_path(container_of(hit.uri) or hit.uri)
    return path is None or os.path.exists(path)


def _as_text(cell: str | None) -> str:
    """An apostrophe keeps a spreadsheet from running a cell that begins like a formula."""
    return f"'{cell}" if cell and cell[0] in "=+-@\t\r" else cell or ""
