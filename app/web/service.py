"""What the server holds between requests."""

import os
import threading
from asyncio import Semaphore

from fastapi import HTTPException

from ...core.entries import Entry
from ...search import Hits, Searcher
from ...store import StoreAddress
from ...store.index import Index
from .background import Background
from .thumbnails import Thumbnails


class Service:
    """One index, which need not exist yet, and what has been worked out from it."""

    def __init__(self, store: StoreAddress, name: str) -> None:
        self._store, self._name = store, name
        self._lock = threading.Lock()
        self._searcher: Searcher | None = None
        self.thumbnails = Thumbnails()
        self.labels = Background[dict[str, int]]()
        self.duplicates = Background[list[Hits]]()
        # Separate queues bound the memory of decoding, and keep slow files from delaying searches.
        self.searching = Semaphore(min(max(os.cpu_count() or 1, 4), 16))
        self.reading = Semaphore(8)

    def searcher(self) -> Searcher:
        """Open the index on first use. Until there is one, this raises `NoIndexError`."""
        with self._lock:
            self._searcher = self._searcher or Searcher(self._store, self._name)
            return self._searcher

    def index(self) -> Index:
        """Return the index as it is now."""
        return self.searcher().snapshot()

    def close(self) -> None:
        """Release the store."""
        if self._searcher:
            self._searcher.close()


def indexed(index: Index, reference: str) -> Entry:
    """Look up a key or an id. Only entries go on to the library, which would open a string."""
    if entry := index.fetch([reference]).get(reference) or index.find(reference):
        return entry
    raise HTTPException(404, f"The index has no image {reference!r}.")
