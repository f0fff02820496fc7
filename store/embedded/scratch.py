"""Temporary folders in which shards are built, on the store's own disk so that they can be renamed.

Each is locked while it is in use. An unlocked one was left behind by a killed process.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .locks import FileLock
from .turns import Turns


class ScratchFolders:
    """The temporary folders of one store."""

    def __init__(self, root: Path, turns: Turns) -> None:
        self._root, self._turns = root, turns

    @contextmanager
    def path_for(self, name: str) -> Iterator[Path]:
        """Yield an unused path for work on the shard `name`, and delete it after the block."""
        folder = self._root / f"{name}.{uuid.uuid4().hex}"
        lock = FileLock(folder / "lock")
        try:
            with self._turns.hold():
                folder.mkdir(parents=True)
                lock.try_acquire()
            yield folder / "shard"
        finally:
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)

    def sweep(self) -> list[str]:
        """Delete the abandoned folders, and return the shard's name for each one still in use."""
        in_use = []
        with self._turns.hold():
            for folder in self._root.glob("*"):
                lock = FileLock(folder / "lock")
                with suppress(FileNotFoundError, NotADirectoryError):
                    if lock.try_acquire():
                        lock.release()
                        shutil.rmtree(folder, ignore_errors=True)
                    else:
                        in_use.append(folder.stem)
        return in_use
