"""File locks, and waits that time out only when the other process stops making progress."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, ClassVar

import portalocker

from ...core.errors import StoreError

log = logging.getLogger("lookalike")

POLL_SECONDS = 0.02
_NOTICE_SECONDS = 3.0
"""A wait that lasts this long is logged."""
_SUSPENDED_SECONDS = 10.0
"""How long a suspended process is waited for."""
_BUSY_SHARE = 0.1
"""A process that uses this share of one core counts as making progress."""


class StallDetector:
    """Detects that a process is suspended, or has made no progress for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._progress_marker: object = None
        self._cpu_seconds = 0.0
        self._progressed = self._running = time.monotonic()
        self._next_look = self._progressed + min(0.5, seconds)

    def diagnose(self, pid: int | None, progress_marker: object = None) -> str | None:
        """Return why to stop waiting, as the end of a sentence about the process, or else None.

        Using CPU time counts as progress, and so does any change of `progress_marker`. `pid` is
        None for a process on another machine or in another container, which cannot be inspected.
        """
        now = time.monotonic()
        if now < self._next_look:
            return None
        self._next_look = now + min(0.5, self._seconds)
        suspended, cpu_seconds = _inspect(pid) if pid else (False, 0.0)
        worked = abs(cpu_seconds - self._cpu_seconds) > _BUSY_SHARE * self._seconds
        if worked or (pid, progress_marker) != self._progress_marker:
            self._progress_marker, self._cpu_seconds, self._progressed = (
                (pid, progress_marker),
                cpu_seconds,
                now,
            )
        if not suspended:
            self._running = now
        if now - self._running > _SUSPENDED_SECONDS:
            return "is suspended. Resume it or end it, and try again."
        if now - self._progressed > self._seconds:
            return f"has made no progress for {self._seconds:g} seconds. End it, and try again."
        return None


def _inspect(pid: int) -> tuple[bool, float]:
    """Whether a process is suspended, and the CPU time that it and its children have used."""
    import psutil

    suspended, cpu_seconds = False, 0.0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        suspended = process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        for member in [process, *process.children(recursive=True)]:
            times = member.cpu_times()
            cpu_seconds += times.user + times.system + times.children_user + times.children_system
    return suspended, cpu_seconds


class FileLock:
    """Excludes other processes and other instances. The file names the process that holds it.

    The system frees the lock when its holder dies, and a forked child does not inherit it.
    """

    _held: ClassVar[set["FileLock"]] = set()

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: IO[bytes] | None = None

    @property
    def held(self) -> bool:
        """Whether this instance holds the lock."""
        return self._file is not None

    def try_acquire(self) -> bool:
        """Take the lock if it is free, and return whether it was."""
        file = self.path.open("ab", buffering=0)
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except BaseException as error:
            file.close()
            if isinstance(error, portalocker.AlreadyLocked):
                return False
            raise
        self._file = file
        self._held.add(self)
        with suppress(OSError):  # On a full disk the lock still works, without a name.
            file.truncate(0)
            file.write(f"{os.getpid()} {socket.gethostname()}".encode())
        return True

    def acquire(self, what: str, seconds: float, on_wait: Callable[[], None] | None = None) -> None:
        """Wait for the lock, unless its holder is suspended or makes no progress for `seconds`.

        `what` completes the sentence "Waiting for …". `on_wait` is called after each attempt.
        """
        detector, notice = StallDetector(seconds), time.monotonic() + _NOTICE_SECONDS
        while not self.try_acquire():
            if on_wait:
                on_wait()
            pid, holder = self.holder()
            if problem := detector.diagnose(pid, self.path.stat().st_mtime_ns):
                raise StoreError(f"Gave up waiting for {what}: {holder} {problem}")
            if time.monotonic() > notice:
                log.warning(f"Waiting for {what} ({holder}).")
                notice = float("inf")
            time.sleep(POLL_SECONDS)

    def holder(self) -> tuple[int | None, str]:
        """The last holder's process id if it is of this machine, and its name for messages."""
        with suppress(OSError, ValueError):
            pid, host = self.path.read_text("utf-8").split(" ", 1)
            if host == socket.gethostname():
                return int(pid), f"process {pid}"
            return None, f"process {pid} on {host}"
        return None, f"the process that has locked {self.path}"

    def report_progress(self) -> None:
        """Touch the lock file, which waiting processes take as progress."""
        with suppress(OSError):
            os.utime(self.path)

    def is_orphaned(self) -> bool:
        """Whether the locked file has been deleted, so that the lock excludes nobody."""
        with suppress(OSError, ValueError):
            if file := self._file:
                return not os.path.samestat(os.fstat(file.fileno()), self.path.stat())
        return True

    def release(self) -> None:
        """Give up the lock, if this instance holds it."""
        file, self._file = self._file, None
        self._held.discard(self)
        if file:
            with file:
                portalocker.unlock(file)

    @classmethod
    def disown_all(cls) -> None:
        """In a forked child, close the parent's files. Unlocking them would unlock the parent's."""
        while cls._held:
            lock = cls._held.pop()
            file, lock._file = lock._file, None
            if file:
                file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=FileLock.disown_all)
