"""Fetching the bytes behind a URI: a file, a URL, a row of a shard or a member of an archive."""

import math
import operator
import os
import posixpath
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import sha1
from itertools import groupby
from operator import attrgetter
from typing import Any

from .archives import read_members, require_small
from .deadlines import DEADLINE, ahead, attempt, read_deadline, within
from .errors import ReadError
from .mounts import network_mounts
from .remote import fetch, filesystem, remote_stamp
from .uris import (
    EmbeddedRow,
    Member,
    archive_member,
    canonical_uri,
    container_of,
    embedded_row,
    local_path,
)

MAX_BYTES = 2_000_000_000
_HEADER_FIRST = 64_000_000
"""A local file of more bytes is read only if its header shows a picture that can be decoded."""

# Without O_NONBLOCK, opening a FIFO waits for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_this_thread = threading.local()


class NotAFileError(ReadError):
    """The path names a folder, a pipe or a device."""


def read_bytes(uri: str) -> bytes:
    """Read one image's bytes."""
    if local_path(uri) is None or container_of(uri) or uri.startswith("~"):
        outcome = next(read_many([canonical_uri(uri)], read_deadline()))
    else:
        outcome = attempt(partial(_read_file, uri, DEADLINE))
    if isinstance(outcome, ReadError):
        raise outcome
    return outcome


def read_many(uris: Iterable[str], deadline: float) -> Iterator[bytes | ReadError]:
    """Read canonical URIs in order, giving each read that can hang `deadline` seconds.

    Files on local disks are read when asked for. URLs and files on network mounts are read ahead.
    """
    mounts = network_mounts()

    def route(uri: str) -> tuple[bool, type]:
        path = local_path(uri)
        return path is None or path.startswith(mounts), type(
            embedded_row(uri) or archive_member(uri)
        )

    read = partial(_read_file, deadline=deadline)
    for (far, kind), run in groupby(uris, route):
        if kind is EmbeddedRow:
            rows = groupby(filter(None, map(embedded_row, run)), attrgetter("shard", "column"))
            yield from _read_runs(_read_rows, [list(each) for _, each in rows], far, deadline)
        elif kind is Member:
            members = groupby(filter(None, map(archive_member, run)), attrgetter("archive"))
            yield from _read_runs(_read_members, [list(each) for _, each in members], far, deadline)
        elif far:
            yield from ahead(read, run, deadline)
        else:
            yield from (attempt(partial(read, uri)) for uri in run)


def first_bytes(uri: str, size: int) -> bytes:
    """Read the start of a file. Errors are the file system's own."""
    if (path := local_path(uri)) is None:
        return fetch(uri, size, read_deadline())
    return _read_local(path, size)


def content_hash(data: bytes) -> str:
    """Return the hash by which an image's bytes are recognised wherever they are."""
    return sha1(data, usedforsecurity=False).hexdigest()[:20]


def local_stamp(status: os.stat_result) -> str:
    """Return the change stamp of a local file.

    Size and modification time miss two files that swap names, and an edit that restores the time.
    The inode's number and its own time of change catch those.
    """
    return f"{status.st_size}-{status.st_mtime_ns};{status.st_ino}-{status.st_ctime_ns}"


def stamped_size(stamp: str) -> int | None:
    """Return the size with which a file's change stamp begins, local or remote, if it has one."""
    size = stamp.partition("-")[0]
    return int(size) if size.isdecimal() and size != stamp else None


def file_stamp(uri: str) -> str:
    """Look up the change stamp of any file. Errors are the file system's own."""
    if (path := local_path(uri)) is not None:
        return local_stamp(os.stat(path))
    files, path = filesystem(uri)
    return remote_stamp(files.info(path))


def _read_file(uri: str, deadline: float) -> bytes:
    if (path := local_path(uri)) is not None:
        return _read_local(path)
    data = fetch(uri, MAX_BYTES + 1, deadline)
    require_small(len(data), MAX_BYTES)
    return data


def _read_local(path: str, size: int | None = None) -> bytes:
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            is_folder = stat.S_ISDIR(status.st_mode)
            raise NotAFileError("a folder, not a file" if is_folder else "not a regular file")
        size = status.st_size if size is None else size
        require_small(size, MAX_BYTES)
        if size > _HEADER_FIRST:
            from .decoding import check_header  # That package reads its files through this module.

            with open(descriptor, "rb", closefd=False) as file:
                check_header(file)
            os.lseek(descriptor, 0, os.SEEK_SET)
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def _read_runs(
    reader: Callable[..., Iterator[bytes | ReadError]],
    runs: list[list[Any]],
    far: bool,
    deadline: float,
) -> Iterator[bytes | ReadError]:
    """Read runs of images, each of which lies in one shard or archive."""
    read = partial(reader, far=far, deadline=deadline)
    if far and len(runs) > 2:
        # Small shards are read side by side. The outer two may go on in other tasks.
        first, *inner, last = runs
        yield from read(first)
        contents = ahead(lambda run: list(read(run)), inner, math.inf)
        for run, content in zip(inner, contents, strict=True):
            yield from [content] * len(run) if isinstance(content, ReadError) else content
        runs = [last]
    for run in runs:
        yield from read(run)


def _read_members(members: list[Member], far: bool, deadline: float) -> Iterator[bytes | ReadError]:
    call: Callable[..., Any] = partial(within, deadline) if far else operator.call
    stamp = attempt(partial(call, partial(file_stamp, members[0].archive)))
    if isinstance(stamp, ReadError):
        return iter([stamp] * len(members))
    return read_members(members, stamp, MAX_BYTES, call)


def _read_rows(rows: list[EmbeddedRow], far: bool, deadline: float) -> Iterator[bytes | ReadError]:
    """Read rows of one column, going on from where this thread's last task left off."""
    from .shards import Cursor, open_cursor

    call: Callable[..., Any] = partial(within, deadline) if far else operator.call

    def cursor_at_hand() -> Cursor:
        name = shard, column, call(partial(file_stamp, shard))
        if getattr(_this_thread, "name", None) != name:
            _this_thread.cursor = call(partial(open_cursor, shard, column))
            _this_thread.name = name
        return _this_thread.cursor

    def value_of(cursor: Cursor, row: int) -> Any:
        while not cursor.holds(row):
            call(partial(cursor.step_towards, row))
        return cursor.value(row)

    shard, column, _ = rows[0]
    cursor = attempt(cursor_at_hand)
    for row in rows:
        value = cursor
        if not isinstance(cursor, ReadError):
            value = attempt(partial(value_of, cursor, row.row))
        if isinstance(value, ReadError):
            # The rows after it would each repeat the same failing, or hanging, read.
            cursor, _this_thread.name = value, None
            yield value
        else:
            yield attempt(partial(_embedded_bytes, value, shard, deadline))


def _embedded_bytes(value: Any, shard: str, deadline: float) -> bytes:
    if isinstance(value, dict):
        # Hugging Face leaves out the bytes of an image that it knows by its path.
        if value.get("bytes") is None and (path := value.get("path")):
            uri = path if "://" in path else posixpath.join(posixpath.dirname(shard), path)
            return within(deadline, partial(_read_file, uri, deadline))
        value = value.get("bytes")
    if not isinstance(value, bytes):
        raise ReadError("the row holds no image")
    return value
