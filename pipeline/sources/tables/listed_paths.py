"""From the paths that a table lists to canonical URIs and change stamps."""

import os
import posixpath
import re
import stat
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

from ....core.errors import MissingFileError, ReadError, UsageError
from ....core.reading.files import file_stamp, local_stamp, stamped_size
from ....core.reading.remote import is_web, remote_stamp
from ....core.reading.timeouts import prefetch_map, read_deadline
from ....core.reading.uris import canonical_uri, container_of, local_path, local_uri
from ..found import UNKNOWN_STAMP
from ..remote_walk import remote_listings
from ..rows import Failure, Row

Located = tuple[str, str] | Failure
"""A URI and its stamp."""

_WEB_STAMP = "url"
"""The constant stamp of an HTTP URL. Checking each for changes would cost as much as fetching it.
"""
_WORTH_LISTING = 32
"""With this many rows of a batch in one remote folder, the folder is listed in bulk."""
_REMEMBERED_FILES = 2_000_000
_ABSOLUTE = re.compile(r"[/~]|\w+:")
_MISSING = "no such file"


class Locator:
    """Looks up listed files, remembering for one run what it learns about their folders."""

    def __init__(self) -> None:
        self._real_prefix = lru_cache(maxsize=65_536)(_real_prefix)
        self._remote_folders: dict[str, dict[str, str]] = {}

    def locate(
        self, paths: Sequence[str | None], shard: str, versions: Sequence[str | None], trusted: bool
    ) -> list[Row | Failure]:
        """Return a row with the URI and stamp of each path, which may be relative to the shard.

        `versions` holds the table's version column. A version is appended to the file's own stamp
        or, if `trusted`, replaces it.
        """
        shard_path = local_path(shard)
        base = posixpath.dirname(shard_path or shard)
        found = [self._find(path, base, shard_path is not None) for path in paths]
        remote = [
            (place, url)
            for place, url in enumerate(found)
            if isinstance(url, str) and not (is_web(url) or (trusted and versions[place]))
        ]
        looked_up = self._look_up([url for _, url in remote])
        for (place, _), located in zip(remote, looked_up, strict=True):
            found[place] = located

        rows: list[Row | Failure] = []
        for path, located, version in zip(paths, found, versions, strict=True):
            if isinstance(located, Failure):
                rows.append(located)
            elif isinstance(located, str):
                rows.append(Row(located, version or _WEB_STAMP))
            else:
                uri, stamp = located
                size = stamped_size(stamp)
                if version:
                    stamp = version if trusted else f"{stamp};{version}"
                rows.append(Row(uri, stamp, size, relative=not _ABSOLUTE.match(path or "")))
        return rows

    def _find(self, text: str | None, base: str, base_is_local: bool) -> Located | str:
        """Locate a local file, or return a remote one's URL. A bad path's `Failure` has no URI."""
        if not text or "\0" in text:
            return Failure("", "the row's path is not valid" if text else "the row has no path")
        path = local_path(text)
        if (container := container_of(text)) and not os.path.lexists(text):
            return self._find_within(container, text[len(container) :], base, base_is_local)
        if path is None:
            try:
                return canonical_uri(text)
            except UsageError:
                return Failure("", "its URL holds credentials, which are never stored")
        if not base_is_local and not path.startswith("/"):
            scheme, _, folder = base.partition("://")
            return f"{scheme}://" + posixpath.normpath(f"{folder}/{_with_forward_slashes(path)}")
        found = self._find_local(base, path)
        if isinstance(found, Failure):
            # The list may come from Windows (backslashes) or from macOS (decomposed accents).
            typed = os.path.expanduser(_with_forward_slashes(path))
            for other in sorted({typed, normalize("NFC", typed), normalize("NFD", typed)} - {path}):
                if not isinstance(again := self._find_local(base, other), Failure):
                    return again
        return found

    def _find_within(self, container: str, place: str, base: str, base_is_local: bool) -> Located:
        """Locate a row of a shard or a member of an archive, which changes when that file does."""
        found = self._find(container, base, base_is_local)
        if isinstance(found, str):
            [found] = [(found, _WEB_STAMP)] if is_web(found) else self._look_up([found])
        if isinstance(found, Failure):
            return found
        uri, stamp = found
        # The prefix keeps the container's size from being taken for the image's.
        return uri + place, stamp if stamp == UNKNOWN_STAMP else f"in:{stamp}"

    def _find_local(self, base: str, path: str) -> Located:
        folder, slash, name = path.rpartition(os.sep)
        path = self._real_prefix(base, folder + slash) + name
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                path = os.path.realpath(path)
                status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return Failure(local_uri(path), _MISSING)
        except OSError:
            return local_uri(path), UNKNOWN_STAMP
        return local_uri(path), local_stamp(status)

    def _look_up(self, urls: list[str]) -> list[Located]:
        places = [posixpath.split(url) for url in urls]
        if sum(map(len, self._remote_folders.values())) > _REMEMBERED_FILES:
            self._remote_folders.clear()
        busy = [
            folder
            for folder, count in Counter(folder for folder, _ in places).items()
            if count >= _WORTH_LISTING and folder not in self._remote_folders
        ]
        for folder, listed in zip(busy, remote_listings(busy), strict=True):
            # Credentials may allow reading a file but not listing its folder.
            files = [] if isinstance(listed, ReadError) else listed
            self._remote_folders[folder] = {file["name"]: remote_stamp(file) for file in files}
        stamps = [self._remote_folders.get(folder, {}).get(name) for folder, name in places]
        unknown = [url for url, stamp in zip(urls, stamps, strict=True) if stamp is None]
        asked = prefetch_map(file_stamp, unknown, read_deadline())
        return [
            _located(url, stamp or next(asked)) for url, stamp in zip(urls, stamps, strict=True)
        ]


def _real_prefix(base: str, folder: str) -> str:
    return os.path.join(os.path.realpath(os.path.join(base, folder)), "")


def _located(url: str, stamp: str | ReadError) -> Located:
    if isinstance(stamp, MissingFileError):
        return Failure(url, _MISSING)
    return url, UNKNOWN_STAMP if isinstance(stamp, ReadError) else stamp


def _with_forward_slashes(path: str) -> str:
    return path.replace("\\", "/")
