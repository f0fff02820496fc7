"""The temporary SQLite database in which a plan compares the index with its sources.

It is on disk, so memory stays flat however many images there are. The tables are:

    stored    the listings of the records loaded so far
    listed    the rows that are new or have changed
    old       the listings in `stored` whose images the run may change
    pairs     for each location in `listed`, the key of the indexed image that is now there
    outdated  the images that some collections lack, with a bit for each such collection

A listing in `stored` or `old` can have these flags:

    vanished  no row has its fingerprint any more: its row has changed or gone
    vacated   its image is no longer at its location, and so may have moved
    replaced  it has vanished, but a new row lists the same image
    held      it has vanished, but a guard keeps it
    migrated  it was made from format 1, which had no fingerprints or content hashes
"""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...store.records import Listing, Record
from ...store.sources import Source

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32768;
CREATE TABLE stored (
    source TEXT, part TEXT, name TEXT, location TEXT, stamp TEXT, size INT, content TEXT,
    key TEXT, migrated INT, vanished INT
);
CREATE TABLE listed (
    source TEXT, part TEXT, name TEXT, location TEXT, stamp TEXT, size INT, content TEXT,
    key TEXT, packed BLOB
);
CREATE TABLE pairs (location TEXT PRIMARY KEY, key TEXT UNIQUE);
CREATE TABLE outdated (key TEXT PRIMARY KEY, todo INT);
"""

IS_FILE = "location NOT LIKE '%#column=%&row=%'"
"""An SQL test that a location is not a row number in a table, which shifts as rows are added."""


class Listed(NamedTuple):
    """A row of the table `listed`."""

    source: str
    part: str
    name: str
    location: str
    stamp: str
    size: int | None
    content: str | None
    key: str
    """The one that the image gets if it is new."""
    packed: bytes
    """The `Update` that adds it as a new image."""


def location_of(listing: Listing, uri: str) -> str:
    """Return a listing's location: its file, or its id if the row brings precomputed vectors."""
    return f"{listing.source}#id={listing.id}" if listing.vectors and listing.id else uri


class PlanDatabase:
    """The connection, and the statements that fill `stored`, `listed` and `outdated`."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("")
        self._connection.executescript(_SCHEMA)
        self._parts: dict[tuple[str, str], tuple[array[int], array[int]]] = defaultdict(
            lambda: (array("q"), array("q"))
        )
        """For each source and part, the fingerprints and row ids of its stored listings."""
        self._stored = 0
        self.listed = 0

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Run a statement."""
        return self._connection.execute(sql, values)

    def value(self, sql: str, *values: Any) -> Any:
        """Run a query for one value."""
        return self.query(sql, *values).fetchone()[0]

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement once for each row of values."""
        self._connection.executemany(sql, rows)

    def mark_outdated(self, keys: Iterable[str], bit: int) -> None:
        """Record that the collection with this bit lacks a current point of these images."""
        self.each(
            f"INSERT INTO outdated VALUES (?, {bit:d}) "
            "ON CONFLICT DO UPDATE SET todo = todo | excluded.todo",
            zip(keys),
        )

    def add_stored(
        self,
        records: Mapping[str, Record],
        sources: Mapping[str, Source],
        outdated: Collection[str],
    ) -> None:
        """Insert records' listings. Those of `outdated` images will match no row's fingerprint."""
        rows = []
        for key, record in records.items():
            for listing in record.listings:
                self._stored += 1
                fingerprints, numbers = self._parts[listing.source, listing.part]
                fingerprints.append(0 if key in outdated else listing.fingerprint)
                numbers.append(self._stored)
                source = sources.get(listing.source)
                location = location_of(listing, source.uri_of(listing.place) if source else "")
                where = listing.source, listing.part, listing.name, location or key, listing.stamp
                migrated, vanished = not listing.fingerprint, source is None
                rows.append((*where, listing.size, record.content, key, migrated, vanished))
        self.each("INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def fingerprints(self, source: str, part: str) -> Sequence[int]:
        """The fingerprints of the listings that the index has from a part."""
        return self._parts[source, part][0]

    def add_listed(self, rows: Sequence[Listed]) -> None:
        """Insert rows that are new or have changed."""
        self.each("INSERT INTO listed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.listed += len(rows)

    def vanish(self, source: str, part: str, fingerprints: Collection[int]) -> None:
        """Flag a part's listings with these fingerprints as vanished."""
        gone = set(fingerprints)
        stored = zip(*self._parts[source, part], strict=True) if gone else ()
        rows = ((row,) for fingerprint, row in stored if fingerprint in gone)
        self.each("UPDATE stored SET vanished = 1 WHERE rowid = ?", rows)

    def vanish_parts(self, source: str, but: Collection[str] = ()) -> None:
        """Flag all of a source's listings as vanished, except those of the parts in `but`."""
        for owner, part in list(self._parts):
            if owner == source and part not in but:
                self.vanish(source, part, self.fingerprints(source, part))

    def close(self) -> None:
        """Delete the database."""
        self._connection.close()
