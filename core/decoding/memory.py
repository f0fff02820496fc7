"""Keeping the memory used for large pictures from growing with the number of threads.

A lock or a semaphore is not enough. glibc's allocator gives each thread its own arena and keeps
much of what the thread frees there, so every thread that had ever decoded a large picture would
hold on to that much memory. Large pictures are therefore decoded in small, dedicated thread pools.
"""

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..arrays import Bytes
from ..entries import Region
from ..pixels import Pixels
from .formats.base import Decoder

Result = TypeVar("Result")

SMALL_BYTES = 1 << 24
"""Work that needs no more memory than this is done by the thread that asks for it."""
_BUDGET_BYTES = 1 << 28
_POOL_SIZES = (8, 4, 2, 1)
_pools: dict[int, ThreadPoolExecutor] = {}


class _ThisThread(threading.local):
    pool_size = math.inf


_this_thread = _ThisThread()


def within_budget(needed_bytes: int, work: Callable[[], Result]) -> Result:
    """Call `work`, which needs about `needed_bytes` of memory, and return its result.

    It runs in the largest pool for which threads × `needed_bytes` is within the budget. With a
    budget of 256 MB, for example, work that needs 100 MB runs in the pool of two threads.

    `work` may call this function again. It then moves only to a smaller pool, so no pool can
    deadlock waiting for itself.
    """
    if needed_bytes <= SMALL_BYTES:
        return work()
    threads = next((size for size in _POOL_SIZES if size * needed_bytes <= _BUDGET_BYTES), 1)
    return work() if _this_thread.pool_size <= threads else _pools[threads].submit(work).result()


def decode_within_budget(decoder: Decoder, scale: int, work: Callable[[], Result]) -> Result:
    """Call `work`, which loads a decoder's pixels, and free them before the next picture starts."""

    def work_and_close() -> Result:
        try:
            return work()
        finally:
            decoder.close()

    return within_budget(decoder.memory(scale), work_and_close)


class TilesOnDisk(Sequence[tuple[Region, Pixels]]):
    """The tiles of a large picture, in a temporary file from which each is read when asked for."""

    def __init__(self, tiles: Iterable[tuple[Region, Bytes]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._regions: list[Region] = []
        for region, levels in tiles:
            self._regions.append(region)
            self._shape = levels.shape  # The same for every tile.
            self._file.write(levels.tobytes())

    def __len__(self) -> int:
        return len(self._regions)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[each] for each in number]
        levels = np.empty(self._shape, np.uint8)
        with self._lock:
            self._file.seek(number * levels.size)
            self._file.readinto(levels.data)
        return self._regions[number], Pixels(levels)


def _make_pools() -> None:
    """A pool starts its threads only when it is given work."""
    for size in _POOL_SIZES:
        mark_thread = partial(setattr, _this_thread, "pool_size", size)
        _pools[size] = ThreadPoolExecutor(size, "lookalike-decoding", mark_thread)


_make_pools()
if os.name == "posix":
    os.register_at_fork(after_in_child=_make_pools)  # A forked process inherits no threads.
