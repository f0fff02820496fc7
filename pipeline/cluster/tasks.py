"""Sending batches to Dask as tasks, performing them on a worker, and collecting the answers.

Everything travels as pickled bytes. Dask then neither searches a batch for futures nor unpickles it
on the scheduler, and a worker can be checked before it has to import anything of ours.
"""

import pickle
import queue
import threading
import time
import uuid
import weakref
from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ...core.pixels import Pixels
from ...core.threads import single_threaded_libraries
from ..execution.extraction import Job
from .checks import Unfit, check_worker, refuse, with_version_check
from .connection import ClusterError
from .health import Health

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Task = Callable[[Job, Sequence[Item]], Answer]

_WATCH_SECONDS = 1
_THIS_PROCESS = uuid.uuid4().hex
"""Identifies this process. A process id would not do, since containers repeat them."""
_opening = threading.Lock()
_open_stages: dict[int, "_Stage"] = {}


class Cost(NamedTuple):
    """What a task took."""

    seconds: float
    warmed_up: bool
    """Whether the worker had run a batch before, so that `seconds` excludes loading models."""
    batch_bytes: int
    answer_bytes: int


class Finished(NamedTuple):
    """A task that has ended."""

    batch: list[Any]
    answer: Any = None
    cost: Cost | None = None
    """None if the task's worker died."""
    deaths: int = 0
    """How many workers died with it before the scheduler gave up."""


@dataclass
class _Stage:
    """What all the tasks of a stage share."""

    name: str
    task: Task[Any, Any]
    job: Job
    examples: Sequence[str] | None
    """URIs that each worker has to show that it can read. None if workers need no checks."""
    client_process: str
    warmed_up: bool = False

    @cached_property
    def unfit(self) -> Unfit | None:
        """What keeps this worker from doing the work."""
        return None if self.examples is None else check_worker(self.job, self.examples)


