"""Feeding batches to Dask workers, a bounded number at a time."""

import logging
import os
import queue
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import Any, TypeVar

from ..core.chunks import chunks
from ..core.progress import Progress
from ..core.threads import single_threaded_libraries
from .checks import check_access, check_versions
from .cluster import Cluster, ClusterError
from .extraction import Job
from .processes import WorkerProcesses

log = logging.getLogger("lookalike")

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Task = Callable[[Job, Sequence[Item]], Answer]

_TASK_SECONDS = 0.5
"""Long beside Dask's cost per task, short enough to share work evenly and to stop promptly."""
_FIRST_BATCH = 16
_LARGEST_BATCH = 512
_SPLIT = 8


class Workers:
    """Runs the stages of one run. The cluster starts only if one of them has work."""

    def __init__(self, cluster: Cluster, progress: Progress) -> None:
        self._cluster, self._progress = cluster, progress
        self._examples: Sequence[str] = ()
        self._stack = ExitStack()
        self._processes: WorkerProcesses | None = None
        self._client: Any = None

    def expect(self, images: int, examples: Sequence[str], neural: bool) -> None:
        """Get ready for work on at least this many images.

        `examples` are URIs that the workers of a shared cluster have to show that they can read.
        """
        self._examples = examples
        if not self._processes and self._cluster.wants_processes(images, neural):
            self._processes = WorkerProcesses(self._cluster.cores)
            self._stack.callback(self._processes.close)

    def run(
        self,
        stage: str,
        task: Task[Item, Answer],
        job: Job,
        items: Iterable[Item],
        total: int,
        *,
        batch_size: int | None = None,
        weight: Callable[[Item], int] | None = None,
        split: Callable[[Item], Iterable[Item]] | None = None,
    ) -> Iterator[tuple[list[Item], Answer | None]]:
        """Call `task(job, batch)` on the workers, and yield each batch with its answer.

        Batches are sized by how long they take, unless `batch_size` fixes their number of items.
        An item counts as one image, or as `weight(item)` of them, and `total` is their sum.

        An item that kills its worker comes alone, with None. If `split(item)` gives two or more
        smaller items, those are run in its place, until the one at fault is found.
        """
        if not total:
            return
        self._progress.stage(stage, total)
        if self._client is None:
            self._client = self._stack.enter_context(self._cluster.connect(self._processes))
        dispatch = _Dispatch(self._client, task, job, total, batch_size, weight, split)
        try:
            if not self._cluster.is_local:
                dispatch.wait_for_workers()
                check_versions(self._client)
                check_access(self._client, job, self._examples)
            for batch, answer in dispatch.results(iter(items)):
                yield batch, answer
                self._progress.advance(dispatch.images(batch))
        finally:
            dispatch.cancel()

    def close(self) -> None:
        """Stop the workers that the run started."""
        self._stack.close()


