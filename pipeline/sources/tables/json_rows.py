"""A table of JSON objects: a JSON Lines file, or the annotations in a WebDataset shard."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, cast

from ....core.chunks import chunks
from ....core.errors import ReadError
from ..rows import PAGE_SIZE
from .columns import ColumnKind, Rows, as_text, as_vector, element_kind, list_of
from .text_values import KindInference, first_unparsable, parse

JsonRow = tuple[int, dict[str, Any] | str]
"""A row's number, with its values or else the reason why it cannot be used."""

_KINDS: dict[type, ColumnKind] = {str: "text", int: "integer", float: "number", bool: "boolean"}
_INTEGERS = range(-(2**63), 2**63)


class JsonRows:
    """Goes through the rows twice: for the kinds of the columns, and then for their values."""

    row_word = "line"

    def __init__(
        self, read: Callable[[], Iterable[JsonRow]], close: Callable[[], None] = lambda: None
    ) -> None:
        self._read, self.close = read, close
        self._count = 0
        self.unparsed_values: dict[str, str] = {}
        self.refers_to_files: set[str] = set()
        columns: dict[str, _Column] = defaultdict(_Column)
        for batch in chunks(read(), PAGE_SIZE):
            rows = [row for _, row in batch if isinstance(row, dict)]
            for name in dict.fromkeys(name for row in rows for name in row):
                values = [row.get(name) for row in rows]
                columns[name].update(values)
                if not self._count and (
                    unparsed := first_unparsable([v for v in values if type(v) is str])
                ):
                    self.unparsed_values[name] = repr(unparsed)
            self._count += len(batch)
        self.kinds: dict[str, ColumnKind] = {name: each.kind for name, each in columns.items()}

    def rows(self, wanted: Sequence[tuple[str, ColumnKind]]) -> Iterator[Rows]:
        """Read columns, each as its own kind or as text."""
        for batch in chunks(self._read(), PAGE_SIZE):
            rows = [row if isinstance(row, dict) else {} for _, row in batch]
            columns = [[_typed(row.get(name), kind) for row in rows] for name, kind in wanted]
            faults = {number: row for number, row in batch if isinstance(row, str)}
            yield Rows([number for number, _ in batch], columns, faults)

    def row_count(self) -> int:
        """Count the rows."""
        return self._count


def json_lines(file: BinaryIO) -> JsonRows:
    """Open a file with one JSON object on each line."""
    text = io.TextIOWrapper(file, "utf-8-sig")
    return JsonRows(partial(_objects, text), text.close)


def numbered_lines(text: io.TextIOBase) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, from the start."""
    text.seek(0)
    try:
        yield from ((n, line) for n, line in enumerate(map(str.strip, text), 1) if line)
    except UnicodeDecodeError as error:
        raise ReadError("it is not UTF-8 text; save it as UTF-8") from error


def json_object(text: str | bytes) -> dict[str, Any] | None:
    """Parse an object, or return None for anything else."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _objects(text: io.TextIOBase) -> Iterator[JsonRow]:
    for number, line in numbered_lines(text):
        if (row := json_object(line)) is None:
            # The file may be half written, and the rows that it lacks must not count as removed.
            raise ReadError(f"line {number} is not a JSON object")
        # Hugging Face writes an image that it knows by its path as {"bytes": null, "path": ...}.
        for name, value in row.items():
            if isinstance(value, dict) and value.keys() == {"bytes", "path"} and not value["bytes"]:
                row[name] = value["path"]
        yield number, row


class _Column:
    """Finds the kind that covers all of a column's values."""

    def __init__(self) -> None:
        self._kinds: set[ColumnKind] = set()
        self._has_lists = False
        self._texts = KindInference()

    def update(self, values: list[Any]) -> None:
        if list in set(map(type, values)):
            self._has_lists = True
            values = [each for value in values for each in _listed(value)]
        types = set(map(type, values)) - {type(None)}
        self._kinds.update(_KINDS.get(each, "other") for each in types)
        if int in types and any(type(v) is int and v not in _INTEGERS for v in values):
            self._kinds.add("text")
        if str in types:
            self._texts.update(value for value in values if isinstance(value, str))

    @property
    def kind(self) -> ColumnKind:
        if "other" in self._kinds:
            return "other"
        kind = next(iter(self._kinds)) if len(self._kinds) == 1 else "text"
        if self._kinds == {"integer", "number"}:
            kind = "number"
        # JSON writes dates as strings, so those are parsed. It has numbers of its own, so a string
        # that looks like a number stays text.
        elif self._kinds == {"text"} and self._texts.kind == "date":
            kind = "date"
        return list_of(kind) if self._has_lists else kind


def _typed(value: Any, kind: ColumnKind) -> Any:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if kind == "text":
        # JSON can spell half of a surrogate pair, which is no text.
        text = as_text(value)
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()
    if kind == "date":
        return parse(str(value), kind)
    if kind == "number":
        return float(value)
    if kind == "vector":
        return as_vector([math.nan if each is None else each for each in _listed(value)])
    if (inner := cast(ColumnKind, element_kind(kind))) != kind:
        elements = (_typed(each, inner) for each in _listed(value))
        return [each for each in elements if each is not None] or None
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
