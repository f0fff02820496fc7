"""Building a payload index ("filter index") for a key once a search has filtered by it.

Indexing every key would slow every write and every opening, and most keys are never filtered by.
"""

import atexit
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from subprocess import Popen, TimeoutExpired

from .. import base
from ..base import Filter
from .registry import shards_of
from .shard_process import start_python
from .shard_upkeep import Maintenance, build, missing_indexes, remember_filtered
from .shard_worker import has_died
from .shards import OpenShard, Shards

_CLOSING_SECONDS = 1.5
"""How long closing waits for a build. If it is cancelled, the next writing run builds the index."""
_RETRY_SECONDS = 60.0
"""How soon to try again. A build is discarded if the collection is written to meanwhile."""


class FilterIndexer:
    """Builds filter indexes in the background. Until one is ready, its filter reads payloads.

    A build has a process of its own. A thread would hardly run, since those slow filters hold
    the GIL.
    """

    def __init__(self) -> None:
        self._builds: dict[str, Popen[bytes]] = {}
        """The latest build of each collection. In a forked child, they count as ended."""
        self._tried: dict[tuple[str, str], float] = {}
        self._starting = threading.Lock()

    def notice(self, shards: Shards, name: str, shard: OpenShard, filtered: list[str]) -> None:
        """Start building the indexes that these paths lack, if the collection is large enough."""
        now = time.monotonic()
        paths = [
            path
            for path in filtered
            if path not in shard.indexes and now >= self._tried.get((name, path), now)
        ]
        worthwhile = paths and shard.occupancy.points >= base.GRAPH_FROM
        if worthwhile and self._starting.acquire(blocking=False):
            try:
                with suppress(OSError):  # The search can do without.
                    self._start(shards, name, shard, paths)
            finally:
                self._starting.release()

    def _start(self, shards: Shards, name: str, shard: OpenShard, paths: list[str]) -> None:
        remember_filtered(shard.folder, paths)
        if name in self._builds and self._builds[name].poll() is None:
            return
        self._tried.update({(name, path): time.monotonic() + _RETRY_SECONDS for path in paths})
        # A writing run builds them itself when it ends.
        if not shards.leases.held and (indexes := missing_indexes(shard, paths)):
            job = json.dumps([os.getpid(), os.fspath(shards.folder), name, indexes])
            self._builds[name] = start_python(["-m", __name__, job])
            atexit.unregister(self.finish)
            atexit.register(self.finish)

    def finish(self) -> None:
        """Wait a moment for the builds under way, and end those that are still not done."""
        atexit.unregister(self.finish)
        builds = list(self._builds.values())
        try:
            _wait_for(builds, _CLOSING_SECONDS)
        finally:
            for process in builds:
                process.terminate()
            _wait_for(builds, _CLOSING_SECONDS / 4)
            for process in builds:
                process.kill()
                process.wait()


def _wait_for(processes: list[Popen[bytes]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))


def payload_paths(where: Filter) -> Iterator[str]:
    """Yield the payload paths that a filter, or one of its conditions, names."""
    if "key" in where:
        yield where["key"]
    for clause in ("must", "should", "must_not"):
        for condition in where.get(clause, ()):
            yield from payload_paths(condition)


def _build_for(caller: int, folder: str, name: str, indexes: dict[str, str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So as to delete the copy.
    build(shards_of(folder), name, Maintenance(indexes), cancelled=lambda: has_died(caller))


if __name__ == "__main__":
    _build_for(*json.loads(sys.argv[1]))
