"""Keeping libraries to one thread each, where Lookalike runs one thread per core itself."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Cap OpenCV's and BLAS's thread pools for the length of a block."""
    import cv2
    from threadpoolctl import threadpool_limits

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)
