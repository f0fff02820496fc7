"""Adding and removing single pictures from a service, with no file and no Dask."""

import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

import numpy as np

from ..core.chunks import chunks
from ..core.decoding import ImageLike, decode
from ..core.errors import ImageError, UsageError, reading
from ..core.progress import Progress
from ..core.reading.files import content_hash, read_bytes
from ..core.reading.signed_urls import without_secrets
from ..core.threads import in_parallel
from ..descriptors.specs import expand_specs
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.documents import prepare_documents
from ..store.index import Index
from ..store.opening import find_catalog, require_catalog
from ..store.pictures import WRITER, Pictures, picture_place, writer_uri
from ..store.records import Listing, Record, first_key
from .cluster import Cluster, Workers
from .execution import generations
from .execution.extraction import Job, extract
from .execution.outcome import Outcome
from .planning.changes import Change, Update, fingerprinted
from .planning.target import Request
from .sources import Source
from .sources.python_values import stored_metadata
from .summary import Summary
from .sync import Sync

Id = str | int
Metadata = Mapping[str, Any]

_GROUP = 16
_LOCKS = 64


class Writer:
    """Adds pictures to an index by id, and keeps their bytes in the store. It is thread-safe.

    It works beside other writers, searches and scheduled runs. Its first use of an index, and the
    first use of a metadata key, wait for a run that is under way.

    Args:
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        name: The index, which is created if need be.
        descriptors: Added to those that the index has. A new index gets the set `default`.

    Example:
        `with Writer("store") as writer: writer.add(upload, id="order-7", label="returns")`
    """

    def __init__(
        self,
        store: StoreAddress = None,
        name: str = DEFAULT_NAME,
        *,
        descriptors: str | Iterable[str] | None = None,
    ) -> None:
        self._store, self._name = open_store(store), name
        self._pictures = Pictures(self._store, name)
        # Two threads that write one id must not interleave its record and its points.
        self._locks = [threading.Lock() for _ in range(_LOCKS)]
        try:
            self._index = self._joined(expand_specs(descriptors) if descriptors else None)
        except BaseException:
            self.close()
            raise

    def add(
        self,
        image: ImageLike | Iterable[ImageLike],
        *,
        id: Id | Iterable[Id],
        label: str | Iterable[str | None] | None = None,
        metadata: Metadata | Iterable[Metadata | None] | None = None,
    ) -> None:
        """Index one picture or several, replacing any that has the same id.

        Searches find them once this returns. If one of several cannot be read, none is added.

        Args:
            image: Anything that a query may be: bytes, a path, a URL, a Pillow image or an array.
            id: One for each picture.
            label: One for all the pictures, or one for each.
            metadata: Likewise. Text, numbers, booleans and dates, to filter by.

        Example:
            `writer.add([front, back], id=["7a", "7b"], metadata={"order": 7})`
        """
        single = not _is_several(id)
        ids = _checked_ids(id)
        if len(set(ids)) < len(ids):
            raise UsageError("Two of the pictures have the same id.")
        if single == _is_several(image):
            raise UsageError("Give one picture with one id, or a list of each.")
        images = _one_each("pictures", [image] if single else image, len(ids))
        labels = _one_each("labels", label, len(ids), shared=isinstance(label, Id | None))
        rows = _one_each(
            "metadata", metadata, len(ids), shared=isinstance(metadata, Mapping | None)
        )
        values, kinds = stored_metadata(rows)
        updates = list(in_parallel(_update, list(zip(ids, images, labels, values, strict=True))))

        index = self._current()
        described = self._described(index, updates)
        if any(not found <= {*index.catalog.fields.get(key, ())} for key, found in kinds.items()):
            self._declare(kinds)
        with self._locked(ids):
            while True:
                for group, outcome in described:
                    self._write(index, group, outcome)
                # If a rebuild went live meanwhile, its collections may have missed this write.
                before, index = index, self._current()
                if index.catalog.live == before.catalog.live:
                    return
                described = self._described(index, updates)

    def remove(self, id: Id | Iterable[Id]) -> int:
        """Drop pictures that a writer has added, with their bytes. Return how many there were.

        Example:
            `writer.remove(["7a", "7b"])`
        """
        ids = _checked_ids(id)
        with self._locked(ids):
            index = self._current()
            keys = list(index.records.fetch([first_key(WRITER, each) for each in ids]))
            if keys:
                generations.delete_images(self._store, index.catalog, keys)
        return len(keys)

    def close(self) -> None:
        """Release the store."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _current(self) -> Index:
        self._index = index = self._index.current()
        if not index.catalog.has_writer:
            self._index = index = self._joined(None)  # An export has replaced the index.
        index.require_whole()
        return index

    def _joined(self, specs: list[str] | None) -> Index:
        """Return the index, after creating it or adding the writer's source if need be."""
        store, name = self._store, self._name
        catalog = find_catalog(store, name)
        known = catalog.live.collections if catalog else {}
        if columns := [spec for spec in [*known, *(specs or ())] if spec.startswith("column")]:
            raise UsageError(
                f"A Writer cannot compute {columns[0]}, whose vectors come from a table."
            )
        if catalog and catalog.has_writer and {*(specs or ())} <= known.keys():
            return Index(store, catalog)
        prepare_documents(store)
        with store.lease(name), Progress(False) as bar, closing(Workers(Cluster(), bar)) as workers:
            if catalog := find_catalog(store, name, leased=True):
                Index(store, catalog).require_whole()
            source = Source(writer_uri(store.address, name), "writer", id=WRITER)
            request = Request.checked(specs, None, rebuild=False)
            Sync(store, name, request, [source], False, False, workers, bar, Summary()).run(catalog)
        return Index(store, require_catalog(store, name))

    def _declare(self, kinds: Mapping[str, set[Any]]) -> None:
        """Add new metadata keys to the catalog, before any point has them."""
        with open_store(self._store.address) as store, store.lease(self._name):
            catalog = require_catalog(store, self._name, leased=True)
            catalog.add_fields(kinds)
            catalog.save(store)
            for generation in filter(None, [catalog.live, catalog.pending]):
                generations.index_filters(store, catalog, generation)

    def _described(self, index: Index, updates: list[Update]) -> list[tuple[list[Update], Outcome]]:
        job = Job(index.settings, list(map(index.collection, index.catalog.live.collections)))

        def describe(group: list[Update]) -> tuple[list[Update], Outcome]:
            todo = (1 << len(job.encodings)) - 1
            outcome = extract(job, [Change(_key(each), todo, each.pack()) for each in group])
            for failed in outcome.skipped:
                raise ImageError(f"Cannot read {failed.update.after.id}: {failed.cause}.")
            return group, outcome

        return list(in_parallel(describe, chunks(updates, _GROUP)))

    def _write(self, index: Index, group: list[Update], outcome: Outcome) -> None:
        """Store the new bytes, then the records and points, and only then delete the old bytes."""
        records = dict(outcome.records)
        outcome.before = before = index.records.fetch(list(records))
        changed = {key for key in before if before[key].content != records[key].content}
        for update in group:
            key = _key(update)
            assert update.data is not None
            self._pictures.write(records[key], update.data)
        outcome.write_to(index.records, index.settings.tile)
        for key in changed:
            self._pictures.erase(before[key])

    def _locked(self, ids: Sequence[str]) -> ExitStack:
        stack = ExitStack()
        for number in sorted({hash(each) % _LOCKS for each in ids}):
            stack.enter_context(self._locks[number])
        return stack


