"""Work over the whole index, which no request should wait for."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

_PATIENCE = 0.5
"""Seconds that the request which starts the work waits, so that a small index answers at once."""
_REST = 4
"""Work that took a second is not repeated for this many, however fast the index changes."""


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

    def _run(self, version: Hashable, compute: Callable[[], Value]) -> None:
        began = time.monotonic()
        try:
            value = compute()
        except Exception as error:
            with self._lock:
                self._error, self._rests_until = error, 0.0
        else:
            ended = time.monotonic()
            with self._lock:
                self._version, self._value = version, value
                self._rests_until = ended + _REST * (ended - began)
