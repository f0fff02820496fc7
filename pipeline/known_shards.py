"""Remembering the shards whose embedded images are all indexed, so that they need no hashing."""

import numpy as np

from ..core.entries import point_key
from ..store.base import Store
from ..store.documents import read_arrays, write_arrays


class KnownShards:
    """The marks of shards, by source. Losing them costs time and nothing else."""

    def __init__(self, store: Store, index: str) -> None:
        self._store, self._name = store, known_shards_name(index)
        arrays = read_arrays(store, self._name)
        self._marks = {source: set(marks.astype(str).tolist()) for source, marks in arrays.items()}

    def all(self) -> set[str]:
        """Every source's marks."""
        return set().union(*self._marks.values())

    def replace(self, marks: dict[str, set[str]]) -> None:
        """Set the marks of some sources, given by URI."""
        changed = self._marks | {point_key(uri): found for uri, found in marks.items()}
        changed = {source: found for source, found in changed.items() if found}
        if changed != self._marks:
            arrays = {source: np.array(sorted(found), "S") for source, found in changed.items()}
            write_arrays(self._store, self._name, arrays)
            self._marks = changed


def known_shards_name(index: str) -> str:
    """The name under which the marks are kept."""
    return f"{index}/shards"
