"""Reading TREC relevance judgments (qrels), and writing runs and qrels for `trec_eval`.

Fields are separated by white space, so white space and `%` within an id are percent-encoded.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ...core.arrays import Array
from ...core.errors import LookalikeError
from ...core.reading.uris import canonical_uri
from ...search.display.files import write_text
from .image_labels import NONE, ImageLabels
from .relevance import Judged, Relevance

log = logging.getLogger("lookalike")

RUN_DEPTH = 1000
"""How many hits a run file holds for each query, as is TREC's custom."""

_LINE = re.compile(r"\s*(\S+)\s+\S+\s+(\S+)\s+([-+]?\d+)\s*")
_AMBIGUOUS = -2


def read_qrels(
    path: str,
    queries: ImageLabels,
    query_roots: Sequence[str],
    gallery: ImageLabels,
    roots: Sequence[str],
) -> tuple[Array, list[Judged]]:
    """Return the rows of the queries that a file judges, in order, and what is relevant to each.

    The file may name an image by its id, its key, its path, or its path relative to a root.
    """
    grades = _read_grades(path)
    rows = _find(grades, queries, query_roots)
    wanted = {name for each in grades.values() for name, grade in each.items() if grade > 0}
    positions = _find(wanted, gallery, roots)
    _report_unknown(path, rows, "queries", "They are not used.")
    _report_unknown(path, positions, "relevant images", "They count as never found.")
    relevant: dict[int, set[str]] = {}
    for query, each in grades.items():
        if rows[query] != NONE:
            relevant.setdefault(rows[query], set()).update(n for n in each if each[n] > 0)
    judged = [
        Judged(
            np.array(sorted({positions[name] for name in names} - {NONE}), int),
            sorted(name for name in names if positions[name] == NONE),
        )
        for _, names in sorted(relevant.items())
    ]
    return np.array(sorted(relevant)), judged


class RunWriter:
    """Writes `qrels.txt` and one `.run` file for each row of an evaluation."""

    def __init__(self, folder: Path, relevance: Relevance) -> None:
        self._folder = folder
        self._queries, self._images = _trec_ids(relevance.queries), _trec_ids(relevance.gallery)
        write_text(folder / "qrels.txt", self._judgments(relevance))

    def write(self, name: str, rankings: Iterable[Array]) -> None:
        """Write one ranking for each query."""
        tag = re.sub(r"[^\w+=.-]+", "_", name)
        # trec_eval sorts by score and breaks ties in its own way. Writing the reversed rank as the
        # score, rather than the distance, keeps our order.
        lines = (
            f"{query} Q0 {self._images[position]} {rank} {len(ranking) - rank + 1} {tag}\n"
            for query, ranking in zip(self._queries, rankings, strict=True)
            for rank, position in enumerate(ranking[ranking != NONE].tolist(), 1)
        )
        write_text(self._folder / f"{tag}.run", lines)

    def _judgments(self, relevance: Relevance) -> Iterable[str]:
        for row, query in enumerate(self._queries):
            names = [self._images[position] for position in relevance.wanted(row).tolist()]
            names += relevance.judged[row].absent if relevance.judged else []
            yield "".join(f"{query} 0 {name} 1\n" for name in names)


def _trec_ids(images: ImageLabels) -> list[str]:
    """Name each image by its percent-encoded id, or by its key if the id is not unique."""
    uses = Counter(images.ids)
    return [
        re.sub(r"[\s%\x00-\x1f]", lambda match: quote(match[0]), name) if uses[name] == 1 else key
        for name, key in zip(images.ids, images.keys_at(slice(None)), strict=True)
    ]


def _read_grades(path: str) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = {}
    try:
        with open(path, encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if match := _LINE.fullmatch(line):
                    grades.setdefault(match[1], {})[match[2]] = int(match[3])
                elif line.strip():
                    raise LookalikeError(
                        f"Line {number:,} of {path} is not `QUERY 0 IMAGE GRADE`, with a whole "
                        "number as the grade and %20 for a space in an id."
                    )
    except OSError as error:
        raise LookalikeError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise LookalikeError(f"Cannot read {path}: it is not UTF-8 text.") from None
    if not grades:
        raise LookalikeError(f"There are no judgments in {path}.")
    return grades


def _find(names: Iterable[str], images: ImageLabels, roots: Sequence[str]) -> dict[str, int]:
    known: dict[str, int] = {}
    for position, name in enumerate(images.ids):
        known[name] = _AMBIGUOUS if name in known else position
    known.update(zip(images.keys_at(slice(None)), range(len(images)), strict=True))

    def find(token: str) -> int:
        for name in dict.fromkeys([unquote(token), token]):
            if name in known:
                found = {known[name]}
            else:
                paths = [f"{root}/{name}" for root in roots]
                found = {known[path] for path in paths if path in known}
                found = found or {known.get(canonical_uri(name), NONE)}
            if len(found) > 1 or _AMBIGUOUS in found:
                raise LookalikeError(f"Several images go by {name!r}. Use a key in the qrels.")
            if found != {NONE}:
                return found.pop()
        return NONE

    return {name: find(name) for name in names}


def _report_unknown(path: str, found: dict[str, int], what: str, consequence: str) -> None:
    unknown = sorted(name for name, position in found.items() if position == NONE)
    if unknown and len(unknown) == len(found):
        raise LookalikeError(
            f"None of the {what} in {path}, such as {unknown[0]!r}, is the id or path of an image "
            "in this evaluation."
        )
    if unknown:
        log.warning(
            f"{len(unknown):,} of the {len(found):,} {what} in {path} are not in this evaluation, "
            f"such as {unknown[0]!r}. {consequence}"
        )
