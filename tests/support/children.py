"""Child processes that stop at known points."""

import multiprocessing
from contextlib import contextmanager

import pytest

may_fork = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
"""For tests that fork a process with threads, as the programs that they stand for do."""

_FORK = multiprocessing.get_context("fork")


@contextmanager
def child(steps):
    """Run a generator in a forked child, which is killed at the end.

    The value has its `pid`. `step()`, or `start_step()` and then `result()`, runs it to its next
    yield, and returns what that yields.
    """
    near, far = _FORK.Pipe()

    def serve():
        generator = steps()
        while far.recv():
            far.send(next(generator))

    def result():
        assert near.poll(120)
        return near.recv()

    def step():
        near.send(True)
        return result()

    process = _FORK.Process(target=serve)
    process.start()
    far.close()
    process.step, process.start_step, process.result = step, lambda: near.send(True), result
    try:
        yield process
    finally:
        process.kill()
        process.join()
        near.close()
