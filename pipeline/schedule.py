"""Scheduled runs: when they happen, and the line that each logs."""

import logging
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ..core.errors import LookalikeError, UsageError
from .indexing import reindex
from .summary import IncompleteRunError, Summary

log = logging.getLogger("lookalike")

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([smhd])"


def logged_run(options: dict[str, Any]) -> dict[str, Any]:
    """Reindex once, and return the start time, error and summary as a JSON object.

    Only a `UsageError` is raised, since every later run would fail in the same way.
    """
    started = datetime.now(UTC).isoformat(timespec="seconds")
    summary, error = Summary(), None
    try:
        summary = reindex(**options)
    except UsageError:
        raise
    except IncompleteRunError as incomplete:
        summary, error = incomplete.summary, str(incomplete)
    except LookalikeError as failure:
        error = str(failure)
    except Exception as fault:
        log.exception("The run failed unexpectedly.")
        error = repr(fault)
    return {"started": started, "error": error} | summary.to_json()


def every(interval: str) -> Iterator[None]:
    """Yield now, and then each `interval` (`90s`, `15m`, `1h30m`) from the start of the last run.

    The caller runs between yields, so runs cannot overlap. An overdue one starts at once.
    """
    amounts = re.findall(_AMOUNT, interval.lower())
    seconds = sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if not (seconds and re.fullmatch(f"({_AMOUNT} ?)+", interval.lower())):
        raise UsageError(f"Cannot read the interval {interval!r}. Write it as 90s, 15m, 6h or 1d.")
    while True:
        due = time.monotonic() + seconds
        yield
        time.sleep(max(0, due - time.monotonic()))


def cron(expression: str) -> Iterator[None]:
    """Yield at each local time of a cron expression, skipping those that pass during a run."""
    while True:
        due = next_time(expression, datetime.now())
        # Short sleeps follow the clock through a suspend, or a change to summer time.
        while (left := (due - datetime.now()).total_seconds()) > 0:
            time.sleep(min(left, 30))
        yield


def next_time(expression: str, after: datetime) -> datetime:
    """Return the first time after `after` that a cron expression names."""
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(expression, after))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes"
        raise UsageError(
            f"Cannot read the cron expression {expression!r}: {cause}. For 03:00 each day, write "
            "'0 3 * * *'."
        ) from None