class _Dispatch:
    """One stage's tasks."""

    def __init__(
        self,
        client: Any,
        task: Task[Any, Any],
        job: Job,
        total: int,
        batch_size: int | None,
        weight: Callable[[Any], int] | None,
        split: Callable[[Any], Iterable[Any]] | None,
    ) -> None:
        self._batch_size, self._weight, self._split = batch_size, weight, split
        self._client, self._task, self._job = client, task, job
        self._name = f"lookalike-{uuid.uuid4().hex}"
        self._numbers = count()
        self._left = total
        self._size = 1 if job.settings.tile else _FIRST_BATCH
        self._threads, self._counted_at = 0, 0.0
        self._shared: Any = None
        self._running: dict[Any, list[Any]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def results(self, items: Iterator[Any]) -> Iterator[tuple[list[Any], Any]]:
        suspects: list[list[Any]] = []
        self._top_up(items)
        while self._running:
            batch, answer = self._next()
            self._top_up(items)
            if answer is None:
                suspects.append(batch)
            else:
                yield batch, answer
        # A dying worker takes innocent batches with it. Run alone, only the guilty dies again.
        while suspects:
            self._submit(suspects.pop())
            batch, answer = self._next()
            parts = batch
            if answer is None and len(batch) == 1 and self._split:
                parts = list(self._split(batch[0]))
            if answer is None and len(parts) > 1:
                suspects += chunks(parts, -(-len(parts) // _SPLIT))
            else:
                yield batch, answer

    def images(self, batch: list[Any]) -> int:
        return sum(map(self._weight, batch)) if self._weight else len(batch)

    def _take(self, items: Iterator[Any], images: int) -> list[Any]:
        if self._batch_size or not self._weight:
            return list(islice(items, self._batch_size or images))
        batch = []
        for item in items:
            batch.append(item)
            images -= self._weight(item)
            if images <= 0:
                break
        return batch

    def wait_for_workers(self) -> None:
        patience = 4 * float(os.environ.get("LOOKALIKE_RETRY_SECONDS", 30))
        for waited in count():
            if self._count_threads():
                return
            if waited == 3:
                log.warning("Waiting for the Dask cluster to have a worker.")
                self._shared_job()  # An adaptive cluster grows only when it has a task.
            if waited >= patience:
                raise ClusterError(f"The Dask cluster has had no worker for {patience:.0f} s.")
            time.sleep(1)

    def cancel(self) -> None:
        for future in [*self._running, *filter(None, [self._shared])]:
            future.release()

    def _top_up(self, items: Iterator[Any]) -> None:
        if time.monotonic() - self._counted_at > 5:
            self._count_threads()
        threads = max(1, self._threads)
        while len(self._running) < 2 * threads + 1:
            # Batches shrink towards the end, so that the threads finish together.
            size = min(self._size, max(_FIRST_BATCH // 4, self._left // (2 * threads)))
            if not (batch := self._take(items, size)):
                return
            self._left -= self.images(batch)
            self._submit(batch)

    def _submit(self, batch: list[Any]) -> None:
        number = next(self._numbers)
        call = _Call(self._task, batch, os.getpid())
        future = self._client.submit(
            _perform, call, self._shared_job(), key=(self._name, number), priority=-number
        )
        self._running[future] = batch
        future.add_done_callback(self._done.put)

    def _shared_job(self) -> Any:
        # As the result of a task it travels once per worker, and outlives any one of them.
        if self._shared is None or self._shared.status == "error":
            key = f"{self._name}-job-{next(self._numbers)}"
            self._shared = self._client.submit(_Parcel.open, _Parcel(self._job), key=key)
        return self._shared

    def _next(self) -> tuple[list[Any], Any]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        while True:
            try:
                future = self._done.get(timeout=5)
                break
            except queue.Empty:
                self.wait_for_workers()
        batch = self._running.pop(future)
        try:
            answer, seconds = future.result()
        except KilledWorker:
            return batch, None
        except (CancelledError, OSError) as error:
            raise ClusterError(f"Lost the Dask cluster: {error}. Run again to resume.") from None
        finally:
            future.release()
        images = self.images(batch)
        fitting = int(_TASK_SECONDS * images / max(seconds, 1e-6))
        smallest = 1 if self._job.settings.tile else _FIRST_BATCH // 2
        self._size = max(smallest, min(fitting, 8 * images, _LARGEST_BATCH))
        return batch, answer

    def _count_threads(self) -> int:
        try:
            self._threads = sum(self._client.nthreads().values())
        except (OSError, AttributeError):  # A client that has lost its scheduler has none to ask.
            raise ClusterError("Lost the Dask scheduler. Run again to resume.") from None
        self._counted_at = time.monotonic()
        return self._threads


@dataclass
class _Parcel:
    """Dask searches lists and tuples for futures, item by item. It leaves a class alone."""

    content: Any

    def open(self) -> Any:
        return self.content


@dataclass
class _Call:
    task: Task[Any, Any]
    batch: list[Any]
    client_process: int


def _perform(call: _Call, job: Job) -> tuple[Any, float]:
    if os.getpid() != call.client_process:
        _cap_threads_for_good()
    start = time.perf_counter()
    return call.task(job, call.batch), time.perf_counter() - start


@cache
def _cap_threads_for_good() -> ExitStack:
    stack = ExitStack()
    stack.enter_context(single_threaded_libraries())
    return stack
