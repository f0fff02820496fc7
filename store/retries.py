"""Bounded retries of requests to a Qdrant server."""

import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from ..core.errors import NoCollectionError, StoreError

Answer = TypeVar("Answer")

_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 4.0


class WaitTimeoutError(Exception):
    """The server took a write, but stopped waiting for it to be applied."""


class Retries:
    """Repeats a request, with back-off, for up to `LOOKALIKE_RETRY_SECONDS` (default 30).

    Every request that Lookalike makes is idempotent.
    """

    def __init__(self, address: str, api_key: str | None) -> None:
        self._address = address
        self._api_key = api_key
        self._seconds = float(os.environ.get("LOOKALIKE_RETRY_SECONDS", 30))
        self._reached = False

    def __call__(self, request: Callable[[], Answer]) -> Answer:
        deadline = None
        pause = _FIRST_PAUSE
        while True:
            asked_pause = 0
            try:
                answer = request()
                self._reached = True
                return answer
            except ResourceExhaustedResponse as error:
                cause, asked_pause = f"it answers 429 ({error})", error.retry_after_s
            except UnexpectedResponse as error:
                cause = f"it answers {error.status_code} ({_reason(error)})"
                if error.status_code in (401, 403):
                    raise self._error(f"{cause}. Check QDRANT_API_KEY") from None
                if error.status_code == 404:
                    raise NoCollectionError(self._error(cause)) from None
                if error.status_code not in _PASSING_STATUSES:
                    raise self._error(cause) from None
            except WaitTimeoutError:
                cause = "it answers wait_timeout, being too busy to apply a write"
            except QdrantException as error:
                cause = str(error)
            except ResponseHandlingException as error:
                cause = str(error.source).partition("\n")[0] or type(error.source).__name__
                # An address that has never answered is more likely wrong than restarting.
                if not self._reached:
                    deadline = deadline or time.monotonic() + min(1.0, self._seconds)
            deadline = deadline or time.monotonic() + self._seconds
            if (left := deadline - time.monotonic()) <= 0:
                raise self._error(cause) from None
            time.sleep(min(left, max(asked_pause, pause * random.uniform(0.5, 1))))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _error(self, cause: str) -> StoreError:
        if self._api_key:
            cause = cause.replace(self._api_key, "…")
        return StoreError(f"Cannot use the Qdrant server at {self._address}: {cause}.")


def _reason(error: UnexpectedResponse) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(error.structured()["status"]["error"])
    return error.reason_phrase
