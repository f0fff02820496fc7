"""Feeding batches to Dask workers, a bounded number at a time."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Generic

from ...core.chunks import chunks
from ...core.progress import Progress
from ..execution.extraction import Job
from .batches import Batches
from .connection import Cluster
from .health import Health
from .processes import WorkerProcesses
from .tasks import Answer, Finished, Item, Task, Tasks

_SPLIT = 8
_MOST_SUSPECTS = 16
_MOST_OUT_OF_MEMORY = 3
_OUT_OF_MEMORY = "The workers run out of memory, even on one image at a time."


class Workers:
    """Runs the stages of one run. The cluster starts only if one of them has work."""

    def __init__(self, cluster: Cluster, progress: Progress) -> None:
        self._cluster, self._progress = cluster, progress
        self._examples: Sequence[str] = ()
        self._stack = ExitStack()
        self._processes: WorkerProcesses | None = None
        self._client: Any = None

    @property
    def is_local(self) -> bool:
        """Whether the run starts its own workers."""
        return self._cluster.is_local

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

        An item that kills its worker is yielded as a batch of one, with the answer None. One that
        only needs more memory than a worker has is not yielded: the stage ends with a
        `ClusterError`.

        Args:
            stage: The name to show in the progress bar.
            total: The sum of the items' weights.
            batch_size: A fixed number of items per batch. By default, sizes follow how long batches
                take.
            weight: How many images an item counts as. By default, one.
            split: Divides an item that kills its worker into smaller items, which are run in its
                place until the one at fault is found.
        """
        if not total:
            return
        self._progress.stage(stage, total)
        if self._client is None:
            self._client = self._stack.enter_context(self._cluster.connect(self._processes))
        processes, shared = self._processes, not self._cluster.is_local
        health = Health(self._client, lambda: processes is None or processes.alive)
        tasks = Tasks(self._client, health, task, job, list(self._examples) if shared else None)
        tiled = bool(job.settings.tile)
        batches = Batches(
            items, total, shared=shared, tiled=tiled, batch_size=batch_size, weight=weight
        )
        try:
            for finished in _Dispatch(batches, tasks, health, split).results():
                yield finished.batch, finished.answer
                self._progress.advance(batches.images(finished.batch))
        finally:
            tasks.cancel()

    def close(self) -> None:
        """Stop the workers that the run started."""
        self._stack.close()


class _Dispatch(Generic[Item]):
    """Keeps one stage's workers busy, and finds the item at fault when a worker dies.

    A *suspect* is a batch that was in flight on a worker when it died.
    """

    def __init__(
        self,
        batches: Batches[Item],
        tasks: Tasks,
        health: Health,
        split: Callable[[Item], Iterable[Item]] | None,
    ) -> None:
        self._batches, self._tasks, self._health, self._split = batches, tasks, health, split
        self._images_in_flight = 0
        self._out_of_memory = 0

    def results(self) -> Iterator[Finished]:
        suspects: list[list[Item]] = []
        self._submit_more()
        while self._tasks:
            finished = self._tasks.next()
            images = self._batches.images(finished.batch)
            self._images_in_flight -= images
            if finished.cost:
                self._batches.learn(images, finished.cost)
            else:
                suspects.append(finished.batch)
            # Suspects are retried once nothing else is in flight, so a few can wait until the end.
            # Many of them suggest that nothing will succeed, and then no new work is submitted.
            if len(suspects) <= min(self._health.threads(), _MOST_SUSPECTS):
                self._submit_more()
            if finished.cost:
                yield finished
            if suspects and not self._tasks:
                yield from self._retry_suspects(suspects)
                suspects = []
                self._submit_more()
        if self._out_of_memory:
            raise self._health.memory_error(_OUT_OF_MEMORY)

    def _submit_more(self) -> None:
        threads = self._health.threads()
        while self._batches.wants_more(len(self._tasks), self._images_in_flight, threads):
            if not (batch := self._batches.take(threads)):
                return
            self._images_in_flight += self._batches.images(batch)
            self._tasks.submit(batch)

    def _retry_suspects(self, suspects: list[list[Item]]) -> Iterator[Finished]:
        """Run the suspects again, one at a time.

        A dying worker fails every batch that it holds. Run alone, only the one at fault fails
        again.
        """
        self._require_healthy_workers()
        for suspect in suspects:
            yield from self._isolate(suspect)

    def _isolate(self, batch: list[Item]) -> Generator[Finished, None, bool]:
        """Run a batch, splitting it recursively if its worker dies, and yield the results.

        Return whether a single item of it kills a worker.
        """
        before = self._health.memory_kills()
        finished = self._run_alone(batch)
        if finished.cost:
            yield finished
            return False
        parts = list(self._split(batch[0])) if self._split and len(batch) == 1 else batch
        if len(parts) > 1:
            found = False
            for part in chunks(parts, math.ceil(len(parts) / _SPLIT)):
                found |= yield from self._isolate(part)
            if not found:
                self._batches.stay_below(self._batches.images(batch))
            return found
        self._require_healthy_workers()
        if self._health.killed_for_memory_since(before):
            self._out_of_memory += 1
            if self._out_of_memory == _MOST_OUT_OF_MEMORY:
                raise self._health.memory_error(_OUT_OF_MEMORY)
        else:
            yield finished
        return True

    def _require_healthy_workers(self) -> None:
        """Raise if workers die even on a synthetic picture, so that no image is blamed."""
        if not self._run_alone([]).cost:
            raise self._health.memory_error(
                "The workers die even on a small made-up picture, so no image is at fault. The "
                "usual cause is too little memory."
            )

    def _run_alone(self, batch: list[Item]) -> Finished:
        """Run a batch with nothing else in flight. One death may be chance, so try twice."""
        self._tasks.submit(batch)
        finished = self._tasks.next()
        if finished.deaths == 1:
            self._tasks.submit(batch)
            finished = self._tasks.next()
        return finished
