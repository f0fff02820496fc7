"""Bounded retries of requests to a Qdrant server, and what its refusals mean."""

import math
import os
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TypeVar

import httpx
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from ...core.errors import LookalikeError, NoCollectionError, StoreError, UsageError

Answer = TypeVar("Answer")

_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 4.0
_UNINDEXED = re.compile(r'Index required but not found for "(?:metadata\.)?(.*)" of one')


class WaitTimeoutError(Exception):
    """The server took a write, but stopped waiting for it to be applied."""


class NotReadyError(Exception):
    """The node is still catching up with its cluster."""


class Retries:
    """Repeats a request, with back-off, for up to `LOOKALIKE_RETRY_SECONDS` (default 30).

    Each of the `nodes` is tried before any pause, and before giving up.
    """

    def __init__(self, address: str, api_key: str | None, nodes: int) -> None:
        self._address = address
        self._api_key = api_key
        self._nodes = nodes
        self._seconds = seconds_from("LOOKALIKE_RETRY_SECONDS", 30, allow_zero=True)
        self._reached = False

    def __call__(self, request: Callable[[], Answer]) -> Answer:
        first_failure = None
        pause = _FIRST_PAUSE
        attempts = count(1)
        last_answer = None
        while True:
            asked_pause, answered = 0, True
            try:
                answer = request()
                self._reached = True
                return answer
            except ResourceExhaustedResponse as error:
                cause, asked_pause = f"it answers 429 ({error})", error.retry_after_s
            except UnexpectedResponse as error:
                cause = f"it answers {error.status_code} ({_reason(error)})"
                if error.status_code not in _TRANSIENT_STATUSES:
                    raise self._refusal(error.status_code, cause) from None
            except WaitTimeoutError:
                cause = "it answers wait_timeout, being too busy to apply a write"
            except NotReadyError:
                cause = "it is not ready, being behind the rest of its cluster"
            except QdrantException as error:
                cause = str(error)
            except ResponseHandlingException as error:
                cause, answered = _connection_problem(error.source), False
            except httpx.HTTPError as error:
                cause, answered = _connection_problem(error), False
            self._reached |= answered
            first_failure = first_failure or time.monotonic()
            # An error that one node returned is more informative than another's silence.
            last_answer = cause if answered else last_answer
            if next(attempts) % self._nodes:
                continue
            cause, last_answer = last_answer or cause, None
            # An address that has never answered is more likely wrong than restarting.
            retry_seconds = self._seconds if self._reached else min(1.0, self._seconds)
            if (left := first_failure + retry_seconds - time.monotonic()) <= 0:
                raise StoreError(self._message(cause)) from None
            time.sleep(min(left, max(asked_pause, pause * random.uniform(0.5, 1))))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _refusal(self, status: int | None, cause: str) -> LookalikeError:
        if status == 404:
            return NoCollectionError(self._message(cause))
        if status in (401, 403):
            return StoreError(self._message(f"{cause}. Check QDRANT_API_KEY"))
        if unindexed := _UNINDEXED.search(cause):
            return UsageError(
                f"Cannot filter by {unindexed[1]}: the server's strict mode allows only filters "
                "that a payload index covers. A column has none if it mixes kinds of value, or if "
                "the server's limit on indexes was reached. Set unindexed_filtering_retrieve to "
                "true in the collections' strict mode to allow it."
            )
        return StoreError(self._message(cause))

    def _message(self, cause: str) -> str:
        if self._api_key:
            cause = cause.replace(self._api_key, "…")
        return f"Cannot use the Qdrant server at {self._address}: {cause}."


def seconds_from(variable: str, default: float, allow_zero: bool = False) -> float:
    """Read a length of time from the environment."""
    text = os.environ.get(variable) or default
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf or (allow_zero and seconds == 0):
            return seconds
    least = "of at least 0" if allow_zero else "above 0"
    raise UsageError(f"{variable} must be a number {least}, not {text!r}.")


def _reason(error: UnexpectedResponse) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(error.structured()["status"]["error"])
    return error.reason_phrase


def _connection_problem(error: Exception) -> str:
    cause = str(error).partition("\n")[0] or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return f"{cause}. For a private certificate authority, set SSL_CERT_FILE"
    return cause
