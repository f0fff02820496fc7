"""An index as one revision of its catalog describes it."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from ..core.entries import Entry, point_key
from ..core.errors import UsageError
from ..core.uris import canonical_uri
from ..descriptors.specs import expand_specs
from .base import Filter, Store
from .catalog import Catalog, last_run_name
from .collection import Collection
from .documents import read_document
from .filters import Where, parse_where

Value = TypeVar("Value")

_KEY = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Index:
    """Keeps to one generation, so that whoever holds it never sees a rebuild half done."""

    def __init__(self, store: Store, catalog: Catalog) -> None:
        self.store, self.catalog = store, catalog
        self.settings = catalog.live.settings
        self.descriptors = list(catalog.live.collections)
        # Each collection has every payload. The first is written last, so it never runs ahead.
        self._entries = catalog.live.collections[self.descriptors[0]].name
        self._remembered: dict[Hashable, Any] = {}

    def remember(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once for this revision."""
        if name not in self._remembered:
            self._remembered[name] = compute()
        return self._remembered[name]

    def specs(self, descriptors: str | Iterable[str] | None = None) -> list[str]:
        """Return the canonical specs of some of the index's descriptors, by default all."""
        if descriptors is None:
            return list(self.descriptors)
        specs = expand_specs(descriptors)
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
        return self.remember(("collection", spec), lambda: Collection(self.store, spec, info))

    def filter(self, where: Where | None) -> Filter | None:
        """Translate conditions on labels and metadata into Qdrant's filter."""
        return parse_where(where, self.catalog.fields)

    def info(self) -> dict[str, Any]:
        """What the index holds and how its last run went, fit for JSON."""
        catalog = self.catalog
        pending = catalog.pending.collections if catalog.pending else {}
        return {
            "store": self.store.address,
            "name": catalog.name,
            "format": catalog.format,
            "images": self.count(),
            "descriptors": {
                spec: {"count": self.store.count(info.name), **asdict(info)}
                for spec, info in catalog.live.collections.items()
            },
            "building": [s for s in pending if pending[s] != catalog.live.collections.get(s)],
            "settings": asdict(self.settings),
            "sources": catalog.sources,
            "filter_keys": ["label", "source", *sorted(catalog.fields)],
            "last_run": read_document(self.store, last_run_name(catalog.name)),
        }

    def count(self, where: Filter | None = None) -> int:
        """Count the images, or tiles."""
        return self.store.count(self._entries, where)

    def label_counts(self) -> dict[str, int]:
        """Count the images of each label."""
        return self.store.count_values(self._entries, "label")

    def entries(self, where: Filter | None = None) -> Iterator[Entry]:
        """Yield every entry, in order of key."""
        for points in self.store.scan(self._entries, fields=True, where=where):
            yield from map(Entry.from_payload, points.keys, points.payloads)

    def page(
        self, start: str | None, limit: int, where: Filter | None = None
    ) -> tuple[list[Entry], str | None]:
        """Return entries in order of key from `start`, and the key that the next page starts at."""
        points, following = self.store.page(self._entries, start, limit, None, True, where)
        return list(map(Entry.from_payload, points.keys, points.payloads)), following

    def fetch(self, keys: Sequence[str]) -> dict[str, Entry]:
        """Return the entries of those of the keys that exist."""
        points = self.store.fetch(self._entries, list(filter(_KEY.fullmatch, keys)), fields=True)
        return dict(
            zip(points.keys, map(Entry.from_payload, points.keys, points.payloads), strict=True)
        )

    def find(self, reference: str | os.PathLike[str]) -> Entry | None:
        """Find an entry by its id or key, or by any spelling of its file's path."""
        name, mark, region = os.fspath(reference).partition("#xywh=")
        return self.lookup(os.fspath(reference)) or self.lookup(canonical_uri(name) + mark + region)

    def lookup(self, reference: str) -> Entry | None:
        """Find an entry by its id or key alone, without asking the file system anything."""
        name, _, region = reference.encode(errors="replace").decode().partition("#xywh=")
        in_tables = (point_key(source["uri"], name) for source in self.catalog.sources)
        found = list(self.fetch([name, point_key(name), *in_tables]).values())
        if len(found) > 1:
            raise UsageError(
                f"Several sources have the id {reference!r}. Name one of its keys instead: "
                + ", ".join(f"{entry.key} ({entry.uri})" for entry in found)
            )
        if region and not self.settings.tile:
            return None
        if found and region:
            tiles = self.entries(self.filter({"image": found[0].metadata.get("image", "")}))
            return next((tile for tile in tiles if tile.id.endswith(f"#xywh={region}")), None)
        return found[0] if found else None
