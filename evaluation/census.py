"""What an evaluation must know of every image, in 44 bytes each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Array
from ..core.entries import Entry, Scalar

NONE = -1
"""The code of a missing label or group, and the position of an image that is not there."""


@dataclass(frozen=True)
class Census:
    """Images in order of key. An image's position in it stands for the image."""

    keys: Array
    labels: Array
    groups: Array
    ids: list[str]
    """Empty unless asked for."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Array) -> Self:
        """Keep some of the images."""
        ids = [self.ids[position] for position in positions.tolist()] if self.ids else []
        return type(self)(self.keys[positions], self.labels[positions], self.groups[positions], ids)

    def keys_at(self, positions: Array | slice) -> list[str]:
        """Return some images' keys, as the store takes them."""
        return self.keys[positions].astype(str).tolist()

    def positions(self, keys: Sequence[str] | Array) -> Array:
        """Find keys, with `NONE` for those that are not here."""
        wanted = np.asarray(keys, self.keys.dtype)
        found = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[found] == wanted, found, NONE)


@dataclass
class Coder:
    """Numbers labels and groups in the same way for the queries and the images that they rank."""

    group_by: str | None
    with_ids: bool
    labels: dict[Scalar, int] = field(default_factory=dict)
    groups: dict[Scalar, int] = field(default_factory=dict)

    def census(self, entries: Iterable[Entry]) -> Census:
        """Take the census of entries that come in order of key."""
        ids: list[str] = []

        def row(entry: Entry) -> tuple[str, int, int]:
            if self.with_ids:
                ids.append(entry.id)
            group = entry.metadata.get(self.group_by) if self.group_by else None
            return entry.key, _code(self.labels, entry.label), _code(self.groups, group)

        rows = np.fromiter(map(row, entries), [("key", "S36"), ("label", "i4"), ("group", "i4")])
        return Census(rows["key"].copy(), rows["label"].copy(), rows["group"].copy(), ids)


def _code(codes: dict[Scalar, int], value: Scalar | None) -> int:
    return NONE if value is None else codes.setdefault(value, len(codes))
