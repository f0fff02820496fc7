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

from ..errors import ReadError
from .archives import read_members, require_small
from .mounts import network_mounts
from .remote import fetch, filesystem, remote_stamp
from .timeouts import DEADLINE, call_with_timeout, prefetch_map, read_deadline, result_or_error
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
_CHECK_HEADER_ABOVE_BYTES = 64_000_000
"""A larger local file is read only if its header shows a picture that can be decoded."""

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
        outcome = result_or_error(partial(_read_file, uri, DEADLINE))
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
    for (remote, kind), group in groupby(uris, route):
        if kind is EmbeddedRow:
            rows = groupby(filter(None, map(embedded_row, group)), attrgetter("shard", "column"))
            yield from _read_containers(
                _read_rows, [list(each) for _, each in rows], remote, deadline
            )
        elif kind is Member:
            members = groupby(filter(None, map(archive_member, group)), attrgetter("archive"))
            yield from _read_containers(
                _read_members, [list(each) for _, each in members], remote, deadline
            )
        elif remote:
            yield from prefetch_map(read, group, deadline)
        else:
            yield from (result_or_error(partial(read, uri)) for uri in group)


def first_bytes(uri: str, size: int) -> bytes:
    """Read the start of a file. Errors are the file system's own."""
    if (path := local_path(uri)) is None:
        return fetch(uri, size, read_deadline())
    return _read_local(path, size)


def content_hash(data: bytes) -> str:
    """Return the hash by which an image's bytes are recognised wherever they are."""
    return sha1(data, usedforsecurity=False).hexdigest()[:20]


def local_stamp(status: os.stat_result) -> str:
    """Return a local file's change stamp, which differs whenever the file may have changed.

    Size and modification time alone would miss two files that swap names, and an edit that restores
    the time. The inode number and the ctime catch those.
    """
    return f"{status.st_size}-{status.st_mtime_ns};{status.st_ino}-{status.st_ctime_ns}"


def stamped_size(stamp: str) -> int | None:
    """Return the file size that a local or remote change stamp begins with, if it has one.

    >>> stamped_size("2048-etag"), stamped_size("v2")
    (2048, None)
    """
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
        if size > _CHECK_HEADER_ABOVE_BYTES:
            from ..decoding.failures import check_header  # Only a huge file is worth the import.

            with open(descriptor, "rb", closefd=False) as file:
                check_header(file)
            os.lseek(descriptor, 0, os.SEEK_SET)
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def _read_containers(
    reader: Callable[..., Iterator[bytes | ReadError]],
    groups: list[list[Any]],
    remote: bool,
    deadline: float,
) -> Iterator[bytes | ReadError]:
    """Read groups of images, where each group lies in one table file or archive."""
    read = partial(reader, remote=remote, deadline=deadline)
    if remote and len(groups) > 2:
        # A batch that spans this many files has small ones, so read the inner ones concurrently.
        # The first and last may continue in other tasks, so they use this thread's cached cursor.
        first, *inner, last = groups
        yield from read(first)
        contents = prefetch_map(lambda group: list(read(group)), inner, math.inf)
        for group, content in zip(inner, contents, strict=True):
            yield from [content] * len(group) if isinstance(content, ReadError) else content
        groups = [last]
    for group in groups:
        yield from read(group)


def _read_members(
    members: list[Member], remote: bool, deadline: float
) -> Iterator[bytes | ReadError]:
    call: Callable[..., Any] = partial(call_with_timeout, deadline) if remote else operator.call
    stamp = result_or_error(partial(call, partial(file_stamp, members[0].archive)))
    if isinstance(stamp, ReadError):
        return iter([stamp] * len(members))
    return read_members(members, stamp, MAX_BYTES, call)


def _read_rows(
    rows: list[EmbeddedRow], remote: bool, deadline: float
) -> Iterator[bytes | ReadError]:
    """Read rows of one column. Each thread keeps its cursor, so its next task need not rewind."""
    from .table_files import Cursor, open_cursor

    call: Callable[..., Any] = partial(call_with_timeout, deadline) if remote else operator.call

    def cached_cursor() -> Cursor:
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
    cursor = result_or_error(cached_cursor)
    for row in rows:
        value = cursor
        if not isinstance(cursor, ReadError):
            value = result_or_error(partial(value_of, cursor, row.row))
        if isinstance(value, ReadError):
            # The rows after it would each repeat the same failing, or hanging, read.
            cursor, _this_thread.name = value, None
            yield value
        else:
            yield result_or_error(partial(_embedded_bytes, value, shard, deadline))


def _embedded_bytes(value: Any, shard: str, deadline: float) -> bytes:
    if isinstance(value, dict):
        # Hugging Face stores an image as {"bytes", "path"}, and the bytes may be null.
        if value.get("bytes") is None and (path := value.get("path")):
            uri = path if "://" in path else posixpath.join(posixpath.dirname(shard), path)
            return call_with_timeout(deadline, partial(_read_file, uri, deadline))
        value = value.get("bytes")
    if not isinstance(value, bytes):
        raise ReadError("the row holds no image")
    return value
