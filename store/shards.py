"""The open shards of one embedded store, shared by everything in this process that uses it."""

import atexit
import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from qdrant_edge import EdgeConfig, EdgeShard

from ..core.errors import DamagedStoreError, LookalikeError, NoCollectionError, StoreError
from .turns import Turns

# Written last and deleted first, so that a shard that was only half made or dropped never shows.
_WHOLE = "whole"

# The engine writes through memory maps of sparse files. On a full disk that kills the process
# with no error to catch, so a write is refused while there is still room.
_RESERVE = 64 << 20

_NOT_DAMAGE = [
    "WouldBlock",
    *map(os.strerror, (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.EMFILE, errno.ENOMEM)),
]


class Shards:
    """One folder per collection. The engine admits one opener, so processes take turns."""

    _open: ClassVar[dict[tuple[int, Path], "Shards"]] = {}
    _registry_lock = threading.Lock()

    @classmethod
    def of(cls, folder: Path) -> "Shards":
        """Return this process's one instance for a folder."""
        with cls._registry_lock:
            # A forked child must not use its parent's shards: a query on one would hang.
            key = os.getpid(), folder
            if key not in cls._open:
                cls._open[key] = cls(folder)
            return cls._open[key]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.turns = Turns(folder, self._close_all)
        self._root = folder / "collections"
        self._shards: dict[str, EdgeShard] = {}
        atexit.register(self.turns.release)

    def names(self) -> list[str]:
        """List the collections, without taking the turn."""
        with self.explaining():
            if not self._root.exists():
                return []
            return sorted(path.name for path in self._root.iterdir() if (path / _WHOLE).exists())

    def prepare(self) -> None:
        """Create the store's folder."""
        with self.explaining():
            self._root.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def use(self, name: str, room: int | None = None) -> Iterator[EdgeShard]:
        """Have a shard to oneself. A writer says how many bytes of `room` it needs."""
        if name not in self._shards and name not in self.names():
            raise NoCollectionError(f"The store {self.folder} has no collection {name}.")
        with self.explaining(), self.turns.hold(writing=room is not None):
            if room is not None:
                self._require_room(room)
            if name not in self._shards:
                self._shards[name] = self._load(name)
                self.turns.restart_slice()
            yield self._shards[name]

    def create(self, name: str, config: EdgeConfig) -> None:
        """Create a shard, unless it exists."""
        self.prepare()
        path = self._root / name
        with self.explaining(), self.turns.hold():
            if not (path / _WHOLE).exists():
                self._require_room(0)
                self.drop(name)
                path.mkdir()
                self._shards[name] = EdgeShard.create(os.fspath(path), config)
                (path / _WHOLE).touch()

    def drop(self, name: str) -> None:
        """Delete a shard, if it exists."""
        path = self._root / name
        if path.exists():
            with self.explaining(), self.turns.hold():
                if shard := self._shards.pop(name, None):
                    shard.close()
                (path / _WHOLE).unlink(missing_ok=True)
                shutil.rmtree(path)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the engine's bare exceptions, and the file system's, into `StoreError`."""
        try:
            yield
        except LookalikeError:
            raise
        except Exception as error:
            if self.folder.is_dir() and not os.access(self.folder, os.W_OK):
                raise StoreError(
                    f"The store {self.folder} is read-only, and embedded Qdrant needs to write "
                    "there even to search. Copy it to a folder that you can write to."
                ) from error
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"Cannot use the store {self.folder}: {cause}.") from error

    def _load(self, name: str) -> EdgeShard:
        try:
            return EdgeShard.load(os.fspath(self._root / name))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A Rust panic is not an `Exception`.
            if any(sign in str(error) for sign in _NOT_DAMAGE):
                raise
            raise DamagedStoreError(name) from error

    def _require_room(self, size: int) -> None:
        free, needed = shutil.disk_usage(self.folder).free, _RESERVE + size
        if free < needed:
            raise StoreError(
                f"The disk that holds {self.folder} is full: {free >> 20:,} MB are free and "
                f"{needed >> 20:,} MB are needed. Free some space and run again to resume."
            )

    def _close_all(self) -> None:
        while self._shards:
            self._shards.popitem()[1].close()
