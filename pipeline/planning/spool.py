"""A list that lives on disk, so that memory does not grow with the collection."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

_CHUNK = 2048


class Spool(Generic[Item]):
    """An append-only list that can be read any number of times, kept in a temporary file."""

    def __init__(self) -> None:
        self._file = None
        self._starts: list[int] = []
        self._tail: list[Item] = []

    def append(self, item: Item) -> None:
        """Add an item at the end."""
        self._tail.append(item)
        if len(self._tail) == _CHUNK:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(self._tail, self._file)
            self._tail = []

    def extend(self, items: Iterable[Item]) -> None:
        """Add several."""
        for item in items:
            self.append(item)

    def close(self) -> None:
        """Delete the file."""
        if self._file:
            self._file.close()

    def __len__(self) -> int:
        return len(self._starts) * _CHUNK + len(self._tail)

    def __iter__(self) -> Iterator[Item]:
        for start in self._starts:
            assert self._file
            self._file.seek(start)
            yield from pickle.load(self._file)
        yield from self._tail
