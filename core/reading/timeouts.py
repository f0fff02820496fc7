"""Timeouts for reads that may hang, such as those from a URL or a network mount.

A blocked thread cannot be interrupted. Each call therefore runs on a daemon thread, which is
abandoned if it takes too long and does not keep the process from exiting.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from ..errors import MissingFileError, ReadError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

DEADLINE = 120.0
_CALLS_IN_FLIGHT = 16
"""How many calls `prefetch_map` keeps in flight."""


def read_deadline() -> float:
    """Return the seconds allowed for one read that may hang."""
    text = os.environ.get("LOOKALIKE_READ_SECONDS") or DEADLINE
    with suppress(ValueError):
        if (seconds := float(text)) > 0:
            return seconds
    raise UsageError(f"LOOKALIKE_READ_SECONDS must be a number above 0, not {text!r}.")


class _BackgroundCall(Generic[Result]):
    _outcome: Result | ReadError

    def __init__(self, function: Callable[[], Result], deadline: float) -> None:
        self._deadline = deadline
        self._expiry = time.monotonic() + deadline
        self._done = threading.Event()
        threading.Thread(target=self._run, args=(function,), daemon=True).start()

    def _run(self, function: Callable[[], Result]) -> None:
        self._outcome = result_or_error(function)
        self._done.set()

    def outcome(self) -> Result | ReadError:
        if self._done.wait(min(self._expiry - time.monotonic(), threading.TIMEOUT_MAX)):
            return self._outcome
        return ReadError(f"no answer within {self._deadline:g} seconds")


def result_or_error(function: Callable[[], Result]) -> Result | ReadError:
    """Make a call on this thread, and return its failure rather than raise it."""
    try:
        return function()
    except Exception as error:  # Each of fsspec's backends has its own types.
        return read_error(error)


def call_with_timeout(deadline: float, function: Callable[[], Result]) -> Result:
    """Make a call, raising ReadError if it fails or takes over `deadline` seconds."""
    outcome = _BackgroundCall(function, deadline).outcome()
    if isinstance(outcome, ReadError):
        raise outcome
    return outcome


def prefetch_map(
    function: Callable[[Item], Result], items: Iterable[Item], deadline: float
) -> Iterator[Result | ReadError]:
    """Like `map`, but with the next few calls running concurrently to hide their latency.

    Results come in order. A call that fails or takes over `deadline` seconds yields a `ReadError`.
    """
    calls: deque[_BackgroundCall[Result]] = deque()
    for item in items:
        calls.append(_BackgroundCall(partial(function, item), deadline))
        if len(calls) >= _CALLS_IN_FLIGHT:
            yield calls.popleft().outcome()
    while calls:
        yield calls.popleft().outcome()


def read_error(error: Exception) -> ReadError:
    """Convert the exception of any file system to a `ReadError` that states the cause briefly."""
    if isinstance(error, ReadError):
        return error
    # fsspec reports an HTTP server that is down or refuses as a missing file.
    cause = error.__cause__
    if isinstance(error, FileNotFoundError) and type(cause).__module__.startswith("aiohttp"):
        assert isinstance(cause, Exception)
        return read_error(cause)
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError | NotADirectoryError) or status in (404, 410):
        return MissingFileError("no such file")
    if isinstance(status, int):
        return ReadError(f"the server answered with HTTP status {status}")
    if isinstance(error, TimeoutError):
        return ReadError("no answer within the deadline")
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return ReadError(" ".join(str(text).split()))
