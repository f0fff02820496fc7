"""What the collections hold, set against what the sources list.

It is a temporary SQLite database, which keeps memory flat however many images there are.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..store.base import Store

_FIELDS = ["source", "stamp", "details", "tile"]

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -32768;
CREATE TABLE images (
    key TEXT PRIMARY KEY, owner INT, stamp TEXT, details TEXT,
    held INT, points INT, tiles INT, listed INT
) WITHOUT ROWID;
"""

# Collections that disagree, as after a crash between two writes, leave a stamp that matches none.
_MERGE = """
INSERT INTO images VALUES (?, ?, ?, ?, ?, 1, ?, 0) ON CONFLICT DO UPDATE SET
    stamp = CASE WHEN stamp = excluded.stamp THEN stamp END,
    details = CASE WHEN details = excluded.details THEN details ELSE '' END,
    held = held | excluded.held, points = points + 1, tiles = max(tiles, excluded.tiles)
"""


class Row(NamedTuple):
    """One image, over all collections."""

    owner: int | None
    """The position of its source among the catalog's."""
    stamp: str | None
    details: str
    held: int
    """A bit for each collection that has it."""
    points: int
    tiles: int
    """How many points a collection should have for it, or 0 if it is not indexed."""
    listed: int

    @property
    def whole(self) -> bool:
        """Whether every collection that has it has all of it, in one version."""
        return self.stamp is not None and self.points == self.tiles * self.held.bit_count()


class Ledger:
    """One row per image that is stored or listed."""

    def __init__(self, owner_of: Callable[[str], int | None]) -> None:
        self._owner_of = owner_of
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    def load(self, store: Store, collection: str, bit: int) -> None:
        """Enter a collection that this run writes to."""
        self._database.executemany(_MERGE, self._scan(store, collection, bit))

    def load_replaced(self, store: Store, collection: str) -> None:
        """Enter, after all others, a collection that this run is building a replacement for."""
        self._database.executemany(
            "INSERT OR IGNORE INTO images VALUES (?, ?, ?, ?, ?, 0, ?, 0)",
            self._scan(store, collection, 0),
        )

    def look_up(self, keys: Sequence[str]) -> dict[str, Row]:
        """Return the rows that exist."""
        rows = self._database.execute(
            "SELECT * FROM images WHERE key IN (SELECT value FROM json_each(?))", [json.dumps(keys)]
        )
        return {row[0]: Row._make(row[1:]) for row in rows}

    def mark_listed(self, owner: int, stamps: Iterable[tuple[str, str | None]]) -> None:
        """Note that a source lists these keys."""
        self._database.executemany(
            f"INSERT INTO images VALUES (?, {owner:d}, ?, '', 0, 0, 0, 1) "
            "ON CONFLICT DO UPDATE SET listed = 1, owner = excluded.owner",
            stamps,
        )

    def unlisted(self, owner: int) -> Iterator[tuple[str, int]]:
        """Yield the key and tile count of each of a source's images that it no longer lists."""
        return self._database.execute(
            "SELECT key, tiles FROM images WHERE owner = ? AND NOT listed", [owner]
        )

    def counts(self, owner: int) -> tuple[int, int]:
        """Count a source's indexed images, and those of them that it no longer lists."""
        return self._database.execute(
            "SELECT count(*), count(nullif(listed, 1)) FROM images WHERE owner = ? AND tiles",
            [owner],
        ).fetchone()

    def moved(self, owner: int) -> int:
        """Count the files that left one path while one of their size and time came to another."""
        return self._database.execute(
            "SELECT coalesce(sum(pairs), 0) FROM "
            "(SELECT min(sum(NOT listed), sum(NOT tiles)) pairs "
            "FROM images WHERE owner = ? AND NOT (listed AND tiles) GROUP BY stamp)",
            [owner],
        ).fetchone()[0]

    def total(self) -> int:
        """Count every image, stored or listed."""
        return self._database.execute("SELECT count(*) FROM images").fetchone()[0]

    def close(self) -> None:
        """Delete the database."""
        self._database.close()

    def _scan(self, store: Store, collection: str, bit: int) -> Iterator[tuple[object, ...]]:
        for points in store.scan(collection, fields=_FIELDS, page_size=8192):
            for key, payload in zip(points.keys, points.payloads, strict=True):
                image, tiles = payload.get("tile") or (key, 1)
                owner = self._owner_of(payload["source"])
                yield image, owner, payload["stamp"], payload["details"], bit, tiles
