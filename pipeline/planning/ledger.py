"""What the index has, set against what the sources list now.

It is a temporary SQLite database, which keeps memory flat however many images there are. A
*location* says which file a row means, whichever source lists it. The tables are:

    stored   the listings of the records read so far; `vanished` if no longer said just so
    listed   the rows that are new or have changed
    old      those of `stored` whose images the run may touch
    pairs    which indexed image is at each location of `listed`
    behind   the images that some collections lack, with a bit for each collection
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
CREATE TABLE behind (key TEXT PRIMARY KEY, todo INT);
"""

IS_FILE = "location NOT LIKE '%#column=%&row=%'"
"""The SQL test that a location is not a row of a shard, which says little as rows shift."""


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
    """Say which file a listing means. A row with an id and vectors of its own stands for itself."""
    return f"{listing.source}#id={listing.id}" if listing.vectors and listing.id else uri


class Ledger:
    """The tables, and the filling of `stored`, `listed` and `behind`."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._parts: dict[tuple[str, str], tuple[array[int], array[int]]] = defaultdict(
            lambda: (array("q"), array("q"))
        )
        """For each source and part, the fingerprints and row ids of its stored listings."""
        self._stored = 0
        self.listed = 0

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Run a statement."""
        return self._database.execute(sql, values)

    def value(self, sql: str, *values: Any) -> Any:
        """Run a query for one value."""
        return self.query(sql, *values).fetchone()[0]

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement once for each row of values."""
        self._database.executemany(sql, rows)

    def mark_behind(self, keys: Iterable[str], bit: int) -> None:
        """Note that a collection lacks these images."""
        self.each(
            f"INSERT INTO behind VALUES (?, {bit:d}) "
            "ON CONFLICT DO UPDATE SET todo = todo | excluded.todo",
            zip(keys),
        )

    def add_stored(
        self, records: Mapping[str, Record], sources: Mapping[str, Source], behind: Collection[str]
    ) -> None:
        """Enter records. An image that is `behind` matches no row, so that it is listed anew."""
        rows = []
        for key, record in records.items():
            for listing in record.listings:
                self._stored += 1
                fingerprints, numbers = self._parts[listing.source, listing.part]
                fingerprints.append(0 if key in behind else listing.fingerprint)
                numbers.append(self._stored)
                source = sources.get(listing.source)
                location = location_of(listing, source.uri_of(listing.place) if source else "")
                said = listing.source, listing.part, listing.name, location or key, listing.stamp
                migrated, vanished = not listing.fingerprint, source is None
                rows.append((*said, listing.size, record.content, key, migrated, vanished))
        self.each("INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def fingerprints(self, source: str, part: str) -> Sequence[int]:
        """The fingerprints of the listings that the index has from a part."""
        return self._parts[source, part][0]

    def add_listed(self, rows: Sequence[Listed]) -> None:
        """Enter rows that are new or have changed."""
        self.each("INSERT INTO listed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.listed += len(rows)

    def vanish(self, source: str, part: str, fingerprints: Collection[int]) -> None:
        """Note that a part no longer has the rows with these fingerprints."""
        gone = set(fingerprints)
        stored = zip(*self._parts[source, part], strict=True) if gone else ()
        rows = ((row,) for fingerprint, row in stored if fingerprint in gone)
        self.each("UPDATE stored SET vanished = 1 WHERE rowid = ?", rows)

    def vanish_parts(self, source: str, but: Collection[str] = ()) -> None:
        """Note that a source has lost all its parts, but for some."""
        for owner, part in list(self._parts):
            if owner == source and part not in but:
                self.vanish(source, part, self.fingerprints(source, part))

    def close(self) -> None:
        """Delete the database."""
        self._database.close()
