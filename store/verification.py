"""Checking that an index's points agree with its records, and both with the catalog's counts."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..core.errors import DamagedStoreError, NoCollectionError
from ..core.progress import Progress
from ..core.spaces import WORDS
from .base import Payload, Points, Store, among, stored_words
from .catalog import catalog_name
from .collection import Collection
from .documents import read_document
from .index import Index
from .pictures import WRITER, Pictures
from .records import Record, Records, image_of
from .tags import source_tag, tagged
from .tiles import point_keys

_VERSION_FIELDS = ["stamp", "details", "tile"]
_PROBES = 32
_WRITER_SECONDS = 0.5


@dataclass(frozen=True)
class Fault:
    """Something wrong with one collection."""

    collection: str
    cause: str


class ConsistencyCheck:
    """Compares one collection with the records, a page of records at a time."""

    def __init__(self, store: Store, collection: str, tile: int) -> None:
        self._store, self.collection, self._tile = store, collection, tile
        self._points_seen = 0

    def outdated(self, records: Mapping[str, Record]) -> list[str]:
        """Return the keys of the images whose points are missing or do not match their records."""
        keys = point_keys(self._store, self.collection, list(records), self._tile)
        found = self._payloads([key for each in keys.values() for key in each])
        self._points_seen += len(found)
        return [
            image
            for image, record in records.items()
            if not all(key in found and record.describes(found[key]) for key in keys[image])
        ]

    def orphans(self, records: Records) -> Iterator[str]:
        """Yield the keys of points with no record, once `outdated` has seen every record."""
        if self._points_seen == self._store.count(self.collection):
            return
        for page in self._store.scan(self.collection, fields=["tile"]):
            images = {image for image, _ in map(image_of, page.keys, page.payloads)}
            known = list(records.fetch(list(images)))
            keys = point_keys(self._store, self.collection, known, self._tile)
            wanted = {key for each in keys.values() for key in each}
            yield from (key for key in page.keys if key not in wanted)

    def _payloads(self, keys: Sequence[str]) -> dict[str, Payload]:
        points = self._store.fetch(self.collection, keys, fields=_VERSION_FIELDS)
        return dict(zip(points.keys, points.payloads, strict=True))


def quick_faults(index: Index) -> list[Fault]:
    """Return a fault for each collection that cannot be opened, or has lost points."""
    return _faults(index, lambda name, _: index.require_whole([name]))


def find_faults(index: Index, progress: Progress) -> list[Fault]:
    """Read the whole index, and return the first fault of each collection."""
    live = index.catalog.live
    if index.catalog.mending:
        return [Fault(live.records, "its repair has not been completed")]
    specs = {info.name: spec for spec, info in live.collections.items()}

    def check(name: str, damaged: set[str]) -> None:
        progress.stage(f"Checking {specs.get(name, name)}")
        index.require_whole([name])
        compare = not (index.catalog.unfinished or live.records in damaged)
        if name == live.records:
            deque(index.records.pages(), maxlen=0)
        elif name == live.documents:
            _check_documents(index, compare)
        else:
            _check_vectors(index.collection(specs[name]))
            if compare:
                _check_against_records(index, name)

    faults = _faults(index, check)
    if index.catalog.has_writer and live.records not in {fault.collection for fault in faults}:
        faults += picture_faults(index)
    return faults


def picture_faults(index: Index) -> list[Fault]:
    """Report a `Writer`'s pictures whose stored bytes are lost, which no repair can restore."""
    pictures, lost = Pictures(index.store, index.catalog.name), []
    for page in index.records.pages(tagged([source_tag(WRITER)])):
        for key, record in page.items():
            with suppress(DamagedStoreError, NoCollectionError):
                # One that a writer has just removed or replaced is no loss.
                place = record.listings[0].place
                if pictures.read(place) or index.records.fetch([key]).get(key) != record:
                    continue
            lost.append(record.id or key)
    cause = f"it has lost {len(lost):,} pictures, which a Writer has to add again or remove: "
    return [Fault(pictures.collection, cause + ", ".join(lost[:10]))] if lost else []


def _faults(index: Index, check: Callable[[str, set[str]], None]) -> list[Fault]:
    """Call `check` with each collection, and with those that have been found damaged so far."""
    faults: dict[str, Fault] = {}
    for name in index.catalog.live.names:
        try:
            check(name, set(faults))
        except DamagedStoreError as error:
            faults.setdefault(error.collection, Fault(error.collection, error.cause))
    return list(faults.values())


def _check_documents(index: Index, compare: bool) -> None:
    name, records = index.catalog.live.documents, index.records
    if not read_document(index.store, catalog_name(index.catalog.name), name):
        raise DamagedStoreError(name, "it has lost the spare copy of the catalog")
    if compare and (wrong := sum(len(records.wrong_aliases(page)) for page in records.pages())):
        raise DamagedStoreError(name, f"{wrong:,} images cannot be found by name")


def _check_vectors(collection: Collection) -> None:
    store, name = collection.store, collection.info.name
    for space in collection.spaces:
        pages = store.scan(name, space, ["checksums"], page_size=collection.page_size)
        if wrong := sum(collection.intact(points, space).count(False) for points in pages):
            raise DamagedStoreError(name, f"{wrong:,} of its vectors are not as they were written")
        if collection.spaces[space].metric == "bytes":
            continue
        # A damaged graph, or damaged 8-bit copies, leave the vectors intact and unreachable.
        probes, _ = store.page(name, None, _PROBES, space)
        if space == WORDS:
            _check_posting_lists(store, name, probes)
        elif probes.keys:
            answers = store.nearest(name, space, probes.vectors, 1, 256)
            found = sum(bool(each.keys) and each.scores[0] < 1e-3 for each in answers)
            if found < 0.8 * len(probes.keys):
                raise DamagedStoreError(name, "its images do not find themselves")


def _check_posting_lists(store: Store, collection: str, probes: Points) -> None:
    for key, row in zip(probes.keys, probes.vectors, strict=True):
        if words := stored_words(row):
            # Copies of a picture tie with it, so any image that scores as high will do.
            asked = collection, np.array(words), np.ones(len(words), np.float32), 1
            best, own = store.sharing_words(*asked), store.sharing_words(*asked, among([key]))
            if not (best.keys and own.keys and best.scores[0] >= 0.99 * own.scores[0]):
                raise DamagedStoreError(collection, "its images do not find themselves")


def _check_against_records(index: Index, collection: str) -> None:
    check = ConsistencyCheck(index.store, collection, index.settings.tile)
    outdated = 0
    for page in index.records.pages():
        # A writer may be between a record and its points, so those images get a second look.
        if keys := check.outdated(page):
            time.sleep(_WRITER_SECONDS if index.catalog.has_writer else 0)
            again = ConsistencyCheck(index.store, collection, index.settings.tile)
            outdated += len(again.outdated(index.records.fetch(keys)))
    if outdated:
        raise DamagedStoreError(collection, f"it lacks the present vectors of {outdated:,} images")
    if orphans := sum(1 for _ in check.orphans(index.records)):
        raise DamagedStoreError(collection, f"{orphans:,} of its points belong to no image")
