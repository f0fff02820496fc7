"""An index as one revision of its catalog describes it."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any, TypeVar

from ..core.entries import Entry, Region
from ..core.errors import DamagedStoreError, NoCollectionError, UsageError
from ..core.reading.signed_urls import without_secrets
from ..core.reading.uris import canonical_uri
from ..descriptors.specs import expand_specs, parse_descriptor
from ..descriptors.table import KEYPOINTS
from .base import Filter, Points, Store
from .catalog import Catalog, catalog_name, last_run_name
from .collection import Collection
from .documents import read_document
from .filters import Where, filter_keys, parse_where
from .opening import require_catalog
from .records import Record, image_of, region_of
from .sources import Source
from .tiles import TILE_FIELDS, filter_by_image, point_keys

Value = TypeVar("Value")

_DRIFT = 0.05
_KEY = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Index:
    """A snapshot of the catalog, through which an index is read. It never shows a rebuild half
    done.

    Each collection is counted when it is first used, and refused if it has lost points.
    """

    def __init__(self, store: Store, catalog: Catalog) -> None:
        self.store, self.catalog = store, catalog
        self.settings = catalog.live.settings
        self.descriptors = list(catalog.live.collections)
        self.ranking_descriptors = [
            spec for spec, info in catalog.live.collections.items() if info.distances
        ]
        """Those that images can be ranked by: all but the keypoints."""
        self.records = catalog.live.open_records(store)
        self._sources = {source.id: source for source in catalog.sources}
        self._remembered: dict[Hashable, Any] = {}

    def current(self) -> "Index":
        """Return the index as it is now, which is this one unless it has changed."""
        stored = None
        with suppress(NoCollectionError):  # The store was deleted: say that there is no index.
            stored = read_document(self.store, catalog_name(self.catalog.name))
        index = self
        if not stored or stored["revision"] != self.catalog.revision:
            index = Index(self.store, require_catalog(self.store, self.catalog.name))
        if index.catalog.has_writer:
            # A `Writer` does not change the revision, so cached statistics are dropped whenever the
            # number of images has drifted.
            size = self.store.count(index._searchable, exact=False)
            if abs(size - index.remember("size", lambda: size)) > size * _DRIFT:
                index = Index(self.store, index.catalog)
                index.remember("size", lambda: size)
        return index

    def remember(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, cached under `name` for as long as this revision is current."""
        if name not in self._remembered:
            self._remembered[name] = compute()
        return self._remembered[name]

    def specs(self, descriptors: str | Iterable[str] | None = None) -> list[str]:
        """Return the canonical specs of some of `ranking_descriptors`, by default all."""
        named = self.descriptors if descriptors is None else expand_specs(descriptors)
        specs = [spec for spec in named if spec != KEYPOINTS]
        if not specs:
            raise UsageError(
                f"{KEYPOINTS} have no distance to rank by. Use `lookalike match`, or another "
                "descriptor with --rerank geometry."
            )
        for spec in specs:
            if spec not in self.descriptors:
                raise UsageError(
                    f"The index has no {spec}, only {', '.join(self.descriptors)}. Add it with "
                    f"`lookalike reindex --descriptors {spec}`."
                )
        return specs

    def collection(self, spec: str) -> Collection:
        """Return the collection of one of `descriptors`."""
        info = self.catalog.live.collections[spec]
        self._whole(info.name)
        return self.remember(("collection", spec), lambda: Collection(self.store, spec, info))

    def require_whole(self, collections: Sequence[str] = ()) -> None:
        """Raise if any collection, or any of these, cannot be opened or has lost points."""
        for name in collections or self.catalog.live.names:
            self._whole(name)

    def require_seemingly_whole(self) -> None:
        """Like `require_whole`, but trusting the recorded count of an unchanged collection."""
        for name in self.catalog.live.names:
            self._counted(name, self.store.last_count)

    @cached_property
    def reads_images(self) -> bool:
        """Whether any descriptor is computed from pixels."""
        return not all(parse_descriptor(spec).column for spec in self.descriptors)

    @property
    def unmeasured(self) -> str | None:
        """Why some images lack their size, format and measures, and what to do. None if none do."""
        if self.catalog.measured:
            return None
        if not self.reads_images:
            return (
                "The index holds only precomputed vectors, so no picture has been read. If its "
                "table names images, run `lookalike reindex --descriptors default`."
            )
        return (
            "Not all the pictures of this index have been measured yet. Run `lookalike reindex` "
            "once, and remove any image that it cannot read."
        )

    def filter(self, where: Where | None) -> Filter | None:
        """Translate conditions on labels, metadata and files into Qdrant's filter."""
        if not where:
            return None
        sources = {source.uri: source.id for source in self.catalog.sources}
        conditions = parse_where(where, self.catalog.fields, sources, self.unmeasured)
        if conditions and self.settings.tile:
            return filter_by_image(conditions, self._image_keys)
        return conditions

    def info(self) -> dict[str, Any]:
        """What the index holds and how its last run went, fit for JSON."""
        self.require_whole()
        catalog, live = self.catalog, self.catalog.live
        pending = catalog.pending.collections if catalog.pending else {}
        return {
            "store": self.store.address,
            "name": catalog.name,
            "format": catalog.format,
            "images": self.count(),
            "descriptors": {
                spec: {"count": self.store.count(info.name), "weight": live.weights[spec]}
                | asdict(info)
                for spec, info in live.collections.items()
            },
            "building": [spec for spec in pending if pending[spec] != live.collections.get(spec)],
            "settings": asdict(self.settings),
            "sources": list(map(asdict, catalog.sources)),
            "filter_keys": filter_keys(catalog.fields, catalog.measured),
            "last_run": read_document(self.store, last_run_name(catalog.name)),
        }

    def count(self, where: Filter | None = None) -> int:
        """Count the images, or tiles."""
        return self.store.count(self._searchable, where)

    def label_counts(self) -> dict[str, int]:
        """Count the images of each label."""
        return self.store.count_values(self._searchable, "label")

    def entries(self, where: Filter | None = None) -> Iterator[Entry]:
        """Yield every entry, in order of key."""
        for points in self.store.scan(self._searchable, fields=self._fields, where=where):
            yield from self._entries(points)

    def labelled_keys(self, where: Filter | None = None) -> Iterator[Entry]:
        """Do as `entries` does, several times as fast, with only each one's key and labels."""
        for points in self.store.scan(self._searchable, fields=["label"], where=where):
            for key, payload in zip(points.keys, points.payloads, strict=True):
                labels: Any = payload.get("label")
                label, *more = labels if isinstance(labels, list) else [labels]
                yield Entry(key, key, "", label, more_labels=tuple(more))

    def page(
        self, start: str | None, limit: int, where: Filter | None = None
    ) -> tuple[list[Entry], str | None]:
        """Return entries in order of key from `start`, and the key that the next page starts at."""
        points, following = self.store.page(
            self._searchable, start, limit, None, self._fields, where
        )
        return self._entries(points), following

    def fetch(self, keys: Sequence[str]) -> dict[str, Entry]:
        """Return the entries of those of the keys that exist."""
        if self.settings.tile:
            entries = self._entries(self.store.fetch(self._searchable, keys, fields=TILE_FIELDS))
            return {entry.key: entry for entry in entries}
        return {key: self.entry(key, record) for key, record in self._records(keys).items()}

    def entry(self, key: str, record: Record, region: Region | None = None) -> Entry:
        """Present an image, or one of its tiles, with its file where the source is now."""
        listing = record.listings[0]
        source = self._sources.get(listing.source) or self._newer_source(listing.source)
        uri = source.uri_of(listing.place) if source else ""
        name, metadata = record.id or uri or key, record.metadata
        if region:
            metadata["image"], name = name, f"{name}#xywh={','.join(map(str, region))}"
        label, more = record.label, tuple(record.labels[1:])
        return Entry(key, name, uri, label, metadata, region, record.stamp, more_labels=more)

    def picture_size(self, key: str) -> tuple[int, int] | None:
        """The width and height of an image, or of the image that a tile is cut from."""
        if self.settings.tile:
            tiles = self.store.fetch(self._searchable, [key], fields=TILE_FIELDS)
            key = image_of(key, tiles.payloads[0])[0] if tiles.keys else key
        picture = (record := self._records([key]).get(key)) and record.picture
        return (picture["width"], picture["height"]) if picture else None

    def find(self, reference: str | os.PathLike[str]) -> Entry | None:
        """Find an entry by its id or key, or by any spelling of its file's path."""
        name, mark, region = os.fspath(reference).partition("#xywh=")
        return self.lookup(os.fspath(reference)) or self.lookup(canonical_uri(name) + mark + region)

    def lookup(self, reference: str) -> Entry | None:
        """Find an entry by its id or key alone, without asking the file system anything."""
        name, _, region = reference.encode(errors="replace").decode().partition("#xywh=")
        found = list(self.fetch([name]).values()) if _KEY.fullmatch(name) else []
        found = found or list(self.fetch(self._image_keys(name)).values())
        if len(found) > 1:
            raise UsageError(
                f"Several sources have the id {reference!r}. Name one of its keys instead: "
                + ", ".join(f"{entry.key} ({entry.uri})" for entry in found)
            )
        if found and region:
            keys = point_keys(self.store, self._searchable, [found[0].key], self.settings.tile)
            tiles = self.fetch(keys[found[0].key]).values()
            return next((tile for tile in tiles if tile.id.endswith(f"#xywh={region}")), None)
        return found[0] if found else None

    def keys_of_files(self, uris: Sequence[str]) -> dict[str, str]:
        """Return the keys of those of the files that a source lists without an id of its own."""
        names = {
            (source.id, source.place_of(uri, relative)): uri
            for uri in uris
            for source in self.catalog.sources
            for relative in (False, True)
        }
        return {names[name]: key for name, key in self.records.named(list(names)).items()}

    @property
    def _searchable(self) -> str:
        """The first descriptor's collection. It is written last, so the others have its images."""
        return self._whole(self.catalog.live.of_descriptors[0])

    @property
    def _fields(self) -> list[str] | bool:
        return TILE_FIELDS if self.settings.tile else False

    def _image_keys(self, id_: str) -> list[str]:
        self._whole(self.records.collection)
        id_ = without_secrets(id_)
        by_id = self.records.named([(source, id_) for source in self._sources])
        keys = [] if id_.startswith(("./", "../")) else by_id.values()
        return list({*keys, *self.keys_of_files([id_]).values()})

    def _records(self, keys: Sequence[str]) -> dict[str, Record]:
        self._whole(self.records.collection)
        return self.records.fetch(keys)

    def _entries(self, points: Points) -> list[Entry]:
        pairs = list(zip(points.keys, points.payloads or [{}] * len(points.keys), strict=True))
        images = [image_of(*pair)[0] for pair in pairs]
        records = self._records(list(set(images)))
        return [
            self.entry(key, records[image], region_of(payload))
            for (key, payload), image in zip(pairs, images, strict=True)
            if image in records
        ]

    def _newer_source(self, id_: str) -> Source | None:
        """Look up a source that a run has added since this revision."""
        if document := read_document(self.store, catalog_name(self.catalog.name)):
            newer = Catalog.from_json(document, self.store.address).sources
            self._sources = {source.id: source for source in newer} | self._sources
        return self._sources.get(id_)

    def _whole(self, collection: str) -> str:
        """Return the name of a collection, after checking once that it has lost no points."""
        return self.remember(
            ("whole", collection), lambda: self._counted(collection, self.store.count)
        )

    def _counted(self, collection: str, count_points: Callable[[str], int]) -> str:
        if self.catalog.mending:
            raise DamagedStoreError(collection, "its repair has not been completed")
        least = self.catalog.counts.get(collection, 0)
        try:
            count = count_points(collection)
            fault = f"it has {count:,} of its {least:,} points" if count < least else None
        except NoCollectionError:
            fault = "it is missing"
        # A run saves a new revision before it removes points, so under the same one this is damage.
        now = fault and read_document(self.store, catalog_name(self.catalog.name))
        if fault and now and now["revision"] == self.catalog.revision:
            raise DamagedStoreError(collection, fault)
        return collection