def _key(update: Update) -> str:
    return first_key(WRITER, update.after.listings[0].name)


def _checked_ids(ids: Any) -> list[str]:
    return list(map(_checked_id, ids if _is_several(ids) else [ids]))


def _checked_id(id_: object) -> str:
    if not isinstance(id_, Id | np.integer) or id_ == "":
        raise UsageError(f"An id is a text that is not empty, or a whole number, unlike {id_!r}.")
    return without_secrets(str(id_).encode(errors="backslashreplace").decode())


def _is_several(given: object) -> bool:
    """Whether an argument is a collection of pictures or ids. A 2-D or 3-D array is one picture."""
    if isinstance(given, np.ndarray):
        return given.ndim in (1, 4)
    return isinstance(given, Iterable) and not isinstance(
        given, str | bytes | bytearray | memoryview
    )


def _one_each(name: str, values: Any, count: int, shared: bool = False) -> list[Any]:
    found = [values] * count if shared else list(values)
    if len(found) != count:
        raise UsageError(f"There are {count:,} ids, but {len(found):,} {name}.")
    return found


def _update(given: tuple[str, ImageLike, object, dict[str, Any]]) -> Update:
    id_, image, label, metadata = given
    with reading(id_):
        data = _encoded(image)
    content = content_hash(data)
    listing = Listing(
        source=WRITER,
        part="",
        place=picture_place(first_key(WRITER, id_), content),
        id=id_,
        stamp=content,
        size=len(data),
        label=None if label is None or label == "" else _checked_id(label),
        metadata=json.dumps(metadata),
        vectors=None,
        fingerprint=0,
    )
    record = Record((), content, stamp=content).with_listings([fingerprinted(listing)])
    return Update(record, "", data=data)


def _encoded(image: ImageLike) -> bytes:
    """The bytes of a file, or pixels as a PNG, which loses nothing."""
    if isinstance(image, str | os.PathLike):
        return read_bytes(os.fsdecode(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    import cv2

    levels = decode(image, 0).array
    return cv2.imencode(".png", levels if levels.ndim == 2 else levels[..., ::-1])[1].tobytes()
