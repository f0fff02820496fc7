"""Suppressing the warnings that tifffile and imagecodecs log for files that they can still read."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _ThisThread(threading.local):
    is_quiet = False


_this_thread = _ThisThread()
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(lambda _: not _this_thread.is_quiet)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop their log records on this thread within the block. The user's own calls still log."""
    before, _this_thread.is_quiet = _this_thread.is_quiet, True
    try:
        yield
    finally:
        _this_thread.is_quiet = before
