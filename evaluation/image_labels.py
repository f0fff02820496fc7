"""What an evaluation must know of every image, in 48 bytes each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..core.arrays import Array
from ..core.entries import Entry, Scalar
from ..core.errors import UsageError

NONE = -1
"""The code of a missing label or group, and the position of an image that is not there."""


@dataclass(frozen=True)
class ImageLabels:
    """Images in order of key. An image's position in it stands for the image."""

    keys: Array
    labels: Array
    """The code of each image's first label."""
    groups: Array
    ids: list[str]
    """Empty unless asked for."""
    label_sets: Array
    """For each image, the position in `sets` of all its labels."""
    sets: dict[frozenset[int], int]
    """Every set of labels that the coder has met, with its position."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Array) -> Self:
        """Keep some of the images."""
        ids = [self.ids[position] for position in positions.tolist()] if self.ids else []
        keys, labels, groups = self.keys[positions], self.labels[positions], self.groups[positions]
        return type(self)(keys, labels, groups, ids, self.label_sets[positions], self.sets)

    def label_count(self) -> int:
        """Count the labels that some image has, first or not."""
        sets = list(self.sets)
        return len(frozenset().union(*(sets[each] for each in np.unique(self.label_sets))))

    def keys_at(self, positions: Array | slice) -> list[str]:
        """Return some images' keys, as the store takes them."""
        return self.keys[positions].astype(str).tolist()

    def positions(self, keys: Sequence[str] | Array) -> Array:
        """Find keys, with `NONE` for those that are not here."""
        wanted = np.asarray(keys, self.keys.dtype)
        found = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[found] == wanted, found, NONE)


@dataclass
class LabelEncoder:
    """Numbers labels and groups in the same way for the queries and the images that they rank."""

    group_by: str | None
    with_ids: bool
    labels: dict[Scalar, int] = field(default_factory=dict)
    groups: dict[Scalar, int] = field(default_factory=dict)
    sets: dict[frozenset[int], int] = field(default_factory=dict)

    def encode(self, entries: Iterable[Entry]) -> ImageLabels:
        """Take the census of entries that come in order of key."""
        ids: list[str] = []

        def row(entry: Entry) -> tuple[str, int, int, int]:
            if self.with_ids:
                ids.append(entry.id)
            labels = [_code(self.labels, label) for label in entry.labels]
            label_set = self.sets.setdefault(frozenset(labels), len(self.sets))
            group = _code(self.groups, group_of(entry, self.group_by))
            return entry.key, labels[0] if labels else NONE, group, label_set

        columns = [("key", "S36"), ("label", "i4"), ("group", "i4"), ("set", "i4")]
        rows = np.fromiter(map(row, entries), columns)
        keys, labels, groups, label_sets = (rows[name].copy() for name, _ in columns)
        return ImageLabels(keys, labels, groups, ids, label_sets, self.sets)


def group_of(entry: Entry, key: str | None) -> Scalar | None:
    """Return an image's value of the metadata key that it is grouped by."""
    value = entry.metadata.get(key) if key else None
    if isinstance(value, list):
        raise UsageError(f"Cannot group by {key}: it holds lists, and an image has one group.")
    return value


def _code(codes: dict[Scalar, int], value: Scalar | None) -> int:
    return NONE if value is None else codes.setdefault(value, len(codes))
