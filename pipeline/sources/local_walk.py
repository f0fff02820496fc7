"""Walking a local folder, with its links."""

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from ...core.reading.files import local_stamp
from ...core.reading.timeouts import read_error
from ...core.reading.uris import canonical_uri, escape_undecodable, local_path, local_uri
from .found import UNKNOWN_STAMP, below, is_system_folder, suffix
from .rows import Failure, File


class LocalWalk:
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
                if inner := self._folder_to_enter(prefix + name, folder, name):
                    pending.append((prefix + name, inner))

    def _link(self, parent: str, folder: str, name: str) -> Iterator[File | Failure]:
        target = os.path.realpath(os.path.join(parent, name))
        try:
            status = os.stat(target)
        except OSError as error:
            if suffix(name):
                yield File(local_uri(target), folder, name, UNKNOWN_STAMP)
            elif error.errno != errno.ELOOP and self._folder_to_enter(target, folder, name):
                # The link may point to a disk that is not mounted, whose images must not be
                # removed.
                cause = f"the link leads nowhere ({read_error(error)}); mend or delete it"
                yield Failure(local_uri(target), f"{escape_undecodable(name)}: {cause}")
            return
        if not stat.S_ISDIR(status.st_mode):
            yield File(local_uri(target), folder, name, local_stamp(status))
            return
        # A link to a folder above would bring in everything beside the source.
        above = os.path.join(target, "")
        if self._root.startswith(above) or parent.startswith(above):
            return
        if inner := self._folder_to_enter(target, folder, name):
            yield from self._tree(target, inner)

    def _folder_to_enter(self, path: str, parent: str, name: str) -> str | None:
        if path in self._entered or path in self._skipped or is_system_folder(name):
            return None
        folder = below(parent, escape_undecodable(name))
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
