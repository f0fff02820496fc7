"""The result of a batch of changes, and the order in which it is written to the store."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ...store.base import Payload
from ...store.collection import MappedPoints
from ...store.records import Record, Records, image_of
from ...store.tiles import point_keys
from ..planning.changes import Update


class Skipped(NamedTuple):
    """An image that could not be indexed."""

    key: str
    update: Update
    cause: str
    bad_content: bool
    """Whether its bytes were read and are no valid image, so that its old vectors must go."""


@dataclass
class Outcome:
    """The counts and failures of a batch, and whatever of it has not been stored yet."""

    counts: Counter[str] = field(default_factory=Counter)
    skipped: list[Skipped] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    before: dict[str, Record] = field(default_factory=dict)
    points: list[MappedPoints] = field(default_factory=list)
    relabels: dict[str, dict[str, Payload]] = field(default_factory=dict)
    """For each collection, the new payloads of the images whose vectors stay."""

    def add_image(self, key: str, update: Update, tiles: int) -> None:
        """Add the record of an image that now has `tiles` points, and count it."""
        self.records[key] = update.after
        if update.before:
            self.before[key] = update.before
            self.counts[update.kind] += min(tiles, update.tiles)
            self.counts["removed"] += max(0, update.tiles - tiles)
        self.counts["added"] += max(0, tiles - update.tiles)

    def write_to(self, records: Records, tile: int) -> None:
        """Store the records and then the points, so that every hit has a record."""
        store = records.store
        changed = {key: each for key, each in self.records.items() if each != self.before.get(key)}
        records.write(changed, {key: self.before[key] for key in changed.keys() & self.before})
        for collection, payloads in self.relabels.items():
            keys = point_keys(store, collection, list(payloads), tile)
            if changes := {key: payloads[image] for image in keys for key in keys[image]}:
                store.update_payloads(collection, changes)
        # Images are counted and listed by the first collection, so it gets them last.
        for points in reversed(self.points):
            surplus = self._surplus_tiles(records, points, tile) if tile else []
            store.upsert(*points)
            if surplus:
                store.delete(points.collection, surplus)
        self.records, self.before, self.points, self.relabels = {}, {}, [], {}

    def _surplus_tiles(self, records: Records, points: MappedPoints, tile: int) -> list[str]:
        """The tiles that images had before they shrank."""
        images = {image for image, _ in map(image_of, points.keys, points.payloads)}
        old = point_keys(records.store, points.collection, list(images & self.before.keys()), tile)
        return list({key for keys in old.values() for key in keys} - set(points.keys))
