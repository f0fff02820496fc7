"""The keys, labels and groups of an evaluation's images, as arrays of 48 bytes per image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.arrays import Array
from ...core.entries import Entry, Scalar
from ...core.errors import UsageError

NONE = -1
"""The code of a missing label or group, and the position of an image that is not there."""


@dataclass(frozen=True)
class ImageLabels:
    """A set of images sorted by key, with their labels and groups as integer codes.

    The rest of the evaluation refers to an image by its position in these arrays.
    """

    keys: Array
    labels: Array
    """The code of each image's first label."""
    groups: Array
    """The code of each image's value of the `group_by` key."""
    ids: list[str]
    """Each image's id. Empty unless the encoder has `with_ids`."""
    label_sets: Array
    """The code of each image's whole set of labels."""
    sets: dict[frozenset[int], int]
    """The code of every set of labels that the encoder has seen, in this set of images or not."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Array) -> Self:
        """Keep some of the images."""
        ids = [self.ids[position] for position in positions.tolist()] if self.ids else []
        keys, labels, groups = self.keys[positions], self.labels[positions], self.groups[positions]
        return type(self)(keys, labels, groups, ids, self.label_sets[positions], self.sets)

    def label_count(self) -> int:
        """Count the distinct labels, including those that are not an image's first."""
        sets = list(self.sets)
        return len(frozenset().union(*(sets[each] for each in np.unique(self.label_sets))))

    def keys_at(self, positions: Array | slice) -> list[str]:
        """Return some images' keys, as the store takes them."""
        return self.keys[positions].astype(str).tolist()

    def positions(self, keys: Sequence[str] | Array) -> Array:
        """Return the position of each key, or `NONE` for one that is not here."""
        wanted = np.asarray(keys, self.keys.dtype)
        found = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[found] == wanted, found, NONE)


@dataclass
class LabelEncoder:
    """Gives labels and groups integer codes, which the queries and the gallery share."""

    group_by: str | None
    with_ids: bool
    labels: dict[Scalar, int] = field(default_factory=dict)
    groups: dict[Scalar, int] = field(default_factory=dict)
    sets: dict[frozenset[int], int] = field(default_factory=dict)

    def encode(self, entries: Iterable[Entry]) -> ImageLabels:
        """Encode the labels and groups of entries, which must be sorted by key."""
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
