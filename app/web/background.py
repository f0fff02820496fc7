"""Work over the whole index, which no request should wait for."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from ...core.progress import Progress

Value = TypeVar("Value")

_PATIENCE = 0.5
"""Seconds that the request which starts the work waits, so that a small index answers at once."""
_REST = 4
"""Work that took a second is not repeated for this many, however fast the index changes."""


class CancelledError(Exception):
    """Ends work that somebody has cancelled."""


class Watch(Progress):
    """Progress that requests can read. Once `cancelled`, the work's next report raises."""

    def __init__(self) -> None:
        super().__init__(shown=False)
        self.description, self.done, self.total = "Starting", 0, None
        self.cancelled = False

    def stage(self, description: str, total: int | None = None) -> None:
        self.description, self.done, self.total = description, 0, total
        self.advance(0)

    def advance(self, images: int) -> None:
        if self.cancelled:
            raise CancelledError
        self.done += images


class Background(Generic[Value]):
    """The latest result of one slow computation, which runs in a thread and one at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._version: Hashable = None
        self._value: Value | None = None
        self._error: Exception | None = None
        self._rests_until = 0.0

    def latest(self, version: Hashable, compute: Callable[[], Value]) -> tuple[Value | None, bool]:
        """Return the last result, and whether one for `version` is still to come.

        A failure is raised once, and the next call tries again.
        """
        thread = threading.Thread(target=self._run, args=(version, compute), daemon=True)
        with self._lock:
            rested = time.monotonic() >= self._rests_until
            if version != self._version and rested and not self._error:
                self._rests_until = float("inf")
                thread.start()
        if thread.is_alive():
            thread.join(_PATIENCE)
        with self._lock:
            error, self._error = self._error, None
            if error:
                raise error
            return self._value, version != self._version

    @property
    def last(self) -> Value | None:
        """The last result, of whichever version."""
        return self._value

    def expire(self) -> None:
        """Have the next call of `latest` compute anew, unless that is under way."""
        with self._lock:
            if self._rests_until != float("inf"):
                self._version, self._rests_until = None, 0.0

    def _run(self, version: Hashable, compute: Callable[[], Value]) -> None:
        began = time.monotonic()
        try:
            value = compute()
        except CancelledError:
            with self._lock:
                self._rests_until = 0.0
        except Exception as error:
            with self._lock:
                self._error, self._rests_until = error, 0.0
        else:
            ended = time.monotonic()
            with self._lock:
                self._version, self._value = version, value
                self._rests_until = ended + _REST * (ended - began)
