"""Finding the files that a source names, local or remote, in a repeatable order."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ...core.errors import MissingFileError, MissingSourceError, ReadError, SourceError
from ...core.reading.files import local_stamp
from ...core.reading.remote import filesystem, is_web, remote_stamp
from ...core.reading.timeouts import call_with_timeout, read_deadline, result_or_error
from ...core.reading.uris import local_path, local_uri
from .found import below
from .local_walk import LocalWalk
from .remote_walk import walk_remote
from .rows import Failure, File

_MAGIC = re.compile(r"[*?[]")


class Root(NamedTuple):
    """The part of a source's URI that exists, and the glob below it, if any."""

    uri: str
    pattern: str = ""
    stamp: str | None = None
    """None for a folder."""


def find_root(uri: str) -> Root:
    """Look a source up. What exists is never taken for a glob."""
    path = local_path(uri)
    base, pattern = path or uri, ""
    while True:
        if path is None:
            root = result_or_error(
                partial(call_with_timeout, read_deadline(), partial(_remote_root, base, pattern))
            )
        else:
            root = result_or_error(partial(_local_root, base, pattern))
        if not isinstance(root, ReadError):
            if not pattern or (root.stamp is None and _MAGIC.search(pattern.partition("/")[0])):
                return root
            break
        if not isinstance(root, MissingFileError):
            raise SourceError(f"Cannot read {uri}: {root}.") from root
        if not _MAGIC.search(base) or is_web(uri):
            break
        base, name = posixpath.split(base)
        pattern = f"{name}/{pattern}" if pattern else name
    raise MissingSourceError(f"{uri} does not exist.")


def walk(root: Root, skip: Sequence[str] = ()) -> Iterator[File | Failure]:
    """Yield the visible files, and a Failure for each part that cannot be listed."""
    if root.stamp is not None:
        name = posixpath.basename(root.uri.partition("?")[0] if is_web(root.uri) else root.uri)
        yield File(root.uri, "", name, root.stamp)
        return
    enters, matches = _glob_tests(root.pattern)
    path = local_path(root.uri)
    found = walk_remote(root.uri, enters) if path is None else LocalWalk(path, skip, enters)
    matched = not root.pattern
    for item in found:
        if isinstance(item, Failure):
            if item.uri == root.uri:
                raise SourceError(f"Cannot list {root.uri}: {item.cause}.")
        elif root.pattern and not matches(below(item.folder, item.name)):
            continue
        matched = True
        yield item
    if not matched:
        raise MissingSourceError(f"{root.uri}/{root.pattern} does not exist, and matches no file.")


def _local_root(path: str, pattern: str) -> Root:
    status = os.stat(path)
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise ReadError("not a regular file")
    stamp = None if stat.S_ISDIR(status.st_mode) else local_stamp(status)
    return Root(local_uri(os.path.realpath(path)), pattern, stamp)


def _remote_root(url: str, pattern: str) -> Root:
    files, path = filesystem(url)
    details = files.info(path)
    is_folder = url.endswith("/") if is_web(url) else details["type"] == "directory"
    return Root(url, pattern, None if is_folder else remote_stamp(details))


def _glob_tests(pattern: str) -> tuple[Callable[[str], object], Callable[[str], object]]:
    """Tests of a relative path: whether a folder may hold a match, and whether a file is one."""
    if not pattern:
        return bool, bool
    from fsspec.utils import glob_translate

    parts = pattern.split("/")
    # A folder that matches stands for everything in it, as it would if the shell had expanded it.
    ways = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    if "**" in parts:
        ways.append("/".join(parts[: parts.index("**") + 1]))
    below = f"{pattern}/**"
    try:
        enters, matches = (
            re.compile("|".join(map(glob_translate, globs))).match
            for globs in ([*ways, below], [pattern, below])
        )
    except (ValueError, re.error) as error:
        raise SourceError(f"The glob {pattern} is not valid: {error}.") from error
    return enters, matches
