"""Printing. Results go to standard output; progress and warnings go to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def printable(value: object) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: object = "") -> None:
    """Print one line of a result."""
    print(printable(line), flush=True)


def warn(line: object) -> None:
    """Print one line that is not a result."""
    print(printable(line), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    """Print a document on one line."""
    print(json.dumps(document, allow_nan=False), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> None:
    """Print aligned columns that are never cut or wrapped, so that paths can be copied.

    Columns of numbers align right. Floats show `digits` decimals, and None shows as a dash.
    """
    from rich.cells import cell_len

    rows = list(rows)
    lines = [[_cell(value, digits) for value in row] for row in [header, *rows]]
    columns = range(len(header))
    widths = [max(cell_len(line[column]) for line in lines) for column in columns]
    numeric = [any(isinstance(row[column], int | float) for row in rows) for column in columns]
    for number, line in enumerate(lines):
        padding = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(line, padding, numeric, strict=True)
        text = "  ".join(pad + cell if right else cell + pad for cell, pad, right in cells).rstrip()
        print(f"\x1b[1m{text}\x1b[0m" if number == 0 and sys.stdout.isatty() else text)
    sys.stdout.flush()


class WarningPrinter(logging.Handler):
    """Shows the library's log as plain lines."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())
        if record.exc_info:
            sys.excepthook(*record.exc_info)  # pyright: ignore[reportArgumentType]


def _cell(value: object, digits: int) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(value)
