"""A lock on a store's folder that processes share in time slices, called turns.

Reopening a shard is slow, so a process keeps the lock between requests. A process that wants it
touches the file `waiting`. The holder then closes its files and releases the lock when its time
slice is over.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .locks import POLL_SECONDS, FileLock

_TURN_SECONDS = 1.0
"""How long a process may keep the lock while others wait. Each handover reopens files."""
_STALL_SECONDS = 120.0
"""How long a holder that makes no progress is waited for."""
_SIGNAL_SECONDS = 0.5
"""How long a touch of `waiting` counts. A waiter that is killed or suspended stops touching it."""


class Turns:
    """Holds a folder's lock for this process, and gives it up when another process asks.

    While `has_open_files()` is true, the turn is kept until somebody else wants it. `close_files`
    is called before it is given up.
    """

    def __init__(
        self, folder: Path, has_open_files: Callable[[], bool], close_files: Callable[[], None]
    ) -> None:
        self.mutex = threading.RLock()
        """Held by the thread that is using the turn."""
        self._folder, self._has_open_files, self._close_files = folder, has_open_files, close_files
        self._lock = FileLock(folder / "turn.lock")
        self._signal = folder / "waiting"
        self._depth = 0
        self._ends = 0.0
        self._waited = self._wanted = False
        self._watcher: threading.Thread | None = None

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Hold the lock for a block, excluding other threads too. It is reentrant."""
        with self.mutex:
            if not self._depth and self._lock.held and self._is_over():
                self.release()
            if not self._lock.held:
                self._acquire()
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth:
                    self._keep_or_release()

    @contextmanager
    def extending(self, factor: int = 1) -> Iterator[None]:
        """Extend the turn by a multiple of the time that a block takes, such as opening files."""
        started = time.monotonic()
        yield
        self._ends += factor * (time.monotonic() - started)

    def release(self) -> None:
        """Give up the turn, if this process has it."""
        with self.mutex:
            if self._lock.held:
                self._watcher = None
                try:
                    self._close_files()
                finally:
                    self._lock.release()

    def _acquire(self) -> None:
        # The last holder lets those who wait go first.
        deadline = time.monotonic() + _SIGNAL_SECONDS
        while self._somebody_waits() and self._lock.holder()[0] == os.getpid():
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        self._waited = self._wanted = False
        self._lock.acquire(f"a turn at the store {self._folder}", _STALL_SECONDS, self._ask)
        self._signal.unlink(missing_ok=True)
        self._ends = time.monotonic() + _TURN_SECONDS

    def _ask(self) -> None:
        self._waited = True
        self._signal.touch()

    def _somebody_waits(self) -> bool:
        with suppress(OSError):
            return time.time() - self._signal.stat().st_mtime < _SIGNAL_SECONDS
        return False

    def _keep_or_release(self) -> None:
        # A reader that had to wait uses its whole turn. Otherwise a writer would change the files,
        # and the reader would wait and open them again, between any two requests of one search.
        if not (self._has_open_files() or self._waited):
            self.release()
        elif self._lock.held and not self._watcher:
            self._watcher = threading.Thread(target=self._watch, name="lookalike-turn", daemon=True)
            self._watcher.start()

    def _is_over(self) -> bool:
        expired = time.monotonic() > self._ends
        return self._lock.is_orphaned() or (
            expired and (self._wanted or not self._has_open_files())
        )

    def _watch(self) -> None:
        """End the turn when it is over, even if this process makes no further request."""
        while self._watcher is threading.current_thread():
            self._wanted = self._somebody_waits()
            if self._is_over():
                # If closing fails, the next process to open the files recovers them.
                with self.mutex, suppress(Exception):
                    if self._watcher is threading.current_thread() and self._is_over():
                        self.release()
            time.sleep(2 * POLL_SECONDS)
