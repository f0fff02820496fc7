"""Leases: the file locks that allow only one run at a time to write to an index."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .locks import FileLock

_STALL_SECONDS = 600.0
"""How long to wait for a lease whose holder makes no progress."""


class Leases:
    """The leases that this process holds on the indexes of one store."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: set[FileLock] = set()
        self._reported = 0.0

    @property
    def held(self) -> bool:
        """Whether a writing run is under way in this process."""
        return bool(self._locks)

    @contextmanager
    def hold(self, index: str, before_release: Callable[[], None]) -> Iterator[None]:
        """Wait for an index's lease, and hold it for the length of a block.

        `before_release` is called at the end, while the next writer is still locked out.
        """
        lock = FileLock(self._folder / f"writer.{index}.lock")
        try:
            lock.acquire(f"another run on the index {index!r} to end", _STALL_SECONDS)
            self._locks.add(lock)
            yield
        finally:
            self._locks.discard(lock)
            try:
                before_release()
            finally:
                lock.release()

    def report_progress(self) -> None:
        """Touch the lock files now and then, so that waiting processes do not give up."""
        if self._locks and time.monotonic() - self._reported > _STALL_SECONDS / 100:
            self._reported = time.monotonic()
            for lock in list(self._locks):
                lock.report_progress()

    def disown(self) -> None:
        """In a forked child, forget the parent's leases without releasing them."""
        self._locks.clear()
