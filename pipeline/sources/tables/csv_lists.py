"""Reading a CSV or TSV list as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO, cast

from ....core.chunks import chunks
from ....core.entries import FieldKind
from ....core.errors import ReadError
from ..rows import PAGE_SIZE
from .columns import PATH_NAMES, ColumnKind, Rows, Table, plain_name
from .path_lists import path_list
from .text_values import KindInference, first_unparsable, parse

_DELIMITERS = ",;\t|"
_DECIMAL_COMMA = str.maketrans(",.", ".,")
_TITLE_ROWS = 30
"""How far down the header may be."""
_FORMULA = re.compile(r"'*(?:[=@]|[-+](?![0-9.]*$))")
"""Matches text that a spreadsheet would run as a formula, after any escaping apostrophes."""


def escaped(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run. Reading a list removes it.

    >>> escaped("=1+1"), escaped("-1"), escaped("'90s")
    ("'=1+1", '-1', "'90s")
    """
    return f"'{text}" if _FORMULA.match(text.lstrip()) else text


def text_list(file: BinaryIO, uri_column: str | None) -> Table:
    """Open a list of paths, with a header or without."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    names = [plain_name(uri_column)] if uri_column else PATH_NAMES
    header = _find_header(text, names)
    if not _names_paths(header[2], names) and (bare := path_list(text, names, _TITLE_ROWS)):
        return bare
    return CsvList(text, *header)


class CsvList:
    """A list, which is read twice: for the kinds of its columns, and then for its rows."""

    row_word = "line"

    def __init__(self, text: io.TextIOBase, delimiter: str, line: int, header: list[str]) -> None:
        self._text, self.close = text, text.close
        self._delimiter, self._header_line, self._header = delimiter, line, header
        self._places = {name: place for place, name in enumerate(header) if name}
        self._count = 0
        self._with_decimal_commas: set[str] = set()
        self.unparsed_values: dict[str, str] = {}
        self.refers_to_files: set[str] = set()
        self.kinds = self._find_kinds()

    def rows(self, wanted: Sequence[tuple[str, ColumnKind]]) -> Iterator[Rows]:
        """Read columns, each as its own kind or as text."""
        for numbers, cells, faults in self._batches():
            columns = [self._typed(name, cells[self._places[name]], kind) for name, kind in wanted]
            yield Rows(numbers, columns, faults)

    def row_count(self) -> int:
        """Count the rows."""
        return self._count

    def _batches(self) -> Iterator[tuple[list[int], list[tuple[str, ...]], dict[int, str]]]:
        width = len(self._header)
        rows = (
            (line, cells)
            for line, cells in _lines(self._text, self._delimiter)
            if line > self._header_line and (cells != self._header or width == 1)
        )
        for batch in chunks(rows, PAGE_SIZE):
            faults = {}
            for line, cells in batch:
                if any(cells[width:]):
                    faults[line] = f"more cells than the header; quote any with {self._delimiter!r}"
                    cells.clear()
                cells[width:] = [""] * (width - len(cells))
            columns = list(zip(*(cells for _, cells in batch), strict=True))
            yield [line for line, _ in batch], columns, faults

    def _find_kinds(self) -> dict[str, ColumnKind]:
        inferences = {name: KindInference() for name in self._places}
        # A spreadsheet separates cells by semicolons where the comma is the decimal mark.
        comma_inferences = {
            name: KindInference() for name in self._places if self._delimiter == ";"
        }
        unparsed: dict[str, str] = {}
        for numbers, cells, _ in self._batches():
            for name, inference in inferences.items():
                column = cells[self._places[name]]
                was_open = not self._count or inference.kind != "text"
                inference.update(column)
                if name in comma_inferences:
                    comma_inferences[name].update(
                        cell.translate(_DECIMAL_COMMA) for cell in set(column)
                    )
                if was_open and inference.kind == "text" and (value := first_unparsable(column)):
                    unparsed[name] = f"{value!r} on line {numbers[column.index(value)]}"
            self._count += len(numbers)
        for name, inference in comma_inferences.items():
            if inferences[name].kind == "text" and inference.kind == "number":
                inferences[name] = inference
                self._with_decimal_commas.add(name)
        self.unparsed_values = {
            name: value for name, value in unparsed.items() if inferences[name].kind == "text"
        }
        return {name: inference.kind for name, inference in inferences.items()}

    def _typed(self, name: str, cells: Sequence[str], kind: ColumnKind) -> list[Any]:
        if kind == "text":
            return [cell or None for cell in cells]
        marks = _DECIMAL_COMMA if name in self._with_decimal_commas else {}
        values = {cell: parse(cell.translate(marks), cast(FieldKind, kind)) for cell in set(cells)}
        return [values[cell] for cell in cells]


def _lines(
    text: io.TextIOBase, delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, each with the number of its first line."""
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            cells = [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except UnicodeDecodeError as error:
        raise ReadError("it is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise ReadError(f"line {line} is not valid CSV ({error}); check its quotes") from error


def _find_header(text: io.TextIOBase, names: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter, line number and cells of the header.

    It is the widest of the first rows that name a column of paths, or the widest of all the first
    rows if none does. Ties go to the earlier row.
    """
    rows = [
        (delimiter, line, cells)
        for delimiter in _DELIMITERS
        for line, cells in islice(_lines(text, delimiter, strict=False), _TITLE_ROWS)
    ]
    if not rows:
        raise ReadError("the list is empty")
    headers = [row for row in rows if _names_paths(row[2], names)]
    # A title such as "Image" is narrower than the header below it.
    best = max(headers or rows, key=lambda row: (sum(map(bool, row[2])), -row[1]))
    named = [cell for cell in best[2] if cell]
    if headers and (twice := [name for name in named if named.count(name) > 1]):
        raise ReadError(f"two of its columns are named {twice[0]!r}")
    return best


def _names_paths(cells: Sequence[str], names: Sequence[str]) -> bool:
    return any(plain_name(cell) in names for cell in cells)
