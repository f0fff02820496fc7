"""What the records say of the images under audit, as one array for each fact."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.entries import Entry
from ..core.measures import Measures
from ..core.progress import Progress
from ..store.base import Filter
from ..store.index import Index
from ..store.records import Record, image_of

NONE = -1
"""The code of an image that has no label, or no split."""

_FACTS = ("width", "height", "frames")
PICTURE = np.dtype([(name, np.float32) for name in (*_FACTS, *Measures._fields)])
_UNMEASURED = (np.nan,) * len(_FACTS + Measures._fields)


class Categories(NamedTuple):
    """One text for each image."""

    names: list[str]
    codes: Array
    """Each image's place in `names`, or `NONE`."""

    def name(self, code: int) -> str | None:
        """Return the text that a code stands for."""
        return None if code == NONE else self.names[code]

    def of(self, row: int) -> str | None:
        """Return one image's text."""
        return self.name(self.codes[row])


@dataclass(frozen=True)
class Dataset:
    """Whole images, also in a tiled index. Each has a row, in order of key."""

    index: Index
    where: Filter | None
    keys: Array
    """As ASCII."""
    pictures: Array
    """A structured array of `width`, `height`, `frames` and the `Measures`: NaN if unknown."""
    labels: Categories
    """The first label."""
    several_labels: Array
    splits: Categories
    """That of the first row to list it."""
    several_splits: dict[str, list[str]]
    """The splits of the images that are listed in more than one, by key."""

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self, keys: Sequence[str]) -> Array:
        """Return the rows of images, with `NONE` for one that a run has added meanwhile."""
        wanted = np.array(keys, "S36")
        rows = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[rows] == wanted, rows, NONE)

    def entries(self, rows: Sequence[int]) -> dict[int, Entry]:
        """Return the entries of those of the rows that a run has not removed meanwhile."""
        keys = {self.keys[row].decode(): row for row in rows}
        records = self.index.records.fetch(list(keys)) if keys else {}
        return {keys[key]: self.index.entry(key, record) for key, record in records.items()}


def members_of(codes: Array) -> list[Array]:
    """Return the rows that have each code but `NONE`."""
    rows = np.argsort(codes, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(codes[rows], prepend=NONE)))[1:]


def read_dataset(index: Index, where: Filter | None, progress: Progress) -> Dataset:
    """Read the records of all images, or of those that pass a filter."""
    progress.stage("Reading the records")
    labels: dict[str | None, int] = {None: NONE}
    splits: dict[str | None, int] = {None: NONE}
    column = next((key for key in index.catalog.fields if key.casefold() == "split"), None)
    kept = _images_passing(index, where) if where else None
    keys, pictures, codes = [], [np.empty(0, PICTURE)], [np.empty((0, 3), np.int32)]
    several_splits = {}
    for page in index.records.pages():
        records = {key: each for key, each in page.items() if kept is None or key in kept}
        for key, record in records.items() if column else ():
            if len(record.listings) > 1 and len(found := _splits(record, column)) > 1:
                several_splits[key] = found
        keys.append(np.array(list(records), "S36"))
        pictures.append(np.array(list(map(_picture, records.values())), PICTURE))
        coded = [
            (
                labels.setdefault(each.label, len(labels) - 1),
                splits.setdefault(_split(each, column), len(splits) - 1),
                len(each.labels) > 1,
            )
            for each in records.values()
        ]
        codes.append(np.array(coded, np.int32).reshape(-1, 3))
    label_codes, split_codes, several = np.concatenate(codes).T
    return Dataset(
        index,
        where,
        np.concatenate([np.empty(0, "S36"), *keys]),
        np.concatenate(pictures),
        Categories([name for name in labels if name is not None], label_codes),
        several.astype(bool),
        Categories([name for name in splits if name is not None], split_codes),
        several_splits,
    )


def _images_passing(index: Index, where: Filter) -> set[str]:
    first = index.catalog.live.of_descriptors[0]
    return {
        image_of(key, payload)[0]
        for page in index.store.scan(first, fields=["tile"], where=where)
        for key, payload in zip(page.keys, page.payloads, strict=True)
    }


def _picture(record: Record) -> tuple[float, ...]:
    if not (record.picture and record.measures):
        return _UNMEASURED
    return (*(record.picture[name] for name in _FACTS), *record.measures)


def _splits(record: Record, column: str | None) -> list[str]:
    found = {_split(record._replace(listings=(each,)), column) for each in record.listings}
    return sorted(filter(None, found))


def _split(record: Record, column: str | None) -> str | None:
    value = record.metadata.get(column, "") if column else ""
    return str(value) or None
