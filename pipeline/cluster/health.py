"""Watching a cluster's workers: whether there are any, and whether they are short of memory."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .connection import ClusterError, retry_seconds, worker_wait_seconds

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("lookalike")

_SILENT_SECONDS = 3
_RECOUNT_SECONDS = 1
_RESTARTS_IN_A_LOOP = 3
_NANNIES = "nannies"


class Health:
    """Tells a slow cluster from one that will never finish."""

    def __init__(self, client: "Client", may_have_workers: Callable[[], bool]) -> None:
        self._client, self._may_have_workers = client, may_have_workers
        self._queue_seconds, self._pause_seconds = worker_wait_seconds(), retry_seconds()
        self._threads, self._counted_at = 0, -float("inf")
        self._memory_limit = 0
        self._readings: dict[str, float] = {}
        self._idle_since: float | None = None
        """When the cluster was first found to have no worker that can work."""
        self._earlier_restarts: set[float] = set()
        self._warned = False

    def threads(self) -> int:
        """How many threads the workers had a moment ago, and at least 1."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._threads = sum(self._ask(self._client.nthreads).values())
            self._counted_at = time.monotonic()
        return max(1, self._threads)

    def note_answer(self) -> None:
        """Record that a task has just returned, so that the cluster is known to be working."""
        self._idle_since, self._warned = None, False

    def stuck_tasks(self) -> set[Any]:
        """Look at a cluster that has gone quiet, and return the keys of tasks that will not run.

        A worker pauses when its memory is nearly full, and keeps the tasks that it was given. If
        it is running nothing, then nothing will free that memory.

        Raises:
            ClusterError: If no worker has been able to work for too long.
        """
        self.threads()  # Unlike `scheduler_info`, it notices a scheduler that has gone.
        workers = self._workers()
        stalled = [
            address
            for address, worker in workers.items()
            if worker["status"] == "paused"
            and not worker["metrics"].get("task_counts", {}).get("executing")
        ]
        if len(stalled) < len(workers):
            self._idle_since = None
        else:
            self._keep_waiting(paused=bool(stalled))
        assigned = self._ask(self._client.processing) if stalled else {}
        return {key for address in stalled for key in assigned.get(address, ())}

    def memory_kills(self) -> dict[str, float]:
        """Return values that increase whenever a worker is killed for using too much memory.

        There is the time of the last restart by a Dask nanny, and each machine's count of Linux OOM
        kills, which the scheduler is not told about.
        """
        self._workers()
        counts = self._ask(lambda: self._client.run(_kernel_kills, on_error="ignore"))
        # A machine whose only worker is restarting cannot answer, so its last reading is kept.
        self._readings |= filter(None, counts.values())
        return self._readings | {_NANNIES: max(self._restarts(), default=0)}

    def killed_for_memory_since(self, before: dict[str, float]) -> bool:
        """Whether any reading of `memory_kills` has risen."""
        return any(now > before.get(name, now) for name, now in self.memory_kills().items())

    def memory_error(self, what_happened: str) -> ClusterError:
        """Return an error that also says what to do."""
        from dask.utils import format_bytes

        limit = self._memory_limit
        known = f" The smallest worker's --memory-limit is {format_bytes(limit)}." if limit else ""
        return ClusterError(
            f"{what_happened}{known} Give each worker more memory, or run fewer of them on a "
            "machine, and then run again to resume."
        )

    def _keep_waiting(self, paused: bool) -> None:
        if not self._may_have_workers():
            raise ClusterError("The worker processes have ended. Run again to resume.")
        restarts = self._restarts()
        if self._idle_since is None:
            self._idle_since, self._earlier_restarts = time.monotonic(), restarts
        waited = time.monotonic() - self._idle_since
        looping = len(restarts - self._earlier_restarts) >= _RESTARTS_IN_A_LOOP
        if looping and waited >= self._pause_seconds:
            raise self.memory_error("The workers run out of memory as soon as they start.")
        if paused and waited >= self._pause_seconds:
            raise self.memory_error("Every worker has paused for want of memory.")
        if not paused and waited >= self._queue_seconds:
            raise ClusterError(
                f"The Dask cluster has had no worker for {self._queue_seconds:,g} s. Start some, "
                "or raise LOOKALIKE_WORKER_WAIT_SECONDS if they are still queued."
            )
        if not paused and waited >= _SILENT_SECONDS and not self._warned:
            self._warned = True
            log.warning(
                "Waiting for the Dask cluster to have a worker, for up to "
                f"{self._queue_seconds:,g} s (LOOKALIKE_WORKER_WAIT_SECONDS)."
            )

    def _workers(self) -> dict[str, dict[str, Any]]:
        workers = self._ask(lambda: self._client.scheduler_info(n_workers=-1))["workers"]
        limits = filter(None, (worker["memory_limit"] for worker in workers.values()))
        self._memory_limit = min(limits, default=self._memory_limit)
        return workers

    def _restarts(self) -> set[float]:
        """The times at which nannies have restarted workers for using too much memory."""
        events = self._ask(lambda: self._client.get_events("worker-restart-memory"))
        return {when for when, _ in events}

    def _ask(self, request: Callable[[], Any]) -> Any:
        try:
            return request()
        except (OSError, AttributeError):  # A client that has lost its scheduler has none to ask.
            raise ClusterError("Lost the Dask scheduler. Run again to resume.") from None


def _kernel_kills() -> tuple[str, int] | None:
    """On a worker: return the kernel's boot id and its count of OOM kills."""
    with suppress(OSError):
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text()
        counters = dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))
        return kernel, int(counters.get("oom_kill", 0))
    return None
