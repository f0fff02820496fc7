"""Opening, replacing and dropping the shards of one embedded store.

The engine lets only one process open a shard, whether to read or to write. A writer opens it in
that way, while it holds the store-wide lock (the *turn*). A process that only reads opens a *view*
instead: a read-only instance that needs the turn only while it is being opened.

Each shard has a *revision*, which a writer changes before it writes anything. A reader compares the
revision before and after each request, and reopens its view if the revision has changed.
"""

import ctypes
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from qdrant_edge import CountRequest, EdgeShard

from ...core.errors import DamagedStoreError, LookalikeError, NoCollectionError, StoreError
from .leases import Leases
from .locks import POLL_SECONDS, FileLock
from .scratch import ScratchFolders
from .shard_checksums import CHECKSUMS, Seal, seal, sealed_contents, unseal, verify
from .shard_files import (
    CONFIG,
    SEGMENTS,
    WAL,
    Occupancy,
    log_is_behind,
    make_view,
    read_json,
    read_occupancy,
)
from .shard_process import external_cause, is_locked, run_engine, shows_damage
from .turns import Turns

Value = TypeVar("Value")

Revision = tuple[int, int, int]
"""The inode, size and mtime of a shard's marker file, which grows by a byte for each revision."""

_MARKER = "whole"
"""The marker file. Index format 1 created shards in place, so one without it may be incomplete."""
_UPKEEP = "upkeep."
"""Followed by a shard's name, the lock file that blocks writes while its graph is built."""
_REPLACEMENT = "next"
"""A subfolder with a shard's new files. If it survives a crash, the next opening moves them in."""

# The engine writes through memory maps of sparse files. On a full disk that kills the process
# with no error to catch, so a write is refused while there is still room.
_RESERVE = 64 << 20
_UPKEEP_STALL_SECONDS = 600.0
"""How long a write waits for a graph build that makes no progress."""
_UNLOCK_WAIT_SECONDS = 5.0
"""How long to wait for the engine's own lock, which an exiting child process may still hold."""
_HAS_VIEWS = os.name == "posix"
"""Views need symbolic links, and files that can be replaced while they are open."""


class Shard:
    """A shard's configuration and counts, read from its files without opening it in the engine."""

    def __init__(self, folder: Path, points: int, indexes: Iterable[str]) -> None:
        self.folder, self.config = folder, read_json(folder / CONFIG)
        self.occupancy: Occupancy = read_occupancy(folder, points)
        self.indexes: dict[str, Any] = dict.fromkeys(indexes)
        """The paths that have a filter index. An open shard also knows each one's type."""

    def refresh(self) -> None:
        """Bring `occupancy` and `indexes` up to date with this process's writes."""


class OpenShard(Shard):
    """A shard that the engine has opened."""

    def __init__(
        self, engine: EdgeShard, folder: Path, revision: Revision | None, with_indexes: bool
    ) -> None:
        self.engine, self.folder, self.revision = engine, folder, revision
        self.with_indexes = with_indexes
        """Whether the filter indexes were loaded. If not, `indexes` is empty."""
        self.config = read_json(folder / CONFIG)
        self.written = False
        """Whether this process began the current revision, so that further writes need no new one.
        """
        self.changes = 0
        """How many points have been written or deleted since `occupancy` was counted."""
        self._read_counts()

    def refresh(self) -> None:
        if self.changes:
            self.engine.flush()
            self._read_counts()
            self.changes = 0

    def _read_counts(self) -> None:
        info = self.engine.info()
        self.occupancy = read_occupancy(self.folder, info.points_count)
        self.indexes = {path: index.data_type for path, index in info.payload_schema.items()}


