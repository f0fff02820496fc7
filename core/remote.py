"""Files behind fsspec, which is imported when the first is asked for."""

from collections.abc import Mapping
from typing import Any

from .errors import ReadError

_MODIFIED_KEYS = ("etag", "lastmodified", "last_modified", "last-modified", "mtime", "updated")


def filesystem(url: str) -> tuple[Any, str]:
    """Return a URL's file system, and its path there."""
    import fsspec

    try:
        if is_web(url):
            return fsspec.filesystem("http"), url
        # A cached listing would hide changes from a scheduled run.
        options = {} if "::" in url else {"use_listings_cache": False}
        return fsspec.url_to_fs(url, **options)
    except ImportError as error:
        if "s3://" in url:
            raise ReadError("S3 needs the s3 extra: pip install 'lookalike[s3]'") from error
        raise ReadError(str(error)) from error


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
        if files.size(path) == 0:  # An empty object has no range to give.
            return b""
        raise


def remote_stamp(details: Mapping[str, Any]) -> str:
    """Make a change stamp of what fsspec says of a file: its size, and its ETag or time."""
    named = {key.lower(): value for key, value in details.items()}
    changed = next((named[key] for key in (*_MODIFIED_KEYS, "created") if named.get(key)), "")
    return f"{details.get('size')}-" + str(changed).strip('"')


async def _download(files: Any, url: str, size: int) -> bytes:
    # Servers may ignore a range, and fsspec would then read the whole body, however long.
    session = await files.set_session()
    async with session.get(files.encode_url(url), **files.kwargs) as response:
        response.raise_for_status()
        body = bytearray()
        while chunk := await response.content.read(min(size - len(body), 1 << 20)):
            body += chunk
        return bytes(body)
