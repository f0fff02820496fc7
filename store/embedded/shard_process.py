"""Running the engine in a child process, for work that is long or that may crash it."""

import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import IO

from ...core.errors import DamagedStoreError, StoreError
from .locks import StallDetector

Stream = int | IO[bytes]

_SCRIPT = Path(__file__).with_name("shard_worker.py")
_STALL_SECONDS = 600.0
_LOCKED = "WouldBlock"

_SYSTEM_ERRORS = ("ENOSPC", "EDQUOT", "EFBIG", "EACCES", "EPERM", "EROFS", "EMFILE", "ENFILE")
_EXTERNAL_CAUSES = {
    _LOCKED: "another process has it open",
    "Out of memory": "there is not enough memory",
    "memory allocation of": "there is not enough memory",
} | {
    text: text
    for name in (*_SYSTEM_ERRORS, "ENOMEM", "EAGAIN")
    for text in [os.strerror(getattr(errno, name))]
}
_SIGNS_OF_DAMAGE = ("Service runtime error", "Inconsistent storage", "Storage file not found")
_CRASHES = ("SIGBUS", "SIGSEGV", "SIGABRT", "SIGILL", "SIGFPE")


def external_cause(message: str) -> str | None:
    """Return the cause that an engine error names, if it is not damage: a full disk, say."""
    return next((cause for sign, cause in _EXTERNAL_CAUSES.items() if sign in message), None)


def shows_damage(message: str) -> bool:
    """Whether an error or a Rust panic means that files are damaged.

    The engine's errors are all of one class, so only their words tell them apart.
    """
    signs = (*_SIGNS_OF_DAMAGE, "PanicException")
    return any(sign in message for sign in signs) and not external_cause(message)


def is_locked(message: str) -> bool:
    """Whether an error means that another process has the shard open."""
    return _LOCKED in message or _EXTERNAL_CAUSES[_LOCKED] in message


def start_python(
    arguments: list[str],
    stdin: Stream = DEVNULL,
    stdout: Stream = DEVNULL,
    stderr: Stream = DEVNULL,
) -> subprocess.Popen[bytes]:
    """Start Python with this process's `sys.path`, where Ctrl-C does not reach it."""
    path = os.pathsep.join(filter(None, map(str, sys.path)))
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        bufsize=0,
        env=os.environ | {"PYTHONPATH": path},
        start_new_session=True,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
    )


def run_engine(
    folder: Path,
    collection: str,
    indexes: Mapping[str, str] | None = None,
    optimize: bool = False,
    copy_to: Path | None = None,
    cancelled: Callable[[], bool] = bool,
) -> None:
    """Open a shard in a child process, which replays its write-ahead log, and close it again.

    The child ends at once on Ctrl-C, when `cancelled()` is true, and when this process is killed.

    Args:
        folder: The shard.
        collection: Its name, for messages.
        indexes: The payload indexes to build, as a mapping from path to type.
        optimize: Whether to build HNSW graphs and compact segments.
        copy_to: Another shard, to which every point is written.
        cancelled: Polled while the child works.
    """
    job = {
        "folder": os.fspath(folder),
        "indexes": dict(indexes or {}),
        "optimize": optimize,
        "copy_to": copy_to and os.fspath(copy_to),
    }
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        start_python(
            [os.fspath(_SCRIPT), str(os.getpid()), json.dumps(job)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
        ) as supervisor,
    ):
        try:
            _wait(supervisor, collection, cancelled)
        finally:
            with suppress(OSError):
                assert supervisor.stdin
                supervisor.stdin.write(b".")
        output.seek(0)
        errors.seek(0)
        printed, message = output.read().split(), errors.read().decode(errors="replace")
    # The supervisor prints the worker's exit status, which is negative after a signal.
    status = int(printed[-1]) if printed and not supervisor.returncode else supervisor.returncode
    if not status:
        return
    crashed = any(-status == getattr(signal, name, None) for name in _CRASHES)
    cause = external_cause(message)
    if not cause and (crashed or shows_damage(message)):
        raise DamagedStoreError(collection)
    cause = cause or message.strip().rpartition("\n")[2] or f"it ended with status {status}"
    raise StoreError(f"The engine failed on the collection {collection}: {cause}.")


def _wait(process: subprocess.Popen[bytes], collection: str, cancelled: Callable[[], bool]) -> None:
    detector = StallDetector(_STALL_SECONDS)
    while not cancelled():
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
            return
        if problem := detector.diagnose(process.pid):
            process.send_signal(getattr(signal, "SIGCONT", signal.SIGTERM))  # So that it can end.
            raise StoreError(f"Process {process.pid}, which works on {collection}, {problem}")
    raise StoreError(f"The work on {collection} was cancelled.")
