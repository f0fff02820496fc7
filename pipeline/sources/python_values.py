"""Metadata that a program gives as Python values."""

import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import numpy as np

from ...core.entries import FieldKind, Scalar
from ...core.errors import UsageError
from ...core.reading.signed_urls import without_secrets
from ...store.filters import filter_key
from .tables.columns import date_text


def stored_metadata(
    rows: Sequence[Mapping[str, Any] | None],
) -> tuple[list[dict[str, Any]], dict[str, set[FieldKind]]]:
    """Return the rows as they are stored, and the kinds that each key has.

    >>> stored_metadata([{"day": date(2024, 5, 31), "note": None, "sizes": [1, 2]}])
    ([{'day': '2024-05-31T00:00:00Z', 'sizes': [1, 2]}], {'day': {'date'}, 'sizes': {'integer'}})
    """
    stored: list[dict[str, Any]] = []
    kinds: dict[str, set[FieldKind]] = {}
    for row in rows:
        stored.append({})
        for name, value in (row or {}).items():
            several = isinstance(value, list | tuple)
            found = [_stored(name, each) for each in (value if several else [value])]
            if present := [each for each in found if each]:
                key, values = filter_key(_text(str(name))), [each for each, _ in present]
                stored[-1][key] = values if several else values[0]
                kinds.setdefault(key, set()).update(kind for _, kind in present)
    return stored, kinds


def _stored(name: str, value: object) -> tuple[Scalar, FieldKind] | None:
    match value.item() if isinstance(value, np.generic) else value:
        case None:
            return None
        case bool(flag):
            return flag, "boolean"
        case int(number) if abs(number) < 2**63:
            return number, "integer"
        case float(number):
            return (number, "number") if math.isfinite(number) else None
        case str(text):
            return without_secrets(_text(text)), "text"
        case datetime() as moment:
            return date_text(moment), "date"
        case date() as day:
            return date_text(datetime.combine(day, time())), "date"
    raise UsageError(
        f"The metadata {name!r} must be text, a number of 64 bits, a boolean, a date or a list of "
        f"those, not {value!r:.40}."
    )


def _text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
