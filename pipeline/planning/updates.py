"""From the database's pairs to each image's new record, and the vectors that it needs."""

import pickle
import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple
from uuid import uuid4

from ...core.chunks import chunks
from ...core.reading.uris import container_of
from ...store.index import Index
from ...store.pictures import WRITER
from ...store.records import Listing, Record
from ...store.sources import Source
from ...store.tiles import point_keys
from .changes import MEASURE, Change, Kind, Update, with_content
from .comparing import Inspection
from .database import IS_FILE, PlanDatabase
from .spool import Spool
from .target import Target

# An SQL test for the listings that an unpaired image loses: those that have vanished, and those
# whose file now holds another image.
_LEAVING = f"vanished OR {IS_FILE} AND location IN (SELECT location FROM listed)"


class Removal(NamedTuple):
    """An image that no source lists any more."""

    key: str
    uri: str
    tiles: int


class Work(NamedTuple):
    """The part of a `Plan` that comes from here. Its fields are explained there."""

    to_describe: Spool[Change]
    to_rewrite: Spool[Change]
    to_remove: Spool[Removal]
    unsupplied: Spool[str]
    counts: Counter[str]


class _ChangedLocation(NamedTuple):
    """A location that has new or changed rows."""

    location: str
    key: str | None
    """The key of the indexed image that is there now, or None if the image is new."""
    staying: list[tuple[str, str, str, str]]
    """The key, source, part and name of each stored listing that still names this location."""


