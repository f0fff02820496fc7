"""Deciding how many items go into a task, and how many tasks are in flight."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from .tasks import Cost

Item = TypeVar("Item")

# A local task is short, to share work evenly and to stop promptly. On a shared cluster it is
# longer, so that the client's cost per task stays small when hundreds of workers answer.
_LOCAL_SECONDS, _LOCAL_IMAGES = 0.5, 512
_SHARED_SECONDS, _SHARED_IMAGES = 3.0, 2048
_FIRST_IMAGES = 16
_FASTEST_GROWTH = 8
_LARGEST_TASK_BYTES = 4 << 20

_LEAST_THREADS_ADDED = 16
"""The backlog is sized to make an adaptive cluster double, and grow by at least this many threads.
"""
_BACKLOG_BYTES = 64 << 20
"""A limit on the pickled batches and answers of that backlog, which the client has to hold."""
_BACKLOG_TASKS_PER_THREAD = 8


class Batches(Generic[Item]):
    """Cuts a stage's items into batches, whose size follows what earlier batches cost."""

    def __init__(
        self,
        items: Iterable[Item],
        total: int,
        *,
        shared: bool,
        tiled: bool,
        batch_size: int | None,
        weight: Callable[[Item], int] | None,
    ) -> None:
        self._items, self._left = iter(items), total
        self._shared, self._batch_size, self._weight = shared, batch_size, weight
        self._seconds = _SHARED_SECONDS if shared else _LOCAL_SECONDS
        self._largest = _SHARED_IMAGES if shared else _LOCAL_IMAGES
        # An image that is cut into tiles can be a whole task's work.
        self._smallest = 1 if tiled else _FIRST_IMAGES // 2
        self._size = 1 if tiled else _FIRST_IMAGES
        self._seconds_per_image = self._bytes_per_image = 0.0

    def images(self, batch: list[Item]) -> int:
        """How many images a batch stands for."""
        return sum(map(self._weight, batch)) if self._weight else len(batch)

    def take(self, threads: int) -> list[Item]:
        """Return the next batch, which is empty once the items have run out."""
        # Batches shrink towards the end, so that the threads finish together.
        least = max(_FIRST_IMAGES // 4, self._size // 8)
        wanted = min(self._size, max(least, self._left // (2 * threads)))
        if self._batch_size or not self._weight:
            batch = list(islice(self._items, self._batch_size or wanted))
        else:
            batch = []
            for item in self._items:
                batch.append(item)
                wanted -= self._weight(item)
                if wanted <= 0:
                    break
        self._left -= self.images(batch)
        return batch

    def learn(self, images: int, cost: Cost) -> None:
        """Update the batch size from a finished batch, aiming at the target duration of a task."""
        images = max(1, images)
        share = min(self._seconds / max(cost.seconds, 1e-6), _LARGEST_TASK_BYTES / cost.batch_bytes)
        fitting = max(self._smallest, min(int(images * share), self._largest))
        # A few images say little about the rest, so sizes rise in steps.
        self._size = min(fitting, max(self._size, _FASTEST_GROWTH * images))
        # The rates that size the backlog are recorded only once the batch size has stopped growing,
        # so that the backlog is not filled with the first, small batches.
        if cost.warmed_up and (self._size == fitting or self._batch_size):
            self._seconds_per_image = cost.seconds / images
            self._bytes_per_image = (cost.batch_bytes + cost.answer_bytes) / images

    def stay_below(self, images: int) -> None:
        """Keep batches well under a size that has proved too large for a worker."""
        self._largest = max(self._smallest, min(self._largest, images // 2))
        self._size = min(self._size, self._largest)

    def wants_more(self, tasks: int, images: int, threads: int) -> bool:
        """Whether to submit another task, with this many tasks and images in flight.

        Two tasks a thread keep the workers busy. But an adaptive cluster asks for one thread for
        each `target-duration` of work that its scheduler knows of, so it grows only if it is also
        given a backlog. A client cannot tell whether a shared cluster is adaptive.
        """
        if tasks <= 2 * threads:
            return True
        if not self._shared:
            return False
        target = _adaptive_target_seconds()
        larger = threads + max(threads, _LEAST_THREADS_ADDED)
        return (
            (self._left + images) * self._seconds_per_image > threads * target
            and images * self._seconds_per_image < larger * target
            and images * self._bytes_per_image < _BACKLOG_BYTES
            and tasks < larger * _BACKLOG_TASKS_PER_THREAD
        )


def _adaptive_target_seconds() -> float:
    import dask.config
    from dask.utils import parse_timedelta

    return parse_timedelta(dask.config.get("distributed.adaptive.target-duration"))
