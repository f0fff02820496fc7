"""Dask workers as local processes that start together, from one set of imports.

Dask's nannies would start an interpreter for each, once the cluster is wanted. A supervisor instead
does the importing while the run is still planning, and then forks.
"""

import asyncio
import gc
import logging
import multiprocessing.connection
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from ..core.pixels import Pixels

# Elsewhere there is no fork, or the system's libraries do not survive one.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_PRELOADED = ["cv2", "distributed", "..core.shards"]


class WorkerProcesses:
    """The supervisor, as the run sees it. Its workers end with their scheduler."""

    def __init__(self, count: int) -> None:
        program = f"import gc; gc.disable(); import {__name__} as it; it.supervise({count})"
        path = os.pathsep.join(map(str, sys.path))
        self._supervisor = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            env={**_ONE_THREAD, **os.environ, "PYTHONPATH": path},
            # Ctrl-C is for the run, which then stops them.
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        """Whether there are workers, or may yet be."""
        return self._supervisor.poll() is None

    def join(self, scheduler: str, config: dict[str, Any]) -> None:
        """Have the workers connect to a scheduler, with this configuration of Dask."""
        assert self._supervisor.stdin
        with suppress(BrokenPipeError), self._supervisor.stdin as pipe:
            pickle.dump((scheduler, config), pipe)

    def close(self) -> None:
        """End the workers, whatever they are doing."""
        with self._supervisor:
            self._supervisor.terminate()


def supervise(count: int) -> None:
    """Keep `count` workers running, replacing any that is killed."""
    for name in _PRELOADED:
        import_module(name, __package__)
    _ = Pixels(np.zeros((1, 1, 3), np.uint8)).grey  # Numba sets itself up at its first kernel.
    gc.freeze()
    try:
        scheduler, config = pickle.load(sys.stdin.buffer)
    except EOFError:
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="lookalike-") as scratch:
        workers: dict[Any, Any] = {}
        try:
            while True:
                while len(workers) < count:
                    worker = _CONTEXT.Process(target=_work, args=(scheduler, config, scratch))
                    worker.start()
                    workers[worker.sentinel] = worker
                for sentinel in multiprocessing.connection.wait(list(workers)):
                    ended = workers.pop(sentinel)
                    ended.join()
                    if not ended.exitcode:
                        return
        finally:
            for worker in multiprocessing.active_children():
                worker.kill()
                worker.join()


def _work(scheduler: str, config: dict[str, Any], scratch: str) -> None:
    """Exit with 0 when the scheduler has gone or was never reached, since another would be too."""
    import dask.config
    from distributed import Worker

    async def serve() -> None:
        async with Worker(
            scheduler,
            nthreads=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
            local_directory=scratch,
        ) as worker:
            await worker.finished()

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.enable()
    dask.config.set(config)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        asyncio.run(serve())
    except Exception as error:
        logging.getLogger("lookalike").error(f"A worker failed: {error}")
