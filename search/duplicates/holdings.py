"""The images that are being compared, gathered by their content."""

import os
from collections.abc import Iterable
from hashlib import sha1

import numpy as np

from ...core.arrays import Array
from ...core.errors import ReadError
from ...core.reading.files import content_hash, local_stamp, read_bytes, read_many
from ...core.reading.timeouts import read_deadline
from ...core.reading.uris import archive_member, container_of, embedded_row, local_path
from ...store.base import Filter
from ...store.index import Index
from ...store.records import Record


class Holdings:
    """Numbers each distinct content, in order of hash, and knows which images hold it."""

    def __init__(self, index: Index, where: Filter | None) -> None:
        self.index = index
        wanted = keys_where(index, where) if where else None
        keys, hashes = [], []
        for page in index.records.pages():
            for key, record in page.items():
                if wanted is None or key in wanted:
                    keys.append(key)
                    hashes.append(self._identity(key, record))
        self.hashes, numbers = np.unique(np.array(hashes, "S20"), return_inverse=True)
        self.numbers: dict[str, int] = dict(zip(keys, numbers.tolist(), strict=True))
        """Each image's content, by its key."""
        self.counts = np.bincount(numbers, minlength=len(self.hashes))
        """How many images hold each content."""
        self._keys = [keys[row] for row in np.argsort(numbers, kind="stable").tolist()]
        self._ends = self.counts.cumsum()

    def __len__(self) -> int:
        return len(self.hashes)

    def all_have_vectors(self) -> bool:
        """Whether no run or writer was between an image's record and its points."""
        return not self.index.catalog.unfinished and self.index.count() >= len(self.numbers)

    def keys_of(self, number: int) -> list[str]:
        """The images that hold a content."""
        return self._keys[self._ends[number] - self.counts[number] : self._ends[number]]

    def numbers_of(self, hashes: Array) -> Array:
        """The number of each of some contents, or −1 for one that is not here."""
        if not len(self):
            return np.full(hashes.shape, -1)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)

    def files(self, numbers: Iterable[int]) -> dict[int, list["File"]]:
        """Fetch the images that hold each of some contents."""
        keys = {number: self.keys_of(number) for number in numbers}
        records = self.index.records.fetch([key for each in keys.values() for key in each])
        return {
            number: [File(self.index, key, records[key]) for key in each if key in records]
            for number, each in keys.items()
        }

    def _identity(self, key: str, record: Record) -> str:
        if record.content and record.picture:
            return record.content
        # An index of the first format has no hashes until its next run. The stamp that the file
        # has now stands in, so that nothing that was found out about it outlives a change.
        status = File(self.index, key, record).status()
        stamp = local_stamp(status) if status else ""
        return sha1(f"{key} {record.stamp} {stamp}".encode(), usedforsecurity=False).hexdigest()[
            :20
        ]


class File:
    """An indexed image, and the way to its bytes."""

    def __init__(self, index: Index, key: str, record: Record) -> None:
        self.entry, self.record = index.entry(key, record), record
        self.path = local_path(container_of(self.entry.uri) or self.entry.uri)
        """Of the local file, shard or archive that it lies in, if it does."""
        self.prefetched: bytes | None = None

    @property
    def size(self) -> int:
        """In bytes, or else a guess."""
        return (self.record.picture or {}).get("bytes", 1 << 20)

    def status(self) -> os.stat_result | None:
        """What the file system says of `path` now, if that exists."""
        try:
            return os.stat(self.path) if self.path else None
        except (OSError, ValueError):
            return None

    def identity(self) -> object:
        """Something that is equal for every name of one file. It raises if the file is not there.

        A local file is read only if its stamp has changed. A remote one is taken on trust.
        """
        uri = self.entry.uri
        if not uri:
            raise ReadError("the index has only its vectors")
        if not self.path:
            return uri
        if not (status := self.status()):
            raise ReadError("the file has gone")
        if local_stamp(status) not in (listing.stamp for listing in self.record.listings):
            self.read()
        return status.st_dev, status.st_ino, uri.partition("#")[2] if container_of(uri) else ""

    def read(self) -> bytes:
        """Return its bytes, provided that they are those that were indexed."""
        data = self.prefetched or read_bytes(self.entry.uri)
        if self.record.picture and self.record.content not in (None, content_hash(data)):
            raise ReadError("the file has changed since it was indexed")
        return data


def prefetch(files: Iterable[File]) -> None:
    """Read files in one sweep, since a shard is slow to jump about in and a server slow to answer.

    One that fails is tried again when it is needed, and reported then.
    """

    def position(file: File) -> tuple[str, int]:
        row, member = embedded_row(uri := file.entry.uri), archive_member(uri)
        return container_of(uri) or uri, row.row if row else (member and member.offset) or 0

    files = sorted(files, key=position)
    contents = read_many([file.entry.uri for file in files], read_deadline())
    for file, content in zip(files, contents, strict=True):
        file.prefetched = content if isinstance(content, bytes) else None


def keys_where(index: Index, where: Filter) -> set[str]:
    """The keys of the images that pass a filter."""
    pages = index.store.scan(index.catalog.live.of_descriptors[0], where=where, page_size=50_000)
    return {key for page in pages for key in page.keys}
