"""Reading a list with no header: on each line a path, and perhaps a label after it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from ....core.errors import ReadError
from ..found import IMAGE_SUFFIXES
from .columns import plain_name
from .json_rows import JsonRow, JsonRows, numbered_lines

# A path may hold spaces, so it ends at its extension.
_ENTRY = re.compile(
    rf"(\"?)(?P<path>.+\.(?:{'|'.join(IMAGE_SUFFIXES)}))\1(?:(?P<mark> *[,;|\t]|\s)(?P<rest>.*))?",
    re.IGNORECASE,
)
_NUMBERS = re.compile(r"-?[\d.]+(\s+-?[\d.]+)+")
_NEEDS_HEADER = "write the list as CSV, with a header that names its columns"


def path_list(text: io.TextIOBase, path_names: Sequence[str], title_rows: int) -> JsonRows | None:
    """Open a list, if one of its first lines is a path.

    `path_names` are what a header may call the paths, as `plain_name` writes them.
    """
    start = list(islice(numbered_lines(text), title_rows))
    first = next((at for at, (_, line) in enumerate(start) if _is_entry(line)), None)
    if first is None:
        return None
    above = re.split(r"[\s,;|]+", start[first - 1][1].strip("# ")) if first else []
    if above and not start[first - 1][1].startswith(("#", "sep=")) and not above[0].isdecimal():
        if plain_name(above[0]) in path_names and len(above) == 2:
            return JsonRows(partial(_rows, text, start[first][0], *above), text.close)
        # It is a header whose column of paths has a name that we do not know.
        return None
    return JsonRows(partial(_rows, text, start[first][0], path_names[0], "label"), text.close)


def _is_entry(line: str) -> bool:
    return not line.startswith("# ") and bool(_ENTRY.fullmatch(line))


def _rows(
    text: io.TextIOBase, first: int, path_column: str, label_column: str
) -> Iterator[JsonRow]:
    labelled = False
    for number, line in numbered_lines(text):
        if number < first or line.startswith("# ") or not line.strip(",;|\t "):
            continue
        if entry := _ENTRY.fullmatch(line):
            path, label = entry["path"], _label(number, entry["mark"] or "", entry["rest"] or "")
        elif labelled and len(words := line.rsplit(maxsplit=1)) == 2:
            path, label = words
        else:
            path, label = line, None
        labelled |= label is not None
        yield number, {path_column: path} | ({} if label is None else {label_column: label})


def _label(number: int, mark: str, rest: str) -> str | list[int] | None:
    if delimiter := mark.strip(" "):
        cells = next(csv.reader([rest], delimiter=delimiter[0], skipinitialspace=True), [])
        if any(map(str.strip, cells[1:])):
            raise ReadError(f"line {number} has more than a path and a label; {_NEEDS_HEADER}")
        rest = cells[0] if cells else ""
    if not _NUMBERS.fullmatch(rest := rest.strip()):
        return rest or None
    if len(values := rest.split()) > 2 and set(values) <= {"0", "1"}:
        return list(map(int, values))
    raise ReadError(f"line {number} has several numbers after its path; {_NEEDS_HEADER}")
