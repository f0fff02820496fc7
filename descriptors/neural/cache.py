"""Keeping what has been worked out from a model's files, once for each machine."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import portalocker

from ...core.errors import LookalikeError

log = logging.getLogger("lookalike")

_SIZES = "sizes.json"
_SETTLED_NANOSECONDS = 2 * 10**9
"""A file's times may be this coarse, so they do not show a second change within so long."""


def cached(name: str, key: object, write: Callable[[Path], None]) -> Path:
    """Return a folder that `write` has filled, now or in an earlier call with this name and key.

    Of any number of threads and processes that ask at once, one writes and the others wait. The
    folder appears whole or not at all, and is written again if it has lost any bytes since.
    """
    entry = f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}"
    root = _chosen_root()
    if _is_whole(root / entry):
        return root / entry
    folder = _writable(root) / entry
    draft = folder.with_suffix(".draft")
    try:
        with folder.with_suffix(".lock").open("a") as lock:
            portalocker.lock(lock, portalocker.LOCK_EX)
            if not _is_whole(folder):
                _write_whole(folder, draft, write)
    except (OSError, portalocker.LockException) as error:
        raise LookalikeError(
            f"Cannot write the converted model to {folder.parent}: {error}. "
            "LOOKALIKE_CACHE_DIR chooses another folder."
        ) from error
    return folder


def file_digest(path: Path) -> bytes:
    """Return a file's SHA-256. A large file is read only if it has changed since the last time."""

    def digest() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    def write(folder: Path) -> None:
        (folder / "sha256").write_bytes(digest())

    now = path.stat()
    if now.st_size < 1 << 24 or time.time_ns() - now.st_ctime_ns < _SETTLED_NANOSECONDS:
        return digest()
    stamp = str(path.resolve()), now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns
    return (cached("digest", stamp, write) / "sha256").read_bytes()


def _write_whole(folder: Path, draft: Path, write: Callable[[Path], None]) -> None:
    for stale in (folder, draft):
        shutil.rmtree(stale, ignore_errors=True)
    draft.mkdir()
    try:
        write(draft)
        sizes = {path.name: path.stat().st_size for path in draft.iterdir()}
        (draft / _SIZES).write_text(json.dumps(sizes))
        for path in draft.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        sizes = json.loads((folder / _SIZES).read_text())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    return False


def _chosen_root() -> Path:
    if chosen := os.environ.get("LOOKALIKE_CACHE_DIR"):
        return Path(chosen).expanduser() / "networks"
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(caches, "lookalike", "networks")


def _writable(root: Path) -> Path:
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return Path(_stand_in_for(root).name)
    return root


@cache
def _stand_in_for(root: Path) -> tempfile.TemporaryDirectory[str]:
    log.warning(
        f"Cannot write to {root}, so each process converts its models again. "
        "LOOKALIKE_CACHE_DIR chooses another folder."
    )
    return tempfile.TemporaryDirectory(prefix="lookalike-")
