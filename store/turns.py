"""Taking turns between processes at something that admits only one."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import locket

log = logging.getLogger("lookalike")

_POLL = 0.02
_SLICE = 1.0
"""Seconds of work after which a busy holder gives way. Each change of holder reopens the files."""
_IDLE = 0.1
_PATIENCE = 3.0


class Turns:
    """Holds a folder's lock for this process, and gives it up whenever another is waiting.

    A waiter holds `queue.lock` until it gets `turn.lock`. That tells the holder to give way, and
    keeps it from taking the turn straight back. The system frees both when a process dies.
    """

    def __init__(self, folder: Path, on_release: Callable[[], None]) -> None:
        self._folder = folder
        self._on_release = on_release
        self._activity = folder / "activity.txt"
        self._mutex = threading.RLock()
        self._turn: Any = None
        self._wanted = False
        self._depth = 0
        self._began = self._used = 0.0

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Have the turn, to the exclusion of other threads too."""
        with self._mutex:
            if self._wanted and not self._depth and time.monotonic() - self._began > _SLICE:
                self.release()
            if self._turn is None:
                self._acquire()
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                self._used = time.monotonic()

    @contextmanager
    def busy(self, activity: str) -> Iterator[None]:
        """Have the turn for something long, and tell those who wait what it is."""
        with self.hold():
            self._activity.write_text(activity, encoding="utf-8")
            try:
                yield
            finally:
                self._activity.unlink(missing_ok=True)

    def restart_slice(self) -> None:
        """Do not count the time spent so far, which went on opening files."""
        self._began = time.monotonic()

    def release(self) -> None:
        """Give up the turn, if this process has it."""
        with self._mutex:
            turn, self._turn, self._wanted = self._turn, None, False
            if turn is not None:
                try:
                    self._on_release()
                finally:
                    turn.release()

    def _acquire(self) -> None:
        with wait_for_lock(self._folder / "queue.lock", self._explain):
            turn = take_lock(self._folder / "turn.lock", self._explain)
        self._turn = turn
        self._began = self._used = time.monotonic()
        self._activity.unlink(missing_ok=True)
        held = turn, (self._folder / "turn.lock").stat()
        threading.Thread(target=self._watch, args=held, name="lookalike-turn", daemon=True).start()

    def _explain(self) -> str:
        with suppress(FileNotFoundError):
            return f"Waiting for another process, which is {self._activity.read_text('utf-8')}."
        return f"Waiting for another process to let go of {self._folder}."

    def _watch(self, turn: Any, locked: os.stat_result) -> None:
        while True:
            time.sleep(_IDLE)
            if self._turn is not turn:
                return
            self._wanted = self._is_wanted(locked)
            idle = time.monotonic() - self._used > _IDLE
            if self._wanted and idle and self._mutex.acquire(blocking=False):
                # Closing fails if the folder was deleted, and then there is nothing to save.
                with suppress(Exception):
                    if self._turn is turn:
                        self.release()
                self._mutex.release()

    def _is_wanted(self, locked: os.stat_result) -> bool:
        """Whether another process waits, or the folder has been deleted or made anew."""
        with suppress(locket.LockError, OSError):
            if os.path.samestat(locked, (self._folder / "turn.lock").stat()):
                with locket.lock_file(os.fspath(self._folder / "queue.lock"), timeout=0):
                    return False
        return True


def take_lock(path: Path, explain: Callable[[], str]) -> Any:
    """Lock a file, logging what for if that takes more than a moment."""
    lock = locket.lock_file(os.fspath(path), timeout=_PATIENCE, retry_period=_POLL)
    explained = None
    while True:
        try:
            lock.acquire()
            return lock
        except locket.LockError:
            if (reason := explain()) != explained:
                log.warning(explained := reason)


@contextmanager
def wait_for_lock(path: Path, explain: Callable[[], str]) -> Iterator[None]:
    """`take_lock`, for the length of a block."""
    lock = take_lock(path, explain)
    try:
        yield
    finally:
        lock.release()
