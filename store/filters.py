"""From `label=bus`, `year=2019..2021` or `{"label": ["bus", "horse"]}` to Qdrant's filters."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ..core.entries import FieldKind
from ..core.errors import UsageError, require_range
from ..core.names import BOOLEANS, known_name
from ..core.uris import canonical_uri
from .base import Filter

Where = str | Iterable[str] | Mapping[str, Any]
"""Conditions that must all hold: texts such as `"size>=3"`, or keys with a value or several."""

FieldKinds = Mapping[str, list[FieldKind]]

_LONGEST = 100_000
_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)
_RANGE = re.compile(r"-?\d[\d.:T-]*\.\.(-?\d[\d.:T-]*)?|\.\.-?\d[\d.:T-]*")
_BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_SCHEMAS = {
    "text": "keyword",
    "integer": "integer",
    "number": "float",
    "boolean": "bool",
    "date": "datetime",
}
_EXAMPLES = {
    "text": "text, which has no order",
    "integer": "numbers",
    "number": "numbers",
    "boolean": "true or false",
    "date": "dates, such as 2024-05-31 or 2024-05-31T12:00",
}


def parse_where(where: Where | None, fields: FieldKinds) -> Filter | None:
    """Build the filter, comparing each key as the kind of value that it holds."""
    if not where:
        return None
    keys = _keys(fields)
    if isinstance(where, Mapping):
        conditions = [(key, "=", _several(value), None) for key, value in where.items()]
    else:
        conditions = list(map(_split, [where] if isinstance(where, str) else where))
    clauses: dict[str, list[Filter]] = {}
    for given, operator, values, whole in conditions:
        key = known_name("filter key", given, keys)
        path, kinds = keys[key]
        if whole and "text" in kinds:
            values.append(whole)  # A label such as "tench, Tinca tinca" needs no quotes.
        if path == "source":
            values = list(map(canonical_uri, values))
        tests = [
            {"key": path, **test}
            for value in values
            for test in _tests(key, kinds, operator, value)
        ]
        clause = "must_not" if operator == "!=" else "must"
        clauses.setdefault(clause, []).append(tests[0] if len(tests) == 1 else {"should": tests})
    return clauses


def payload_schemas(fields: FieldKinds) -> dict[str, str]:
    """Qdrant's type for each payload path that a filter can name."""
    return {
        path: _SCHEMAS["number" if "number" in kinds else kinds[0]]
        for path, kinds in _keys(fields).values()
    }


def _keys(fields: FieldKinds) -> dict[str, tuple[str, list[FieldKind]]]:
    """The payload path and the kinds of each key. A table's own `source` column hides ours."""
    keys: dict[str, tuple[str, list[FieldKind]]] = {
        name: (name, ["text"]) for name in ("label", "source")
    }
    for key, kinds in fields.items():
        path = f"metadata.{key}" if re.fullmatch(r"\w+", key, re.ASCII) else f'metadata."{key}"'
        keys[path if key == "label" else key] = path, kinds
    return keys


def _several(value: Any) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | set | frozenset | range) else [value]
    if not values or None in values:
        raise UsageError(f"A filter needs a value to compare with, not {value!r}.")
    return values


def _split(condition: str) -> tuple[str, str, list[Any], str | None]:
    """The key, the operator, the values, and the values' whole text if there are several."""
    require_range("A filter's length", len(condition), 0, _LONGEST)
    match = _CONDITION.fullmatch(condition.strip())
    if not match or not match[3]:
        raise UsageError(
            f"Cannot read the filter {condition!r}. Write KEY=VALUE, KEY=A,B, KEY=LOW..HIGH, or "
            "compare with !=, <, <=, > or >=."
        )
    key, operator, text = map(str.strip, match.groups())
    if operator in _BOUNDS or not text.isprintable():
        return key, operator, [text], None
    values = [value.strip() for row in csv.reader([text], skipinitialspace=True) for value in row]
    return key, operator, values, text if len(values) > 1 else None


def _tests(key: str, kinds: list[FieldKind], operator: str, value: Any) -> list[Filter]:
    text = value.isoformat() if isinstance(value, date) else str(value)
    tests = []
    for kind in kinds:
        try:
            tests += (
                _text_tests(operator, value) if kind == "text" else [_test(kind, operator, text)]
            )
        except UsageError:
            raise
        except (ValueError, KeyError, OverflowError):
            continue
    if not tests:
        raise UsageError(f"Cannot test {key} {operator} {text!r}: it holds {_EXAMPLES[kinds[0]]}.")
    return tests


def _test(kind: FieldKind, operator: str, text: str) -> Filter:
    bound = _BOUNDS.get(operator)
    if kind == "boolean":
        if bound:
            raise ValueError
        return {"match": {"value": BOOLEANS[text.lower()]}}
    # A range holds floats, which cannot tell large integers apart.
    if kind == "integer" and not bound and re.fullmatch(r"-?\d+", text) and abs(int(text)) < 2**63:
        return {"match": {"value": int(text)}}
    low, dots, high = text.partition("..")
    ends = {bound: text} if bound else {"gte": low, "lte": high if dots else low}
    limit = _date_limit if kind == "date" else _number_limit
    limits = dict(limit(side, end.strip()) for side, end in ends.items() if end.strip())
    if not limits:
        raise ValueError
    if len(limits) == 2 and _descends(kind, low, high or low):
        raise UsageError(f"The range {text} is empty. Write its low end first.")
    return {"range": limits}


def _text_tests(operator: str, value: Any) -> list[Filter]:
    if operator in _BOUNDS or (isinstance(value, str) and _RANGE.fullmatch(value)):
        raise ValueError
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = text.encode(errors="backslashreplace").decode()
    # macOS writes an accent in a folder's name as a character of its own, and keyboards do not.
    forms = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    return [{"match": {"value": form}} for form in sorted(forms)]


def _descends(kind: FieldKind, low: str, high: str) -> bool:
    return low.strip()[:10] > high.strip()[:10] if kind == "date" else float(low) > float(high)


def _number_limit(side: str, text: str) -> tuple[str, float | str]:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return side, number


def _date_limit(side: str, text: str) -> tuple[str, float | str]:
    moment = datetime.fromisoformat(text)
    if len(text) <= len("2024-05-31") and side in ("lte", "gt"):  # A bare date is the whole day.
        side, moment = {"lte": "lt", "gt": "gte"}[side], moment + timedelta(days=1)
    return side, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
