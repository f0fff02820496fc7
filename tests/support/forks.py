"""Real `lookalike` processes that start at once, forked from one that has done the importing."""

import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from lookalike.app import cli

from .command import Result
from .crashes import crashing_at

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["lookalike.app.cli", "lookalike.pipeline", "lookalike.search", "distributed", "qdrant_client"]
)


class Fork:
    """A running command. Leaving its `with` block kills it.

    With `killed_at`, it gets SIGKILL just before that write to the store, counted from 0.
    """

    def __init__(self, *arguments, killed_at=None):
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        self._out.touch()
        self._err.touch()
        setting = dict(os.environ), list(map(str, arguments)), self._out, self._err, killed_at
        self._process = _CONTEXT.Process(target=_main, args=setting)
        self._process.start()

    @property
    def running(self):
        return self._process.is_alive()

    @property
    def result(self):
        """What it has printed so far."""
        return Result(self._process.exitcode, self._out.read_text(), self._err.read_text())

    def signal(self, number):
        os.kill(self._process.pid, number)

    def finish(self, timeout=180):
        self._process.join(timeout)
        return self.result

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._folder.cleanup()


def _main(environment, arguments, out, err, killed_at):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate([out, err], 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["lookalike", *arguments]
    kill = partial(os.kill, os.getpid(), signal.SIGKILL)
    with nullcontext() if killed_at is None else crashing_at(killed_at, kill):
        cli.main()
