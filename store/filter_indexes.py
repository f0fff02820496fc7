"""Giving a key of an embedded store a filter index once a search has filtered by it.

An index on every key would slow every write and every opening, and most keys are never used.
"""

import atexit
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from ..core.errors import StoreError
from . import base
from .base import Filter
from .shard_upkeep import Needs, build, missing_indexes, remember_filtered
from .shards import OpenShard, Shards

log = logging.getLogger("lookalike")

_CLOSING_SECONDS = 1.5
"""How long closing waits for a build. The next writing run makes up for one that is cancelled."""
_RETRY_SECONDS = 60.0
"""A build comes to nothing if the collection is written to meanwhile, and is then tried again."""


class FilterIndexer:
    """Builds filter indexes in the background. Until one is ready, its filter reads payloads."""

    def __init__(self) -> None:
        self._builds: dict[str, threading.Thread] = {}
        self._cancelled: set[threading.Thread] = set()
        self._tried: dict[tuple[str, str], float] = {}

    def notice(self, shards: Shards, name: str, shard: OpenShard, where: Filter) -> None:
        """Start to build the indexes that a filter lacks, if they would pay."""
        now = time.monotonic()
        paths = [
            path
            for path in _paths(where)
            if path not in shard.indexes and now >= self._tried.get((name, path), now)
        ]
        running = self._builds.get(name)
        if (
            not paths
            or shard.occupancy.points < base.GRAPH_FROM
            or (running and running.is_alive())
        ):
            return
        self._tried.update({(name, path): now + _RETRY_SECONDS for path in paths})
        with suppress(OSError):  # A search need not fail for this.
            remember_filtered(shard.folder, paths)
        # A writing run builds them itself when it ends.
        if not shards.leased and (indexes := missing_indexes(shard, paths)):
            thread = threading.Thread(
                target=self._build, args=(shards, name, indexes), name="lookalike-filter-index"
            )
            thread.daemon = True
            thread.start()
            self._builds[name] = thread
            atexit.unregister(self.finish)
            atexit.register(self.finish)

    def finish(self) -> None:
        """Wait a moment for the builds under way, and cancel those that are still not done."""
        atexit.unregister(self.finish)
        threads = list(self._builds.values())
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._cancelled = set(threads)
        for thread in threads:
            thread.join(_CLOSING_SECONDS / 4)

    def _build(self, shards: Shards, name: str, indexes: dict[str, str]) -> None:
        thread = threading.current_thread()
        try:
            build(shards, name, Needs(indexes), lambda: thread in self._cancelled)
        except StoreError as error:
            log.debug(f"No filter index was built: {error}")


def _paths(where: Filter) -> Iterator[str]:
    """Yield the payload paths that a filter, or one of its conditions, names."""
    if "key" in where:
        yield where["key"]
    for clause in ("must", "should", "must_not"):
        for condition in where.get(clause, ()):
            yield from _paths(condition)