class Shards:
    """The shards of one store, one per collection. Get it from `registry.shards_of`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.turns = Turns(folder, lambda: bool(self._writable), self._close_writable)
        self.leases = Leases(folder)
        self.scratch = ScratchFolders(folder / "scratch", self.turns)
        self._root = folder / "collections"
        self._views: dict[str, OpenShard] = {}
        self._writable: dict[str, OpenShard] = {}

    def path(self, name: str) -> Path:
        """A shard's folder."""
        return self._root / name

    def names(self) -> list[str]:
        """List the collections, without taking the turn."""
        with self.translating_errors():
            if not self._root.exists():
                return []
            return sorted(filter(self._exists, os.listdir(self._root)))

    def read(
        self, name: str, action: Callable[[OpenShard], Value], with_indexes: bool = True
    ) -> Value:
        """Return what `action` reads from a shard. It may be called twice.

        An action that needs no filter index says so, and the shard may then be opened without.
        """
        self.leases.report_progress()
        with self.translating_errors(name):
            view = self._view(name, with_indexes)
            if view and self._is_current(view):
                # If a write began during the action, discard its result or error and try again.
                try:
                    result = action(view)
                except BaseException as error:
                    if not _is_failure(error) or self._is_current(view):
                        raise
                else:
                    if self._is_current(view):
                        return result
            del view
            self.require(name)
            with self.turns.hold():
                # A writing run will probably write here, and should not have to open it twice.
                writable = self.leases.held or not _HAS_VIEWS
                return action(self._open(name, writable, with_indexes))

    def peek(self, name: str, action: Callable[[Shard], Value]) -> Value:
        """Do as `read` does, but leave a sealed shard closed: opening a large one takes seconds."""
        if name not in self._views and name not in self._writable:
            with self.translating_errors(name):
                self.require(name)
                with self.turns.hold():
                    self._check(name)
                    if contents := sealed_contents(self.path(name)):
                        return action(Shard(self.path(name), **contents))
        return self.read(name, action)

    @contextmanager
    def writing(self, name: str, changes: int, room: int = 0) -> Iterator[OpenShard]:
        """Open a shard exclusively, to change `changes` points using `room` more bytes of disk."""
        self.leases.report_progress()
        with self.translating_errors(name):
            if name not in self._writable:
                self.require(name)
            if os.path.exists(f"{self.folder}/{_UPKEEP}{name}"):
                with self.blocking_writers(name):
                    pass
            with self.turns.hold():
                self.require_room(room)
                shard = self._open(name, writable=True)
                if not shard.written:
                    shard.revision, shard.written = self._begin_revision(name), True
                shard.changes += changes
                yield shard

    @contextmanager
    def blocking_writers(self, name: str) -> Iterator[None]:
        """Block writes to a shard for the length of a block, once no other process is doing so."""
        lock = FileLock(self.folder / f"{_UPKEEP}{name}")
        try:
            with (
                self.translating_errors(),
                suppress(FileNotFoundError),
            ):  # Its holder has just deleted it.
                lock.acquire(f"the graph of {name} to be built", _UPKEEP_STALL_SECONDS)
            yield
        finally:
            if lock.held:
                lock.path.unlink(missing_ok=True)
            lock.release()

    def create(self, name: str, make: Callable[[Path], None]) -> None:
        """Create a shard unless it exists. `make(path)` must create a closed shard at `path`."""
        with self.translating_errors():
            self._root.mkdir(parents=True, exist_ok=True)
            with self.turns.hold():
                if not self._exists(name):
                    self.require_room(0)
                    self.drop(name)
                    with self.scratch.path_for(name) as made:
                        make(made)
                        seal(made, "settled")
                        (made / _MARKER).touch()
                        made.rename(self.path(name))

    def drop(self, name: str) -> None:
        """Delete a shard if it exists, without opening it."""
        with self.translating_errors():
            if self.path(name).exists():
                with self.scratch.path_for(name) as dropped, self.turns.hold():
                    self._views.pop(name, None)
                    if shard := self._writable.pop(name, None):
                        shard.engine.close()
                    with suppress(FileNotFoundError):
                        self.path(name).rename(dropped)

    @contextmanager
    def closed(self, name: str) -> Iterator[Revision | None]:
        """Keep a shard's files complete and unchanged for the length of a block."""
        with self.turns.hold():
            self._close(name)
            self._check(name)
            yield _revision(self.path(name))

    def replace(self, name: str, revision: Revision | None, sealed: Path) -> bool:
        """Put a sealed shard in the place of one, unless that has changed since `revision`.

        The old files are left in the folder `sealed`. A crash leaves the old shard or the new.
        """
        with self.turns.hold():
            if revision is None or _revision(self.path(name)) != revision:
                return False
            self._close(name)
            self._begin_revision(name)
            sealed.rename(self.path(name) / _REPLACEMENT)
            self._move_replacement_in(name).rename(sealed)
            return True

    @contextmanager
    def lease(self, index: str) -> Iterator[Callable[[], None]]:
        """Wait to become an index's only writer, and yield a function that reports progress."""
        with ExitStack() as stack:
            with self.translating_errors():
                self._root.mkdir(parents=True, exist_ok=True)
                stack.enter_context(self.leases.hold(index, before_release=self._end_turn))
                self.scratch.sweep()
            yield self.leases.report_progress

    def close(self) -> None:
        """Close every shard. One that is used again is opened again."""
        self._views.clear()
        self._end_turn()

    def require(self, name: str) -> None:
        """Raise `NoCollectionError` unless the collection exists."""
        if not self._exists(name):
            self._views.pop(name, None)
            raise NoCollectionError(f"The store {self.folder} has no collection {name}.")

    def require_room(self, size: int) -> None:
        """Raise `StoreError` unless the disk has `size` bytes free, besides the reserve."""
        free, needed = shutil.disk_usage(self.folder).free, _RESERVE + size
        if free < needed:
            raise StoreError(
                f"The disk that holds {self.folder} is full: {free >> 20:,} MB are free and "
                f"{needed >> 20:,} MB are needed. Free some space and run again to resume."
            )

    @contextmanager
    def translating_errors(self, name: str | None = None) -> Iterator[None]:
        """Turn the engine's errors and panics, and the file system's errors, into `StoreError`."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, LookalikeError) or not _is_failure(error):
                raise
            if self.folder.is_dir() and not os.access(self.folder, os.W_OK):
                raise StoreError(
                    f"The store {self.folder} is read-only, and embedded Qdrant needs to write "
                    "there even to search. Copy it to a folder that you can write to."
                ) from error
            if name and shows_damage(repr(error)):
                raise DamagedStoreError(name) from error
            cause = getattr(error, "strerror", None) or external_cause(str(error)) or error
            raise StoreError(f"Cannot use the store {self.folder}: {cause}.") from error

    def _end_turn(self) -> None:
        with self.translating_errors():
            self.turns.release()

    def _exists(self, name: str) -> bool:
        return (self.path(name) / _MARKER).exists() or (self.path(name) / CHECKSUMS).exists()

    def _is_current(self, shard: OpenShard) -> bool:
        return _revision(shard.folder) == shard.revision

    def _begin_revision(self, name: str) -> Revision | None:
        self._views.pop(name, None)
        with (self.path(name) / _MARKER).open("ab") as marker:
            marker.write(b".")
        return _revision(self.path(name))

    def _view(self, name: str, with_indexes: bool) -> OpenShard | None:
        view = self._views.get(name)
        return view if view and (view.with_indexes or not with_indexes) else None

    def _open(self, name: str, writable: bool, with_indexes: bool = True) -> OpenShard:
        if shard := self._writable.get(name):
            return shard
        for other, view in list(self._views.items()):
            if not self._is_current(view):  # It would keep deleted files on the disk.
                self._views.pop(other, None)
        if not writable and (view := self._view(name, with_indexes)):
            return view
        folder = self.path(name)
        # A large shard that is being written can take a minute to open. The writer then keeps its
        # turn for as long again, so that readers cannot slow a run down by more than half.
        with self.turns.extending(2 if writable else 1):
            state = self._check(name)
            # Sealing records the filter indexes, and a writer has to keep them up to date.
            with_indexes |= writable or state != "settled"
            if writable:
                self._views.pop(name, None)
                unseal(folder)
                engine = _retry_while_locked(lambda: EdgeShard.load(os.fspath(folder)))
            elif state == "settled":
                engine = _load_view(folder, with_indexes)
            else:
                unseal(folder)
                engine = _load_view(folder, with_indexes)
                seal(folder, "settled", _contents(engine))
            shard = OpenShard(engine, folder, _revision(folder), with_indexes)
        (self._writable if writable else self._views)[name] = shard
        return shard

    def _check(self, name: str) -> Seal:
        """Verify a closed shard, recover it if it was not closed cleanly, and return its seal."""
        self.require(name)
        folder = self.path(name)
        if (folder / _REPLACEMENT).exists():
            shutil.rmtree(self._move_replacement_in(name))
        if not (folder / _MARKER).exists():
            self._begin_revision(name)
        if state := verify(folder, name):
            return state
        # It was not closed cleanly. Replay its write-ahead log in a child process, because files
        # that have no checksums may be damaged and crash the engine.
        self._begin_revision(name)
        unseal(folder)
        _retry_while_locked(lambda: run_engine(folder, name))
        if log_is_behind(folder):
            raise DamagedStoreError(name, "part of its write-ahead log is missing")
        seal(folder, "written")
        return "written"

    def _move_replacement_in(self, name: str) -> Path:
        """Swap in the new files, resuming after a crash. Return the folder with the old ones."""
        folder = self.path(name)
        replacement = folder / _REPLACEMENT
        for part in (SEGMENTS, WAL, CHECKSUMS, CONFIG):
            if (replacement / part).exists():
                with suppress(FileNotFoundError):
                    (folder / part).rename(replacement / f"old-{part}")
                (replacement / part).rename(folder / part)
        return replacement

    def _close(self, name: str) -> None:
        if shard := self._writable.pop(name, None):
            try:
                # If its folder has been deleted, there is nothing to save.
                kept = self._is_current(shard)
                if kept and shard.changes:
                    shard.engine.flush()  # Closing flushes too, but hides any failure.
                contents = _contents(shard.engine) if kept else None
            finally:
                shard.engine.close()
            if kept:
                seal(shard.folder, "written", contents)

    def _close_writable(self) -> None:
        if self._writable:
            try:
                self._close(next(iter(self._writable)))
            finally:
                self._close_writable()

    def disown(self) -> None:
        """In a forked child, never use or close the parent's shards, whose threads are gone."""
        for shard in [*self._views.values(), *self._writable.values()]:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(shard.engine))
        self._views.clear()
        self._writable.clear()
        self.leases.disown()


def _revision(folder: Path) -> Revision | None:
    try:
        stat = os.stat(f"{folder}/{_MARKER}")
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _contents(engine: EdgeShard) -> dict[str, Any]:
    """The counts to record in a seal, from which a `Shard` can be made without the engine."""
    return {"points": engine.count(CountRequest()), "indexes": sorted(engine.info().payload_schema)}


def _load_view(folder: Path, with_indexes: bool) -> EdgeShard:
    """Open a sealed shard read-only. The engine keeps the files open, so the links can then go."""
    with tempfile.TemporaryDirectory(prefix="lookalike-view-") as view:
        make_view(folder, Path(view), with_indexes)
        return EdgeShard.load(view)


def _retry_while_locked(load: Callable[[], Value]) -> Value:
    deadline = time.monotonic() + _UNLOCK_WAIT_SECONDS
    while True:
        try:
            return load()
        except Exception as error:
            if not is_locked(str(error)) or time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def _is_failure(error: BaseException) -> bool:
    """Whether this is an `Exception` or a Rust panic, whose class cannot be imported."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"
