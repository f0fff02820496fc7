"""Real `lookalike` processes that start at once, forked from one that has done the importing."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pytest

from lookalike.app import cli

from .command import Result
from .crashes import crashing_at

_CONTEXT = multiprocessing.get_context("forkserver")

AFTER_FIRST_BATCH = (2, "hsv")
"""A point in a new index whose first descriptor is hsv: write 0 creates it, and 1 is a batch."""


@cache
def _start_fork_server():
    _CONTEXT.set_forkserver_preload(["support.preloaded"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        multiprocessing.forkserver.ensure_running()


class Fork:
    """A running command. Leaving its `with` block kills it.

    Args:
        killed_at: It gets SIGKILL just before this write to the store, counted from 0.
        paused_at: A write's number, and a part of the names of the collections whose writes
            count. It waits just before that write, until `resume` is called.
    """

    def __init__(self, *arguments, killed_at=None, paused_at=None):
        _start_fork_server()
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        self._out.touch()
        self._err.touch()
        self._pipe, far_end = _CONTEXT.Pipe()
        setting = dict(os.environ), list(map(str, arguments)), self._out, self._err
        self._process = _CONTEXT.Process(
            target=_main, args=(*setting, killed_at, paused_at, far_end)
        )
        with far_end:
            self._process.start()

    def reaches_pause(self):
        """Wait for it to pause, and return False if it ends first."""
        assert self._pipe.poll(180)
        try:
            return self._pipe.recv()
        except EOFError:
            return False

    def resume(self):
        self._pipe.send(True)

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
        self._pipe.close()
        self._folder.cleanup()


def _main(environment, arguments, out, err, killed_at, paused_at, pipe):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate([out, err], 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["lookalike", *arguments]

    @cache  # So that it pauses only once.
    def pause():
        pipe.send(True)
        pipe.recv()

    with ExitStack() as stack:
        if killed_at is not None:
            kill = partial(os.kill, os.getpid(), signal.SIGKILL)
            stack.enter_context(crashing_at(killed_at, kill))
        if paused_at is not None:
            write, collections = paused_at
            stack.enter_context(crashing_at(write, pause, collections))
        cli.main()
