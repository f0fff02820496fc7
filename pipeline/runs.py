"""What surrounds every run that writes to an index: taking the lease and recording the outcome."""

import errno
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from ..core.errors import LookalikeError, StoreError, UsageError
from ..store.base import Store
from ..store.catalog import last_run_name, require_valid_name
from ..store.documents import prepare_documents, write_document
from .summary import IncompleteRunError, Summary


@contextmanager
def recorded_run(
    store: Store, name: str, summary: Summary, replicas: int | None = None
) -> Iterator[None]:
    """Hold the index's lease for a block, and save its time and outcome for `lookalike info`."""
    require_valid_name(name)
    prepare_documents(store, replicas)
    with store.lease(name):
        started, clock = datetime.now(UTC), time.perf_counter()

        def record(error: str | None) -> None:
            summary.seconds = time.perf_counter() - clock
            report = {"started": started.isoformat(timespec="seconds"), "error": error}
            write_document(store, last_run_name(name), report | summary.to_json())

        try:
            with scratch_errors():
                yield
        except UsageError:
            raise
        except (LookalikeError, KeyboardInterrupt) as error:
            if isinstance(error, IncompleteRunError):
                error.summary = summary
            with suppress(StoreError):
                record(str(error) or "Interrupted.")
            raise
        record(None)


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Turn a full temporary folder, where a run keeps its plan, into a `LookalikeError`."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise LookalikeError(
            f"Cannot keep the run's plan in {tempfile.gettempdir()}: {error}. Free some space, "
            "or set TMPDIR."
        ) from error
