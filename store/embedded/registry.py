"""The one `Shards` that a process has for each store, and what happens to it on fork and exit."""

import atexit
import os
import threading
from contextlib import suppress
from pathlib import Path

from ...core.errors import StoreError
from .shards import Shards

_instances: dict[str, Shards] = {}
_registering = threading.RLock()
_forking: list[Shards] = []


def shards_of(folder: str) -> Shards:
    """Return this process's instance for a store's folder, which all its threads share."""
    if shards := _instances.get(folder):
        return shards
    with _registering:
        return _instances.setdefault(folder, Shards(Path(folder)))


def _before_fork() -> None:
    """Close the shards that are open for writing, whose locks a child would inherit."""
    _registering.acquire()
    for shards in _instances.values():
        shards.turns.mutex.acquire()
        _forking.append(shards)
        with suppress(Exception):
            shards.turns.release()


def _after_fork() -> None:
    while _forking:
        _forking.pop().turns.mutex.release()
    _registering.release()


def _after_fork_in_child() -> None:
    global _registering
    _registering = threading.RLock()
    _forking.clear()
    while _instances:
        _instances.popitem()[1].disown()


@atexit.register
def _close_all() -> None:
    for shards in list(_instances.values()):
        with suppress(StoreError):
            shards.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
