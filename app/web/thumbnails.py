"""Thumbnails of indexed images, kept in memory up to a bound."""

import threading

from zict import LRU

from ...core.decoding import thumbnail
from ...core.entries import Entry, point_key

CACHE_BYTES = 128_000_000


def thumbnail_tag(entry: Entry, side: int) -> str:
    """Name a thumbnail's content: the name changes whenever the image's stamp does."""
    return point_key(entry.uri, entry.stamp, str(entry.region), str(side))


class Thumbnails:
    """Forgets the least recently used first."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._lock = threading.Lock()
        self._cache: LRU[str, bytes] = LRU(capacity, {}, weight=lambda _, jpeg: len(jpeg))

    def get(self, entry: Entry, side: int) -> bytes:
        """Return a JPEG with no side longer than `side`."""
        tag = thumbnail_tag(entry, side)
        with self._lock:
            jpeg = self._cache.get(tag)
        if jpeg is None:
            jpeg = thumbnail(entry.uri, side, entry.region)
            with self._lock:
                self._cache[tag] = jpeg
        return jpeg
