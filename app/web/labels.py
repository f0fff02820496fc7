"""Counting an index's labels while it is being searched."""

import re
import time
from collections import Counter

from ...store.index import Index

_PAGE = 512
_PAUSE = 2
"""How many times as long as a page took to leave the store, and the interpreter, to searches."""
_LONGEST_PAUSE = 0.05


def count_labels(index: Index) -> dict[str, int]:
    """Count the entries under each label, in the order that a person would file them."""
    collection = index.catalog.live.collections[index.descriptors[0]].name
    counts: Counter[str | None] = Counter()
    began = time.monotonic()
    for points in index.store.scan(collection, fields=["label"], page_size=_PAGE):
        counts.update(payload.get("label") for payload in points.payloads)
        time.sleep(min(_PAUSE * (time.monotonic() - began), _LONGEST_PAUSE))
        began = time.monotonic()
    return {label: counts[label] for label in sorted(filter(None, counts), key=_filing_order)}


def _filing_order(label: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), label.casefold())
