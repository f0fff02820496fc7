"""Finding the kind of a column that is written as text: in a CSV list, or in folder names."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from ....core.entries import FieldKind, Scalar
from .columns import date_text

_PATTERNS: dict[FieldKind, re.Pattern[str]] = {
    # Leading zeros, a plus sign or too many digits mark a code, which must stay as typed.
    "integer": re.compile(r"0|-?[1-9][0-9]{0,17}"),
    "number": re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?"),
    "boolean": re.compile(r"true|false", re.IGNORECASE),
    "date": re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?"),
}
# As R, pandas, databases and spreadsheets write a missing number. In text they stay as typed.
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_LOOKS_NUMERIC = re.compile(r"[-−($€£]*\d[\d.,/:\s-]*[)%$€£]?|\d\d?[ -][A-Z][a-z]{2,8}[ -]\d{2,4}")


class KindInference:
    """Infers a column's kind: the narrowest as which every value so far parses, or else text."""

    def __init__(self) -> None:
        self._possible: list[FieldKind] | None = None

    def update(self, values: Iterable[str | None]) -> None:
        """Take more of the column's values into account."""
        if present := {value for value in set(values) if value and value not in _MISSING}:
            kinds = _PATTERNS if self._possible is None else self._possible
            self._possible = [
                kind for kind in kinds if all(_parses_as(kind, text) for text in present)
            ]

    @property
    def kind(self) -> FieldKind:
        """The narrowest kind that fits."""
        return self._possible[0] if self._possible else "text"


def parse(text: str, kind: FieldKind) -> Scalar | None:
    """Read a value of a known kind, or None for a missing one."""
    if kind != "text" and text in _MISSING:
        return None
    match kind:
        case "integer":
            return int(text)
        case "number":
            return float(text)
        case "boolean":
            return text.lower() == "true"
        case "date":
            return date_text(datetime.fromisoformat(text))
    return text


def first_unparsable(values: Sequence[str]) -> str | None:
    """If most values look like numbers or dates, return the first that cannot be read as one.

    >>> first_unparsable(["2024-05-31", "01/02/2024"]), first_unparsable(["007", "12"])
    ('01/02/2024', None)
    """
    present = [text for text in values if text not in _MISSING]
    if 2 * sum(bool(_LOOKS_NUMERIC.fullmatch(text)) for text in present) <= len(present):
        return None
    not_digits = (text for text in present if not (text.isascii() and text.isdigit()))
    return next(
        (text for text in not_digits if not any(_parses_as(kind, text) for kind in _PATTERNS)), None
    )


def _parses_as(kind: FieldKind, text: str) -> bool:
    try:
        return bool(_PATTERNS[kind].fullmatch(text)) and parse(text, kind) not in (
            math.inf,
            -math.inf,
        )
    except (ValueError, OverflowError):
        return False
