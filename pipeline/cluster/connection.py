"""Getting a Dask client: the caller's, a scheduler's, or a cluster on this machine."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.errors import LookalikeError, UsageError, require_range
from ...core.threads import single_threaded_libraries
from .processes import WorkerProcesses

if TYPE_CHECKING:
    from distributed import Client

# Threads start at once, but contend for the GIL. Processes take half a second longer to start,
# which pays off once images × (cores − 1) reaches this number.
_WORTH_PROCESSES = 4000
_FEWEST_FOR_PROCESSES = 1000
_START_SECONDS = 300

_LOCAL_CONFIG = {
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Dask would keep its last thousand messages, each with a batch of images' payloads.
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "10s",
}


class ClusterError(LookalikeError):
    """The Dask cluster is unreachable, or its workers cannot do the work."""


def retry_seconds() -> float:
    """How long to wait for a scheduler that does not answer, or for workers that have paused."""
    return _seconds("LOOKALIKE_RETRY_SECONDS", 30)


def worker_wait_seconds() -> float:
    """How long to wait for a cluster that has no worker. A batch system may queue for hours."""
    return _seconds("LOOKALIKE_WORKER_WAIT_SECONDS", 6 * 3600)


def _seconds(variable: str, default: float) -> float:
    text = os.environ.get(variable) or default
    with suppress(ValueError):
        if (seconds := float(text)) >= 0:
            return seconds
    raise UsageError(f"{variable} must be a number of seconds, not {text!r}.")


@dataclass(frozen=True)
class Cluster:
    """Where to run. With nothing set, on all of this machine's cores."""

    workers: int | None = None
    processes: bool | None = None
    scheduler: str | None = None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        local = self.workers is not None or self.processes is not None
        if local + bool(self.scheduler) + (self.client is not None) > 1:
            raise UsageError("Give local workers, a scheduler or a client, but only one of them.")
        if self.workers is not None:
            require_range("--workers", self.workers, 1, 1024)

    @property
    def is_local(self) -> bool:
        """Whether the run starts its own workers."""
        return not self.scheduler and self.client is None

    @property
    def cores(self) -> int:
        """How many local workers there are."""
        from dask.system import CPU_COUNT

        return self.workers or CPU_COUNT

    def wants_processes(self, images: int, neural: bool) -> bool:
        """Whether to start worker processes, for work on this many images."""
        if not (self.is_local and images):
            return False
        if self.processes is not None:
            return self.processes
        if neural:  # Each process would load the model, and a network hardly holds the GIL.
            return False
        return images >= _FEWEST_FOR_PROCESSES and images * (self.cores - 1) >= _WORTH_PROCESSES

    @contextmanager
    def connect(self, processes: WorkerProcesses | None = None) -> Iterator["Client"]:
        """Yield a client. A local cluster's workers are `processes`, or else threads."""
        with single_threaded_libraries():
            if self.client is not None:
                yield self.client
            elif self.scheduler:
                with _quiet_dask(), _scheduler_client(self.scheduler) as client:
                    yield client
            else:
                with _quiet_dask(), _local_client(self.cores, processes) as client:
                    yield client


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask would log its every step, and a traceback for each fault that a run reports itself."""
    import distributed  # noqa: F401  Importing it sets the levels of its logs.

    with ExitStack() as stack:
        for dask_log in map(logging.getLogger, ["distributed", "distributed.client"]):
            stack.callback(dask_log.setLevel, dask_log.level)
            dask_log.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _local_client(cores: int, processes: WorkerProcesses | None) -> Iterator["Client"]:
    import dask.config
    from distributed import Client, Security, SpecCluster

    from .local_nodes import LocalScheduler, LocalWorker

    if processes:
        # Whoever can connect to a scheduler or a worker can run code in it. These ports ask for a
        # certificate that is made for this run, and that only its workers are given.
        security = Security.temporary()
        network = {"protocol": "tls", "host": "127.0.0.1", "security": security}
        workers = {}
    else:
        # Threads pass their messages in memory, so no port is opened.
        security = Security(require_encryption=False)
        network = {"protocol": "inproc", "security": security}
        options = network | {"nthreads": cores, "memory_limit": 0}
        workers = {0: {"cls": LocalWorker, "options": options}}
    scheduler = {"cls": LocalScheduler, "options": network | {"port": 0, "dashboard": False}}

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
            cluster = SpecCluster(
                workers,
                scheduler,
                security=security,
                silence_logs=logging.CRITICAL,  # pyright: ignore[reportArgumentType]
            )
            stack.enter_context(cluster)
            if processes:
                processes.join(cluster.scheduler_address, security, dask.config.config)
                stack.callback(processes.close)
            client = Client(cluster, set_as_default=False)
            stack.callback(client.close)
        deadline = time.monotonic() + _START_SECONDS
        while processes and len(client.scheduler_info(cores)["workers"]) < cores:
            if not processes.alive or time.monotonic() > deadline:
                raise ClusterError("The worker processes did not start. Try --threads.")
            time.sleep(0.01)
        yield client


@contextmanager
def _scheduler_client(address: str) -> Iterator["Client"]:
    from distributed import Client

    timeout = retry_seconds()
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"Cannot reach the Dask scheduler at {address}: {error}.") from None
    try:
        yield client
    finally:
        client.close()
