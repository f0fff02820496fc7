"""Files behind fsspec, which is imported when the first is asked for."""

import io
import os
import stat
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, BinaryIO

from ..errors import ReadError
from .timeouts import call_with_timeout, read_deadline
from .uris import local_path

_MODIFIED_KEYS = ("etag", "lastmodified", "last_modified", "last-modified", "mtime", "updated")
_S3_CONNECTIONS = 128
"""Botocore's default of 10 connections is fewer than the reads that a process has in flight."""
_SMALL_FILE = 1 << 20
_READ_AHEAD = 1 << 20


def filesystem(url: str) -> tuple[Any, str]:
    """Return a URL's file system, and its path there."""
    import fsspec
    import fsspec.config

    try:
        if is_web(url):
            return fsspec.filesystem("http"), url
        # A cached listing would hide changes from a scheduled run.
        options: dict[str, Any] = {} if "::" in url else {"use_listings_cache": False}
        if options and url.startswith("s3://"):
            configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options["config_kwargs"] = {"max_pool_connections": _S3_CONNECTIONS} | configured
        return fsspec.url_to_fs(url, **options)
    except ImportError as error:
        if "s3://" in url:
            raise ReadError('S3 needs `pip install ".[s3]"` in the Lookalike checkout') from error
        raise ReadError(str(error)) from error


def any_filesystem(uri: str) -> tuple[Any, str]:
    """Return the file system of a URL or a local path, and the path within it."""
    import fsspec

    path = local_path(uri)
    return filesystem(uri) if path is None else (fsspec.filesystem("file"), path)


def is_web(url: str) -> bool:
    """Whether this is an HTTP URL, which cannot be listed in bulk."""
    return url.startswith(("http://", "https://"))


def fetch(url: str, size: int, deadline: float) -> bytes:
    """Return the first `size` bytes of a file, or all of a shorter one, in one request."""
    from fsspec.asyn import sync

    files, path = filesystem(url)
    if is_web(url):
        return sync(files.loop, _download, files, url, size, timeout=deadline) or b""
    if not files.async_impl:
        with files.open(path) as file:
            return file.read(size)
    try:
        # The timeout cancels the request, which frees its connection for others.
        return files.cat_file(path, start=0, end=size, timeout=deadline)
    except (FileNotFoundError, PermissionError, TimeoutError):
        raise
    except OSError:
        if files.size(path) == 0:  # S3 refuses a range request for an empty object.
            return b""
        raise


def open_remote(url: str) -> io.RawIOBase | io.BytesIO:
    """Open a file to read parts of it, each within the deadline. A small one is fetched whole."""
    deadline = read_deadline()
    files, path = filesystem(url)
    size = call_with_timeout(deadline, partial(files.size, path))
    if size is None or size <= _SMALL_FILE or (is_web(url) and not _serves_ranges(url, deadline)):
        return io.BytesIO(
            call_with_timeout(deadline, partial(fetch, url, size or sys.maxsize, deadline))
        )
    return _RangeReader(partial(files.cat_file, path), size, deadline)


def open_file(uri: str, read_ahead: int = _READ_AHEAD) -> BinaryIO:
    """Open a local or remote file for many small reads. A request fetches `read_ahead` bytes."""
    if (path := local_path(uri)) is None:
        return io.BufferedReader(open_remote(uri), read_ahead)
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ReadError("not a regular file")
    return open(path, "rb")


def remote_stamp(details: Mapping[str, Any]) -> str:
    """Make a change stamp of what fsspec says of a file: its size, and its ETag or time."""
    named = {key.lower(): value for key, value in details.items()}
    changed = next((named[key] for key in (*_MODIFIED_KEYS, "created") if named.get(key)), "")
    return f"{details.get('size')}-" + str(changed).strip('"')


class _RangeReader(io.RawIOBase):
    """A seekable remote file. Each read is one request for a range of bytes."""

    def __init__(self, get: Callable[..., bytes], size: int, deadline: float) -> None:
        self._get, self._size, self._deadline = get, size, deadline
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if start >= end:
            return 0
        data = call_with_timeout(self._deadline, partial(self._get, start=start, end=end))
        if len(data) != end - start:
            raise ReadError("the file changed while it was being read")
        buffer[: len(data)] = data
        self._position = end
        return len(data)


def _serves_ranges(url: str, deadline: float) -> bool:
    files, _ = filesystem(url)
    return len(call_with_timeout(deadline, partial(files.cat_file, url, start=0, end=1))) == 1


async def _download(files: Any, url: str, size: int) -> bytes:
    # Servers may ignore a range, and fsspec would then read the whole body, however long.
    session = await files.set_session()
    async with session.get(files.encode_url(url), **files.kwargs) as response:
        response.raise_for_status()
        body = bytearray()
        while chunk := await response.content.read(min(size - len(body), 1 << 20)):
            body += chunk
        return bytes(body)
