"""Finding the files that a source names, local or remote, in a repeatable order."""

import errno
import os
import posixpath
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from ...core.deadlines import ahead, attempt, read_deadline, read_error, within
from ...core.errors import MissingFileError, ReadError, SourceError
from ...core.files import local_stamp
from ...core.remote import filesystem, is_web, remote_stamp
from ...core.uris import canonical_uri, local_path, local_uri, readable
from ..records import Failure

UNKNOWN_STAMP = "unknown"
"""Stands for a file that cannot be looked at. Reading it will report why."""

_LISTING_READS = 30
"""Listing a remote folder takes a request per thousand files, so it gets this many deadlines."""
_SYSTEM_FOLDERS = {"lost+found", "@eadir", "__macosx", "$recycle.bin", "system volume information"}
_MAGIC = re.compile(r"[*?[]")


class File(NamedTuple):
    """A file below a source."""

    uri: str
    folder: str
    """Where it was found, relative to the source. Empty at the top."""
    name: str
    stamp: str


class Root(NamedTuple):
    """The part of a source's URI that exists, and the glob below it, if any."""

    uri: str
    pattern: str = ""
    stamp: str | None = None
    """None for a folder."""


def suffix(name: str) -> str:
    """Return a name's extension in lower case, without the dot."""
    _, dot, extension = name.rpartition(".")
    return extension.lower() if dot else ""


def find_root(uri: str) -> Root:
    """Look a source up. What exists is never taken for a glob."""
    path = local_path(uri)
    base, pattern = path or uri, ""
    while True:
        if path is None:
            root = attempt(partial(within, read_deadline(), partial(_remote_root, base, pattern)))
        else:
            root = attempt(partial(_local_root, base, pattern))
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
    raise SourceError(f"{uri} does not exist.")


def walk(root: Root, skip: Sequence[str] = ()) -> Iterator[File | Failure]:
    """Yield the visible files, and a Failure for each part that cannot be listed."""
    if root.stamp is not None:
        name = posixpath.basename(root.uri.partition("?")[0] if is_web(root.uri) else root.uri)
        yield File(root.uri, "", name, root.stamp)
        return
    enters, matches = _glob_tests(root.pattern)
    path = local_path(root.uri)
    found = _walk_remote(root.uri, enters) if path is None else _LocalWalk(path, skip, enters)
    matched = not root.pattern
    for item in found:
        if isinstance(item, Failure):
            if item.uri == root.uri:
                raise SourceError(f"Cannot list {root.uri}: {item.cause}.")
        elif root.pattern and not matches(_join(item.folder, item.name)):
            continue
        matched = True
        yield item
    if not matched:
        raise SourceError(f"{root.uri}/{root.pattern} does not exist, and matches no file.")


def remote_listings(urls: Sequence[str]) -> Iterator[list[dict[str, Any]] | ReadError]:
    """List remote folders side by side, with each `name` relative to its folder."""
    return ahead(_remote_files, urls, _LISTING_READS * read_deadline())


def _remote_files(url: str) -> list[dict[str, Any]]:
    files, path = filesystem(url)
    prefix = f"{path.strip('/')}/".lstrip("/")
    listed = (
        {**details, "name": details["name"].strip("/").removeprefix(prefix)}
        for details in files.ls(path, detail=True)
        if details["name"].strip("/").startswith(prefix)
    )
    return sorted((details for details in listed if details["name"]), key=itemgetter("name"))


def _child_url(url: str, relative: str) -> str:
    """Join a path to a URL, which may be a chain such as `zip://photos::s3://bucket/all.zip`."""
    first, chain, rest = url.rpartition("::") if "://" in url.partition("::")[2] else (url, "", "")
    return f"{first}{'' if first.endswith('/') else '/'}{relative}{chain}{rest}"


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


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _is_system_folder(name: str) -> bool:
    return name.lower() in _SYSTEM_FOLDERS


def _walk_remote(url: str, enters: Callable[[str], object]) -> Iterator[File | Failure]:
    level = [""]
    while level:
        urls = [_child_url(url, folder) if folder else url for folder in level]
        listings = zip(level, urls, remote_listings(urls), strict=True)
        level = []
        for folder, here, listed in listings:
            if isinstance(listed, ReadError):
                yield Failure(here, str(listed))
                continue
            for details in listed:
                name = details["name"]
                if name.startswith("."):
                    continue
                if details["type"] != "directory":
                    yield File(_child_url(here, name), folder, name, remote_stamp(details))
                elif not _is_system_folder(name) and enters(_join(folder, name)):
                    level.append(_join(folder, name))


class _LocalWalk:
    """Goes through real files first, then through links, entering each real folder once."""

    def __init__(self, root: str, skip: Sequence[str], enters: Callable[[str], object]) -> None:
        self._root, self._enters = root, enters
        self._skipped = {local_path(canonical_uri(folder)) for folder in skip}
        self._entered: set[str] = set()
        self._links: deque[tuple[str, str, list[str]]] = deque()

    def __iter__(self) -> Iterator[File | Failure]:
        yield from self._tree(self._root, "")
        while self._links:
            parent, folder, names = self._links.popleft()
            for name in names:
                yield from self._link(parent, folder, name)

    def _tree(self, top: str, top_folder: str) -> Iterator[File | Failure]:
        pending = [(top, top_folder)]
        while pending:
            path, folder = pending.pop()
            self._entered.add(path)
            try:
                files, subfolders, links = _names_in(path)
            except OSError as error:
                yield Failure(local_uri(path), str(read_error(error)))
                continue
            prefix = os.path.join(path, "")
            for name in files:
                file = prefix + name
                yield File(local_uri(file), folder, name, _stamp(file))
            if links:
                self._links.append((path, folder, links))
            for name in reversed(subfolders):
                if below := self._folder_to_enter(prefix + name, folder, name):
                    pending.append((prefix + name, below))

    def _link(self, parent: str, folder: str, name: str) -> Iterator[File | Failure]:
        target = os.path.realpath(os.path.join(parent, name))
        try:
            status = os.stat(target)
        except OSError as error:
            if suffix(name):
                yield File(local_uri(target), folder, name, UNKNOWN_STAMP)
            elif error.errno != errno.ELOOP and self._folder_to_enter(target, folder, name):
                # It may be the way to a disk that is not mounted.
                cause = f"the link leads nowhere ({read_error(error)}); mend or delete it"
                yield Failure(local_uri(target), f"{readable(name)}: {cause}")
            return
        if not stat.S_ISDIR(status.st_mode):
            yield File(local_uri(target), folder, name, local_stamp(status))
            return
        # A link to a folder above would bring in everything beside the source.
        above = os.path.join(target, "")
        if self._root.startswith(above) or parent.startswith(above):
            return
        if below := self._folder_to_enter(target, folder, name):
            yield from self._tree(target, below)

    def _folder_to_enter(self, path: str, parent: str, name: str) -> str | None:
        if path in self._entered or path in self._skipped or _is_system_folder(name):
            return None
        folder = _join(parent, readable(name))
        return folder if self._enters(folder) else None


def _names_in(path: str) -> tuple[list[str], list[str], list[str]]:
    """A folder's visible files, subfolders and links, each sorted."""
    files, subfolders, links = [], [], []
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.name[0] != ".":
                kind = links if entry.is_symlink() else subfolders if entry.is_dir() else files
                kind.append(entry.name)
    return sorted(files), sorted(subfolders), sorted(links)


def _stamp(path: str) -> str:
    try:
        return local_stamp(os.stat(path))
    except OSError:
        return UNKNOWN_STAMP
