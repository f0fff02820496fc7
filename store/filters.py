"""From `label=bus`, `year=2019..2021` or `{"label": ["bus", "horse"]}` to Qdrant's filters."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from ..core.entries import FieldKind
from ..core.errors import UsageError, require_range, unknown
from ..core.names import BOOLEANS, known_name
from ..core.reading.uris import canonical_uri
from .base import Filter

Where = str | Iterable[str] | Mapping[str, Any]
"""Conditions that must all hold: texts such as `"size>=3"`, or keys with a value or several."""

FieldKinds = Mapping[str, list[FieldKind]]

PICTURE_FIELDS: FieldKinds = {
    "width": ["integer"],
    "height": ["integer"],
    "bytes": ["integer"],
    "format": ["text"],
    "taken": ["date"],
}
"""What every image's own file says. A metadata column of the same name takes the key."""

_FORMATS = {
    "JPEG": ("jpg",),
    "PNG": (),
    "WebP": (),
    "TIFF": ("tif",),
    "GIF": (),
    "BMP": (),
    "PNM": ("pbm", "pgm", "ppm"),
    "AVIF": (),
    "HEIC": ("heif",),
    "JPEG2000": ("jp2", "j2k"),
    "JPEGXL": ("jxl",),
    "RAW": (),
}
"""The values of `format`, each with the other names by which a filter may ask for it."""

_OWN_KEYS = ("label", "source")
_LONGEST = 100_000
_LEAST, _GREATEST = -(2**63), 2**63 - 1
"""The range of Qdrant's integers."""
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


def parse_where(
    where: Where | None,
    fields: FieldKinds,
    sources: Mapping[str, str] | None = None,
    unmeasured: str | None = None,
) -> Filter | None:
    """Build the filter, comparing each key as the kind of value that it holds.

    `sources` gives the value that points carry under `source` for each canonical URI. Without it,
    they carry the URI itself. `unmeasured` says why points lack the `PICTURE_FIELDS`, if any do.
    """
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
        if unmeasured and path.startswith("picture."):
            raise UsageError(f"Cannot filter by {key}. {unmeasured}")
        if path == "picture.format":
            values = list(map(_format, values))
        elif whole and "text" in kinds:
            values.append(whole)  # A label such as "tench, Tinca tinca" needs no quotes.
        if path == "source":
            values = list(map(canonical_uri, values))
        tests = [test for value in values for test in _tests(key, kinds, operator, value)]
        if path == "source" and sources is not None:
            uris = (test["match"]["value"] for test in tests)
            tests = [{"match": {"value": sources[uri]}} for uri in uris if uri in sources]
        # Qdrant takes an empty `should` to hold for every point, and an empty `has_id` for none.
        tests = [{"key": path, **test} for test in tests] or [{"has_id": []}]
        clause = "must_not" if operator == "!=" else "must"
        clauses.setdefault(clause, []).append(tests[0] if len(tests) == 1 else {"should": tests})
    return clauses


def filter_keys(fields: FieldKinds, measured: bool) -> list[str]:
    """The keys that a filter can name."""
    pictures = list(_picture_keys(fields).values()) if measured else []
    return [*_OWN_KEYS, *sorted(fields), *pictures]


def filter_key(column: str) -> str:
    """Spell a column's name without the two characters that Qdrant's syntax for keys lacks."""
    return column.replace('"', "'").replace("\\", "/")


def payload_schemas(fields: FieldKinds) -> Mapping[str, str | None]:
    """The type of Qdrant index for each payload path that a filter can name.

    A path has one index at most. It is None if no type covers all of the path's kinds.

    >>> schemas = payload_schemas({"price": ["integer", "number"], "code": ["integer", "text"]})
    >>> schemas["metadata.price"], schemas["metadata.code"]
    ('float', None)
    """
    schemas: dict[str, str | None] = dict.fromkeys(_OWN_KEYS, "keyword")
    for path, kinds in _keys(fields).values():
        first, *others = _compared_as(kinds)
        schemas[path] = None if others else _SCHEMAS[first]
    return schemas


def _compared_as(kinds: list[FieldKind]) -> list[FieldKind]:
    """Integers in a column that also has fractions are numbers like the rest."""
    return [kind for kind in kinds if kind != "integer" or "number" not in kinds]


def _keys(fields: FieldKinds) -> dict[str, tuple[str, list[FieldKind]]]:
    """The payload path and the kinds of each key. A table's own `source` column hides ours."""
    keys: dict[str, tuple[str, list[FieldKind]]] = {name: (name, ["text"]) for name in _OWN_KEYS}
    for key, kinds in fields.items():
        path = f"metadata.{key}" if re.fullmatch(r"\w+", key, re.ASCII) else f'metadata."{key}"'
        keys[path if key == "label" else key] = path, kinds
    for name, key in _picture_keys(fields).items():
        keys.setdefault(key, (f"picture.{name}", PICTURE_FIELDS[name]))
    return keys


def _picture_keys(fields: FieldKinds) -> dict[str, str]:
    """The key of each of `PICTURE_FIELDS`: `picture.width` where a column has taken `width`."""
    taken = {key.casefold() for key in fields}
    return {name: f"picture.{name}" if name in taken else name for name in PICTURE_FIELDS}


