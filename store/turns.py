"""Taking turns between processes at something that admits only one."""

import logging
import math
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
# Each change of holder reopens the files. So a holder gives way only after this many seconds of
# work, or else of holding, in which a new process can load its kernels and finish one search.
# A writer also gives way as soon as it pauses.
_WORK, _HOLDING = 0.7, 2.0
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
        self._wanted = self._wrote = False
        self._depth = 0
        self._began = self._used = self._worked = 0.0

    @contextmanager
    def hold(self, writing: bool = False) -> Iterator[None]:
        """Have the turn, to the exclusion of other threads too."""
        with self._mutex:
            if not self._depth and self._must_give_way():
                self.release()
            if self._turn is None:
                self._acquire()
            self._depth += 1
            self._wrote |= writing
            entered = time.monotonic()
            try:
                yield
            finally:
                self._depth -= 1
                self._used = time.monotonic()
                self._worked += 0 if self._depth else self._used - max(entered, self._began)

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

    def _must_give_way(self) -> bool:
        return self._wanted and (self._worked > _WORK or time.monotonic() - self._began > _HOLDING)

    def _acquire(self) -> None:
        with wait_for_lock(self._folder / "queue.lock", self._explain):
            turn = take_lock(self._folder / "turn.lock", self._explain)
        self._turn = turn
        self._began = self._used = time.monotonic()
        self._worked, self._wrote = 0.0, False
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
            if self._still_stands(locked):
                self._wanted = self._someone_waits()
            else:
                self._wanted, self._worked = True, math.inf
            idle = time.monotonic() - self._used > _IDLE
            due = self._must_give_way() or (self._wanted and self._wrote)
            if idle and due and self._mutex.acquire(blocking=False):
                # Closing fails if the folder was deleted, and then there is nothing to save.
                with suppress(Exception):
                    if self._turn is turn:
                        self.release()
                self._mutex.release()

    def _still_stands(self, locked: os.stat_result) -> bool:
        """Whether the folder has been neither deleted nor made anew."""
        with suppress(OSError):
            return os.path.samestat(locked, (self._folder / "turn.lock").stat())
        return False

    def _someone_waits(self) -> bool:
        queue = os.fspath(self._folder / "queue.lock")
        with suppress(locket.LockError, OSError), locket.lock_file(queue, timeout=0):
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
