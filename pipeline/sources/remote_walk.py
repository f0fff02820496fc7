"""Walking a folder behind fsspec."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from ...core.errors import ReadError
from ...core.reading.remote import filesystem, remote_stamp
from ...core.reading.timeouts import prefetch_map, read_deadline
from .found import below, is_system_folder
from .rows import Failure, File

_LISTING_READS = 30
"""A listing's timeout, in read deadlines. Listing takes one request per thousand files."""


def walk_remote(url: str, enters: Callable[[str], object]) -> Iterator[File | Failure]:
    """Yield the visible files breadth first, listing each level's folders concurrently."""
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
                elif not is_system_folder(name) and enters(below(folder, name)):
                    level.append(below(folder, name))


def remote_listings(urls: Sequence[str]) -> Iterator[list[dict[str, Any]] | ReadError]:
    """List remote folders concurrently, with each `name` relative to its folder."""
    return prefetch_map(_remote_files, urls, _LISTING_READS * read_deadline())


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
