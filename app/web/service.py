"""What the server holds between requests."""

import threading
import time
from asyncio import Semaphore

from fastapi import HTTPException

from ...core.entries import Entry
from ...core.names import natural_order
from ...core.threads import core_count
from ...search import Searcher
from ...store import StoreAddress
from ...store.index import Index
from .background import Background
from .duplicates import DuplicateSearch
from .thumbnails import Thumbnails

_COUNT_LIFE = 100
"""How many times as long as it took a count is kept. Qdrant visits every point to make one."""


class Service:
    """One index, which need not exist yet, and what has been worked out from it."""

    def __init__(self, store: StoreAddress, name: str) -> None:
        self._store, self._name = store, name
        self._lock = threading.Lock()
        self._searcher: Searcher | None = None
        self._counting = threading.Lock()
        self._count, self._counted_revision, self._count_expires = 0, "", 0.0
        self.thumbnails = Thumbnails()
        self.labels = Background[dict[str, int]]()
        self.duplicates = DuplicateSearch()
        # Separate queues bound the memory of decoding, and keep slow files from delaying searches.
        self.searching = Semaphore(min(max(core_count(), 4), 16))
        self.reading = Semaphore(8)

    def searcher(self) -> Searcher:
        """Open the index on first use. Until there is one, this raises `NoIndexError`."""
        with self._lock:
            self._searcher = self._searcher or Searcher(self._store, self._name)
            return self._searcher

    def index(self) -> Index:
        """Return the index as it is now."""
        return self.searcher().snapshot()

    def count(self, index: Index) -> int:
        """Count the images. A run adds them within one revision, so the count also expires."""
        with self._counting:
            began = time.monotonic()
            if index.catalog.revision != self._counted_revision or began > self._count_expires:
                self._count, self._counted_revision = index.count(), index.catalog.revision
                self._count_expires = began + _COUNT_LIFE * (time.monotonic() - began)
            return self._count

    def close(self) -> None:
        """Stop the search for duplicates, and release the store."""
        self.duplicates.cancel()
        if self._searcher:
            self._searcher.close()


def filed_labels(index: Index) -> dict[str, int]:
    """Count the images under each label, in natural order."""
    counts = index.label_counts()
    return {label: counts[label] for label in sorted(filter(None, counts), key=natural_order)}


def indexed(index: Index, reference: str) -> Entry:
    """Look up a key or an id. Only entries go on to the library, which would open a string."""
    if entry := index.lookup(reference):
        return entry
    raise HTTPException(404, f"The index has no image {reference!r}.")
