"""Dask workers as local processes that start together, from one set of imports.

Dask's nannies would start an interpreter for each, once the cluster is wanted, and each would run
the user's script again, unless it has a `__main__` guard. A supervisor instead does the importing
while the run is still planning, and then forks.

Nothing outlives a run that is killed: the supervisor watches the run, and each worker watches the
supervisor.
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
import threading
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.pixels import Pixels

if TYPE_CHECKING:
    from distributed import Security

# Elsewhere there is no fork, or the system's libraries do not survive one.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_PRELOADED = ["cv2", ".local_nodes", "...core.reading.table_files"]
_WATCH_SECONDS = 0.2
_NO_SCHEDULER = 69
"""The exit status of a worker with no scheduler. It is not restarted, as that would fail too."""


class WorkerProcesses:
    """The run's handle on the supervisor process, which starts and restarts the workers."""

    def __init__(self, count: int) -> None:
        call = f"supervise({count}, {os.getpid()})"
        program = f"import gc; gc.disable(); import {__name__} as it; it.{call}"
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

    def join(self, scheduler: str, security: "Security", config: dict[str, Any]) -> None:
        """Have the workers connect to a scheduler, with this configuration of Dask.

        The credentials go through a pipe, where other users cannot read them.
        """
        assert self._supervisor.stdin
        with suppress(BrokenPipeError), self._supervisor.stdin as pipe:
            pickle.dump((scheduler, security, config), pipe)

    def close(self) -> None:
        """End the workers, whatever they are doing."""
        with self._supervisor:
            self._supervisor.terminate()


def supervise(count: int, run: int) -> None:
    """Keep `count` workers running for as long as the process `run` lives."""
    for name in _PRELOADED:
        import_module(name, __package__)
    _ = Pixels(np.zeros((1, 1, 3), np.uint8)).grey  # Numba sets itself up at its first kernel.
    gc.freeze()
    while not multiprocessing.connection.wait([sys.stdin.fileno()], _WATCH_SECONDS):
        if os.getppid() != run:
            return
    try:
        connection = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):  # The run ended before it needed workers.
        return
    stopping = False

    def stop(*_: object) -> None:
        # Python discards an exception that is raised in a fork hook or a finaliser, so exiting
        # alone could miss the signal, and the run would wait for ever.
        nonlocal stopping
        stopping = True
        sys.exit()

    signal.signal(signal.SIGTERM, stop)
    with tempfile.TemporaryDirectory(prefix="lookalike-") as scratch:
        workers: dict[Any, Any] = {}
        try:
            # When the run dies, this process is reparented and `getppid` changes.
            while os.getppid() == run and not stopping:
                while len(workers) < count:
                    worker = _CONTEXT.Process(target=_work, args=(*connection, scratch))
                    worker.start()
                    workers[worker.sentinel] = worker
                for sentinel in multiprocessing.connection.wait(list(workers), _WATCH_SECONDS):
                    ended = workers.pop(sentinel)
                    ended.join()
                    if ended.exitcode == _NO_SCHEDULER:
                        return
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for worker in multiprocessing.active_children():
                worker.kill()
                worker.join()


def _work(scheduler: str, security: "Security", config: dict[str, Any], scratch: str) -> None:
    import dask.config

    from .local_nodes import LocalWorker

    async def serve() -> None:
        async with LocalWorker(
            scheduler, nthreads=1, host="127.0.0.1", security=security, memory_limit=0
        ) as worker:
            await worker.finished()

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    # Workers are killed, so it is the supervisor that has to remove their temporary files.
    tempfile.tempdir = scratch
    gc.enable()
    dask.config.set(config)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        asyncio.run(serve())
    except Exception as error:
        logging.getLogger("lookalike").error(f"A worker failed: {error}")
    sys.exit(_NO_SCHEDULER)


def _end_with_supervisor() -> None:
    _CONTEXT.parent_process().join()
    os._exit(1)