class Updates:
    """Turns the database into changes and removals. `gone` sources are missing or absorbed."""

    def __init__(
        self,
        database: PlanDatabase,
        index: Index | None,
        target: Target,
        sources: Sequence[Source],
        gone: Collection[str],
    ) -> None:
        self._database, self._index, self._target, self._gone = database, index, target, gone
        self._order = {source.id: position for position, source in enumerate(sources)}
        self._everything = target.bits(target.specs)
        self._precomputed = target.bits(target.columns)
        self._not_yet_created = target.bits(target.to_create)

    def work(self, listed: Collection[str]) -> Work:
        """Sort every image that changes by what it needs. The run syncs the `listed` sources."""
        work = Work(Spool(), Spool(), Spool(), Spool(), Counter())
        for each in chain(
            self._of_listed_rows(), self._of_other_images(), self._of_writers_pictures()
        ):
            if isinstance(each, Removal):
                work.to_remove.append(each)
                work.counts["removed"] += each.tiles
                continue
            change, update = each
            (work.to_describe if change.todo else work.to_rewrite).append(change)
            kind, tiles = (update.kind, update.tiles) if update else ("added", 0)
            work.counts[kind if tiles else "added"] += tiles or 1
            work.counts["described"] += tiles if change.todo else 0
            if update and update.before:
                was, stays = (
                    any(listing.source in listed for listing in record.listings)
                    for record in (update.before, update.after)
                )
                work.counts["entering"] += tiles if stays and not was else 0
                work.counts["leaving"] += tiles if kind != "unchanged" and not stays else 0
        rows = self._database.query(
            f"""SELECT key FROM (
                SELECT key FROM outdated
                UNION SELECT key FROM stored WHERE {self._not_yet_created:d} OR name = ''
            ) WHERE key NOT IN (SELECT key FROM pairs)
                AND key NOT IN (SELECT key FROM stored WHERE source = '{WRITER}' AND name != '')
                AND key NOT IN (SELECT key FROM old GROUP BY key HAVING min({_LEAVING}))"""
        )
        work.unsupplied.extend(key for (key,) in rows)
        return work

    def _of_listed_rows(self) -> Iterator[tuple[Change, Update | None]]:
        """Yield a change for each location that needs one, in the order of the listing.

        The usual case is a new image that only one row names. Its update stays pickled, and None is
        yielded in its place. All other locations are `involved`, and need their records.
        """
        self._database.query(
            """CREATE TABLE involved AS SELECT location, min(rowid) AS first FROM listed
            WHERE location IN (
                SELECT location FROM listed GROUP BY location HAVING count(*) > 1
                UNION SELECT location FROM old UNION SELECT location FROM pairs
                UNION SELECT location FROM listed
                    WHERE key IN (SELECT key FROM stored WHERE key IN (SELECT key FROM listed))
            ) GROUP BY location"""
        )
        self._database.query("CREATE UNIQUE INDEX involved_location ON involved (location)")
        rows = self._database.query(
            """SELECT key, packed, involved.location FROM listed LEFT JOIN involved USING (location)
            WHERE first IS NULL OR first = listed.rowid ORDER BY listed.rowid"""
        )
        for chunk in chunks(rows):
            changed = {at: self._changed_location(at) for _, _, at in chunk if at}
            keys = {row[0] for each in changed.values() for row in each.staying}
            keys |= {each.key for each in changed.values() if each.key}
            records, tiles = self._fetch(keys)
            for key, packed, location in chunk:
                if not location:
                    yield Change(key, self._everything, packed), None
                elif change := self._change(changed[location], records, tiles):
                    yield change

    def _of_other_images(self) -> Iterator[tuple[Change, Update] | Removal]:
        """Yield a change or removal for each unpaired image that has lost a listing."""
        rows = self._database.query(
            f"""SELECT key, source, part, name, {_LEAVING}
            FROM old WHERE key NOT IN (SELECT key FROM pairs) ORDER BY key"""
        )
        images = ((key, list(group)) for key, group in groupby(rows, itemgetter(0)))
        losing = (
            (key, {row[1:4] for row in group if not row[4]})
            for key, group in images
            if any(row[4] for row in group)
        )
        for chunk in chunks(losing):
            records, tiles = self._fetch([key for key, _ in chunk])
            for key, staying in chunk:
                before, uri = records[key], self._uri(key, records[key])
                listings = [each for each in before.listings if _identity(each) in staying]
                if not listings:
                    yield Removal(key, uri or before.id or key, tiles[key])
                    continue
                after = before.with_listings(listings)
                kind = "unchanged" if _says_the_same(before, after) else "updated"
                update = Update(after, uri, None, before, kind, tiles[key])
                yield Change(key, 0, update.pack()), update

    def _of_writers_pictures(self) -> Iterator[tuple[Change, Update]]:
        """Yield a change for each picture of a `Writer` that some collection lacks."""
        rows = self._database.query(
            """SELECT key, location, ?1 | coalesce(todo, 0)
            FROM stored LEFT JOIN outdated USING (key)
            WHERE source = ?2 AND name != '' AND (?1 OR todo)""",
            self._not_yet_created,
            WRITER,
        )
        for chunk in chunks(rows):
            records, tiles = self._fetch([key for key, _, _ in chunk])
            for key, uri, todo in chunk:
                if record := records.get(key):
                    update = Update(record, uri, None, record, "updated", tiles[key], outdated=True)
                    yield Change(key, todo, update.pack()), update

    def _changed_location(self, location: str) -> _ChangedLocation:
        query = self._database.query
        (key,) = query("SELECT key FROM pairs WHERE location = ?", location).fetchone() or [None]
        staying = query(
            f"""SELECT key, source, part, name FROM old
            WHERE location = ? AND NOT vanished AND (key IS ? OR {IS_FILE})""",
            location,
            key,
        )
        return _ChangedLocation(location, key, staying.fetchall())

    def _change(
        self, changed: _ChangedLocation, records: Mapping[str, Record], tiles: Mapping[str, int]
    ) -> tuple[Change, Update] | None:
        """Merge the rows and remaining listings of one location. Return None if nothing changes."""
        query = self._database.query
        rows = query(
            "SELECT key, content, packed FROM listed WHERE location = ? ORDER BY rowid",
            changed.location,
        ).fetchall()
        updates: list[Update] = [pickle.loads(packed) for _, _, packed in rows]
        content = next((content for _, content, _ in rows if content), None)
        packed = query("SELECT inspection FROM inspected WHERE location = ?", changed.location)
        inspection: Inspection | None = next((pickle.loads(each) for (each,) in packed), None)

        fresh = [update.after.listings[0] for update in updates]
        if inspection:
            fresh = [with_content(each, inspection.content, inspection.size) for each in fresh]
        staying = [
            listing
            for key, *identity in changed.staying
            for listing in records[key].listings
            if list(_identity(listing)) == identity
        ]
        listings = self._in_order([*staying, *fresh])
        new = Update(
            Record((), content, stamp=content or "").with_listings(listings),
            updates[0].uri,
            updates[0].vectors,
        )
        if changed.key is None:
            # An image that has moved keeps the key that this name would be given.
            key = str(uuid4()) if self._fetch([rows[0][0]])[0] else rows[0][0]
            return Change(key, self._everything, new.pack()), new

        before = records[changed.key]
        todo, update = self._revised(changed.key, changed.location, before, new, inspection)
        update = update._replace(tiles=tiles[changed.key])
        if not todo and update.after == before:
            return None
        return Change(changed.key, todo, update.pack()), update

    def _revised(
        self, key: str, location: str, before: Record, new: Update, inspection: Inspection | None
    ) -> tuple[int, Update]:
        """Return `Change.todo` and the update for an indexed image that is now at `location`."""
        old_location, old_content, todo = self._database.query(
            "SELECT location, content, todo FROM old LEFT JOIN outdated USING (key) WHERE key = ?",
            key,
        ).fetchone()
        outdated = (todo or 0) | self._not_yet_created
        content, listings = new.after.content, new.after.listings
        after = before.with_listings(listings)
        old_vectors = {each.vectors for each in before.listings}
        if content:
            same = content == old_content
        else:  # It cannot be read just now, so its stamp decides.
            stamps = {each.stamp for each in before.listings} - {""}
            same = location == old_location and all(each.stamp in stamps for each in listings)

        kind: Kind = "unchanged" if _says_the_same(before, after) else "updated"
        if not same:
            after = after._replace(content=content, stamp=content or "")
            after = after._replace(picture=None, measures=None)
            todo, kind = self._everything, "updated"
        elif inspection and inspection.decodes_differently and not before.picture:
            # The bytes are the same, so the stamp needs a suffix to tell the new points apart.
            after = after._replace(content=content, stamp=f"{content}.2")
            todo, kind = self._everything, "updated"
        else:
            picture = before.picture or (inspection.picture if inspection else None)
            after = after._replace(content=content or before.content, picture=picture)
            todo = outdated
            if self._target.reads_images and not before.measures:
                todo |= MEASURE
            if old_vectors != {each.vectors for each in listings}:
                todo, kind = todo | self._precomputed, "updated"
            if self._has_moved(before, after, location != old_location, location):
                kind = "moved"
        if outdated and kind == "unchanged":
            kind = "updated"
        return todo, Update(after, new.uri, new.vectors, before, kind, outdated=bool(outdated))

    def _has_moved(self, before: Record, after: Record, elsewhere: bool, location: str) -> bool:
        sources = {each.source for each in before.listings}
        left = sources - {each.source for each in after.listings}
        if elsewhere:
            # A row with an id has not moved if it only has another position in its table.
            shifted = container_of(location) and after.id and after.id == before.id and not left
            return not shifted
        return any(source in self._gone for source in left) and _says_the_same(before, after)

    def _in_order(self, listings: list[Listing]) -> list[Listing]:
        """Sort by source, and within one put the file itself before the links to it."""

        def order(listing: Listing) -> tuple[int, bool, str, str]:
            listed_in = posixpath.join(".", listing.part).rstrip("/")
            is_link = posixpath.dirname(listing.place) != listed_in
            return self._order[listing.source], is_link, listing.part, listing.name

        return sorted({_identity(each): each for each in listings}.values(), key=order)

    def _fetch(self, keys: Collection[str]) -> tuple[dict[str, Record], dict[str, int]]:
        """Return images' records, and how many points each has in a live collection."""
        if not (self._index and keys):
            return {}, {}
        index, first = self._index, self._index.catalog.live.of_descriptors[0]
        points = point_keys(index.store, first, list(keys), index.settings.tile)
        tiles = {key: len(each) for key, each in points.items()}
        if index.catalog.unfinished:  # A run may have ended between a record and its points.
            tiles |= dict.fromkeys(tiles.keys() - index.store.fetch(first, list(keys)).keys, 0)
        return index.records.fetch(list(keys)), tiles

    def _uri(self, key: str, record: Record) -> str:
        assert self._index
        return self._index.entry(key, record).uri


def _identity(listing: Listing) -> tuple[str, str, str]:
    return listing.source, listing.part, listing.name


def _says_the_same(before: Record, after: Record) -> bool:
    return (before.id, before.labels, before.metadata) == (after.id, after.labels, after.metadata)
