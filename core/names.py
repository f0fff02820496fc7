"""Matching and ordering what users type."""

import re
from collections.abc import Collection

from .errors import unknown

BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def known_name(kind: str, given: str, known: Collection[str]) -> str:
    """Return the spelling in `known` of a name, which may be given in another case."""
    if given in known:
        return given
    matches = [name for name in known if name.casefold() == str(given).casefold()]
    if len(matches) != 1:
        raise unknown(kind, given, sorted(known))
    return matches[0]


def natural_order(label: str) -> tuple[str, str]:
    """A sort key that ignores case and compares runs of digits as numbers.

    >>> sorted(["B10", "b9", "a"], key=natural_order)
    ['a', 'b9', 'B10']
    """
    return re.sub(r"\d+", lambda number: number[0].zfill(20), label.casefold()), label