def _format(given: Any) -> str:
    spelt = re.sub(r"[ .]", "", str(given)).casefold()
    for name, others in _FORMATS.items():
        if spelt in (name.casefold(), *others):
            return name
    raise unknown("format", str(given), _FORMATS)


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
    tests: dict[FieldKind, list[Filter]] = {}
    for kind in _compared_as(kinds):
        try:
            if kind == "text":
                tests[kind] = _text_tests(operator, value)
            elif kind == "boolean":
                tests[kind] = _boolean_tests(operator, text)
            elif kind == "date":
                tests[kind] = _date_tests(_bounds(operator, text), text)
            else:
                bounds = _number_bounds(operator, text)
                tests[kind] = (_integer_tests if kind == "integer" else _float_tests)(bounds)
        except UsageError:
            raise
        except (ValueError, KeyError, ArithmeticError):
            continue
    if not tests:
        raise UsageError(f"Cannot test {key} {operator} {text!r}: it holds {_EXAMPLES[kinds[0]]}.")
    return [test for of_kind in tests.values() for test in of_kind]


def _text_tests(operator: str, value: Any) -> list[Filter]:
    if operator in _BOUNDS or (isinstance(value, str) and _RANGE.fullmatch(value)):
        raise ValueError
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = text.encode(errors="backslashreplace").decode()
    # macOS writes an accent in a folder's name as a character of its own, and keyboards do not.
    forms = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    return [{"match": {"value": form}} for form in sorted(forms)]


def _boolean_tests(operator: str, text: str) -> list[Filter]:
    if operator in _BOUNDS:
        raise ValueError
    return [{"match": {"value": BOOLEANS[text.lower()]}}]


def _bounds(operator: str, text: str) -> dict[str, str]:
    """The ends of a comparison, a range or a single value, under Qdrant's names for them."""
    low, dots, high = text.partition("..")
    side = _BOUNDS.get(operator)
    ends = {side: text} if side else {"gte": low, "lte": high if dots else low}
    if not (bounds := {side: end.strip() for side, end in ends.items() if end.strip()}):
        raise ValueError
    return bounds


def _number_bounds(operator: str, text: str) -> dict[str, Decimal]:
    bounds = {side: Decimal(end) for side, end in _bounds(operator, text).items()}
    if not all(map(math.isfinite, bounds.values())):
        raise ValueError
    if len(bounds) == 2 and bounds["gte"] > bounds["lte"]:
        raise _empty_range(text)
    return bounds


def _float_tests(bounds: dict[str, Decimal]) -> list[Filter]:
    return [{"range": {side: float(end) for side, end in bounds.items()}}]


def _integer_tests(bounds: dict[str, Decimal]) -> list[Filter]:
    """Test for the integers within the bounds, without letting Qdrant round anything.

    Before 1.18.1 a server cuts the fraction off a bound, so `>=2.5` is sent as `>=3`.
    """
    low, high = _LEAST, _GREATEST
    for side, end in bounds.items():
        if side in ("gt", "gte"):
            low = max(low, math.floor(end) + 1 if side == "gt" else math.ceil(end))
        else:
            high = min(high, math.ceil(end) - 1 if side == "lt" else math.floor(end))
    if low >= high:
        return [{"match": {"value": low}}] if low == high else []

    # Qdrant reads a range's ends as floats, which cannot tell large integers apart. So a large end
    # moves inwards by more than that error, and the integers around it are listed one by one.
    limits: dict[str, float] = {}
    listed: set[int] = set()
    if low > _LEAST:
        limits["gte"] = float(low + _margin(low))
        listed.update(range(low, min(low + 2 * _margin(low), high + 1)))
    if high < _GREATEST:
        limits["lte"] = float(high - _margin(high))
        listed.update(range(high, max(high - 2 * _margin(high), low - 1), -1))
    tests: list[Filter] = [{"match": {"any": sorted(listed)}}] if listed else []
    if max(low, limits.get("gte", low)) <= min(high, limits.get("lte", high)):
        tests.append({"range": limits or {"gte": float(low)}})
    return tests


def _margin(bound: int) -> int:
    """More than a server can be off in reading this bound. Its JSON parser rounds twice."""
    return 0 if abs(bound) < 10**14 else math.ceil(4 * math.ulp(bound)) + 1


def _date_tests(bounds: dict[str, str], text: str) -> list[Filter]:
    limits = dict(_date_limit(side, end) for side, end in bounds.items())
    if len(bounds) == 2 and bounds["gte"][:10] > bounds["lte"][:10]:
        raise _empty_range(text)
    return [{"range": limits}]


def _date_limit(side: str, text: str) -> tuple[str, str]:
    moment = datetime.fromisoformat(text)
    if len(text) <= len("2024-05-31") and side in ("lte", "gt"):  # A bare date is the whole day.
        side, moment = {"lte": "lt", "gt": "gte"}[side], moment + timedelta(days=1)
    return side, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


def _empty_range(text: str) -> UsageError:
    return UsageError(f"The range {text} is empty. Write its low end first.")