class Tasks:
    """The tasks of one stage that are in flight."""

    def __init__(
        self,
        client: "Client",
        health: Health,
        task: Task[Any, Any],
        job: Job,
        examples: Sequence[str] | None,
    ) -> None:
        self._client, self._health = client, health
        self._stage = _Stage(uuid.uuid4().hex, task, job, examples, _THIS_PROCESS)
        self._perform = _perform if examples is None else with_version_check(_perform)
        self._numbers = count()
        self._sent_stage: Future[array[int]] | None = None
        self._running: dict[Future[bytes], list[Any]] = {}
        self._ended: queue.SimpleQueue[tuple[Future[bytes], bytes | Exception]]
        self._ended = queue.SimpleQueue()

    def __len__(self) -> int:
        return len(self._running)

    def submit(self, batch: list[Any]) -> None:
        """Submit a batch. An empty one tests the workers by describing a picture of noise."""
        number = next(self._numbers)
        future = self._client.submit(
            self._perform,
            self._stage_future(),
            pickle.dumps(batch, pickle.HIGHEST_PROTOCOL),
            key=(f"lookalike-{self._stage.name}", number),
            priority=-number,
        )
        self._running[future] = batch
        self._client.loop.add_callback(self._fetch, future)  # pyright: ignore

    def next(self) -> Finished:
        """Wait for a task to end."""
        while True:
            try:
                future, outcome = self._ended.get(timeout=_WATCH_SECONDS)
            except queue.Empty:
                self._submit_again(self._health.stuck_tasks())
                continue
            if (batch := self._running.pop(future, None)) is None:
                continue  # It has been submitted again.
            if isinstance(outcome, Exception):
                return self._failed(batch, outcome)
            self._health.note_answer()
            reply = pickle.loads(outcome)
            if isinstance(reply, tuple):
                answer, seconds, warmed_up, batch_bytes = reply
                return Finished(batch, answer, Cost(seconds, warmed_up, batch_bytes, len(outcome)))
            self._drop_examples(refuse(reply, self._stage.job))
            self.submit(batch)

    def cancel(self) -> None:
        """Take back the tasks that have not started."""
        for future in self._running:
            future.release()
        self._forget_stage()

    async def _fetch(self, future: "Future[bytes]") -> None:
        # On the client's event loop, so that waiting for one answer holds up nothing else.
        try:
            outcome: Any = await self._client.gather(future, asynchronous=True)  # pyright: ignore
        except Exception as error:
            outcome = error
            if isinstance(error, CancelledError | OSError) and future.status != "error":
                outcome = ClusterError("Lost the Dask scheduler. Run again to resume.")
        self._ended.put((future, outcome))
        future.release()

    def _failed(self, batch: list[Any], error: Exception) -> Finished:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            if self._sent_stage and error.task == self._sent_stage.key:
                self._forget_stage()
            return Finished(batch, deaths=error.allowed_failures + 1)
        if isinstance(error, MemoryError):
            raise self._health.memory_error("A worker ran out of memory.") from None
        raise error

    def _stage_future(self) -> "Future[array[int]]":
        from distributed.protocol.pickle import dumps

        # As a task's result, the stage is sent once to each worker, and Dask recomputes it if the
        # worker that holds it dies.
        if self._sent_stage is None or self._sent_stage.status == "error":
            key = f"lookalike-stage-{next(self._numbers)}-{self._stage.name}"
            self._sent_stage = self._client.submit(array, "B", dumps(self._stage), key=key)
        return self._sent_stage

    def _forget_stage(self) -> None:
        if self._sent_stage:
            self._sent_stage.release()
        self._sent_stage = None

    def _drop_examples(self, uris: set[str]) -> None:
        examples = self._stage.examples or ()
        if uris.intersection(examples):
            self._stage = replace(self._stage, examples=[e for e in examples if e not in uris])
            self._forget_stage()

    def _submit_again(self, keys: set[Any]) -> None:
        stuck = [future for future in self._running if future.key in keys]
        if self._sent_stage and self._sent_stage.key in keys:
            self._forget_stage()
            stuck = list(self._running)
        for future in stuck:
            future.release()
            self.submit(self._running.pop(future))


def _perform(pickled_stage: "array[int]", pickled_batch: bytes) -> bytes:
    """Do one task, on a worker. The reply is a tuple, or else the reason for refusing."""
    with _opening:
        stage = _open(pickled_stage)
        if stage.unfit:
            return pickle.dumps(stage.unfit)
    if stage.client_process != _THIS_PROCESS:
        _limit_library_threads()
    batch, warmed_up, start = pickle.loads(pickled_batch), stage.warmed_up, time.perf_counter()
    answer = stage.task(stage.job, batch) if batch else _describe_noise(stage.job)
    reply = answer, time.perf_counter() - start, warmed_up, len(pickled_batch)
    stage.warmed_up = True
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


def _open(pickled_stage: "array[int]") -> _Stage:
    """Unpickle a stage once per worker, and cache it until Dask releases the pickle.

    A weak reference drops the stage and its models at that point. `bytes` cannot be weakly
    referenced, which is why the pickle is in an `array`.
    """
    if id(pickled_stage) not in _open_stages:
        _open_stages[id(pickled_stage)] = pickle.loads(pickled_stage)
        weakref.finalize(pickled_stage, _open_stages.pop, id(pickled_stage))
    return _open_stages[id(pickled_stage)]


def _describe_noise(job: Job) -> None:
    """Load and use the job's descriptors. All that matters is whether the worker survives."""
    noise = Pixels(np.random.default_rng(0).integers(256, size=(256, 384, 3), dtype=np.uint8))
    for encoding in job.encodings:
        with suppress(Exception):
            encoding.descriptor.describe_many([noise])


@cache
def _limit_library_threads() -> ExitStack:
    stack = ExitStack()
    stack.enter_context(single_threaded_libraries())
    return stack
