"""Deciding which indexed image each new or changed row is, by its location and its content.

The functions work on the ledger's tables, and are called in the order in which they stand here.
"""

import json
import pickle
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache, partial

from ...core.errors import MissingFileError
from ...core.reading.files import file_stamp
from ...core.reading.remote import is_web
from ...core.reading.timeouts import call_with_timeout, read_deadline, result_or_error
from ...core.reading.uris import container_of, local_path
from ...store import tags
from ..sources.found import UNKNOWN_STAMP
from ..sources.rows import Failure
from .comparing import Inspection
from .ledger import IS_FILE, Ledger
from .loading import MOST_SELECTED, Loader

_MOST_READ_TWICE = 4 << 30
"""Beyond this many new bytes, it is quicker to learn every indexed size than to hash them all."""

_AMONG = "source IN (SELECT value FROM json_each(?))"
_NAME = "source || char(31) || name"
# What format 1 kept of a file's stamp: its size and time.
_SHORT_STAMP = "substr(listed.stamp, 1, instr(listed.stamp || ';', ';') - 1)"


def load_namesakes(ledger: Ledger, loader: Loader) -> None:
    """Read the records that may have the name, the file or the key of a row that seems new."""
    ledger.query("CREATE INDEX listed_location ON listed (location)")
    ledger.query("CREATE INDEX listed_name ON listed (source, name)")
    if loader.complete:
        return
    unknown = """FROM listed WHERE rowid NOT IN (
        SELECT listed.rowid FROM stored CROSS JOIN listed USING (source, name, location)
    )"""
    count, size = ledger.query(f"SELECT count(*), total(size) {unknown}").fetchone()
    if count > MOST_SELECTED or size > _MOST_READ_TWICE:
        loader.load_all()
        return
    rows = ledger.query(f"SELECT source, name, location, key {unknown}").fetchall()
    names = {tags.name_tag(source, name) for source, name, _, _ in rows}
    loader.load_tagged(names | {tags.file_tag(location) for _, _, location, _ in rows})
    loader.load_keys(key for _, _, _, key in rows)


def drop_repeated_names(
    ledger: Ledger, tables: Collection[str]
) -> Iterator[tuple[str, str, Failure]]:
    """Keep one row for each id or path of a table. Yield the source and part of each other."""
    ledger.query(
        f"""CREATE TABLE repeated AS
        SELECT later.rowid AS number FROM (
            SELECT source, name, min(rowid) AS first FROM listed WHERE {_AMONG}
            GROUP BY source, name HAVING count(*) > 1
        ) CROSS JOIN listed AS later USING (source, name) WHERE later.rowid > first
        UNION SELECT listed.rowid FROM stored CROSS JOIN listed USING (source, name)
        WHERE NOT vanished AND {_AMONG}""",
        *[json.dumps(list(tables))] * 2,
    )
    repeated = "FROM listed WHERE rowid IN repeated"
    for source, part, packed in ledger.query(f"SELECT source, part, packed {repeated}"):
        update = pickle.loads(packed)
        id_ = update.after.id or update.uri
        cause = f"the id {id_!r} is a duplicate, and only its first row is indexed"
        yield source, part, Failure(update.uri or id_, cause)
    ledger.query(f"DELETE {repeated}")


def gather_touched(ledger: Ledger) -> None:
    """Fill `old`, and take over the hashes of files whose stamps are as they were."""
    ledger.query(
        """CREATE TABLE old AS SELECT *, 0 AS vacated, 0 AS replaced, 0 AS held FROM stored
        WHERE key IN (
            SELECT key FROM stored WHERE vanished OR location IN (SELECT location FROM listed)
        )"""
    )
    ledger.query("CREATE INDEX old_key ON old (key)")
    ledger.query("CREATE INDEX old_location ON old (location)")
    ledger.query("CREATE TABLE inspected (location TEXT PRIMARY KEY, inspection BLOB)")
    ledger.query(
        """UPDATE listed SET content = old.content FROM old
        WHERE listed.location = old.location AND listed.stamp = old.stamp AND NOT migrated
            AND listed.content IS NULL AND old.stamp NOT IN ('', ?)""",
        UNKNOWN_STAMP,
    )


def rows_to_inspect(
    ledger: Ledger, unlisted: Collection[str], complete: bool
) -> Iterator[tuple[int, str]]:
    """Yield the number and URI of each row whose content could make it an indexed image.

    That is a row at an indexed location, or one of the size of an image that may have moved: one
    that has vanished or, for a local row, any local image of the sources that the run leaves
    `unlisted`. Every other row is new, and is read only once, to be described. Unless the ledger is
    `complete`, those sources may have images of any size.
    """
    ledger.query(
        f"""CREATE TABLE sizes AS SELECT size, min(NOT vanished) AS only_local FROM stored
        WHERE vanished OR ({_AMONG} AND location LIKE '/%') GROUP BY size""",
        json.dumps(list(unlisted)),
    )
    if unlisted and not complete:
        ledger.query("INSERT INTO sizes VALUES (NULL, 1)")
    if not ledger.value("SELECT EXISTS (SELECT * FROM sizes) OR EXISTS (SELECT * FROM old)"):
        return
    ledger.query("CREATE INDEX sizes_size ON sizes (size)")
    may_match = "SELECT * FROM sizes WHERE (NOT only_local OR listed.location LIKE '/%')"
    for number, packed in ledger.query(
        f"""SELECT rowid, packed FROM listed
        WHERE location IN (SELECT location FROM old WHERE migrated) OR content IS NULL AND (
            location IN (SELECT location FROM old)
            OR EXISTS ({may_match} AND size = listed.size)
            OR EXISTS ({may_match} AND size IS NULL)
            OR size IS NULL AND EXISTS ({may_match})
        ) ORDER BY rowid"""
    ):
        yield number, pickle.loads(packed).uri


def enter_inspections(ledger: Ledger, found: Iterable[tuple[int, Inspection]]) -> None:
    """Enter what was learned of rows, given by their numbers."""
    rows = [(each.content, pickle.dumps(each), number) for number, each in found]
    ledger.each("UPDATE listed SET content = ?1 WHERE rowid = ?3", rows)
    ledger.each("REPLACE INTO inspected SELECT location, ?2 FROM listed WHERE rowid = ?3", rows)


def load_copies(ledger: Ledger, loader: Loader) -> None:
    """Read the records that have the content of a new or changed row."""
    if not loader.complete:
        contents = ledger.query("SELECT DISTINCT content FROM listed WHERE content NOT NULL")
        loader.load_tagged({tags.content_tag(content) for (content,) in contents})


def pair_images(ledger: Ledger, unlisted: Collection[str], doubtful: Collection[str]) -> None:
    """Fill `pairs`. The `doubtful` sources could not be listed in full."""
    if unlisted and ledger.listed:
        ledger.query(
            f"""INSERT INTO old SELECT *, 0, 0, 0 FROM stored WHERE key IN (
                SELECT key FROM stored WHERE {_AMONG} AND location LIKE '/%' AND (
                    content IN (SELECT content FROM listed)
                    OR content IS NULL AND stamp IN (SELECT {_SHORT_STAMP} FROM listed)
                ) AND key NOT IN (SELECT key FROM old)
            )""",
            json.dumps(list(unlisted)),
        )
    if not ledger.value("SELECT EXISTS (SELECT * FROM old)"):
        return
    _adopt_hashes(ledger)
    _pair(ledger, "content || location")
    _mark_vacated(ledger, doubtful)
    _pair(ledger, f"content || {_NAME}", "vacated")
    _pair(ledger, "content", "vacated")
    _pair(ledger, _NAME, "vacated")
    _pair(ledger, "location", IS_FILE)


def mark_replaced(ledger: Ledger, tables: Collection[str], departed: Collection[str]) -> None:
    """Mark the vanished listings that are no loss, because a new row stands for them.

    A source that is `departed` has moved, or become part of another, if a source of its kind now
    lists its images.
    """
    ledger.query(
        f"""UPDATE old SET replaced = 1 WHERE vanished AND (
            EXISTS (SELECT * FROM listed WHERE source = old.source AND name = old.name)
            OR EXISTS (
                SELECT * FROM pairs CROSS JOIN listed USING (location)
                WHERE pairs.key = old.key AND (
                    location != old.location OR source = old.source
                    OR old.{_AMONG} AND ({_AMONG}) = (old.{_AMONG})
                )
            )
        )""",
        json.dumps(list(departed)),
        *[json.dumps(list(tables))] * 2,
    )


def parts_in_doubt(ledger: Ledger) -> list[tuple[str, str]]:
    """Return the source and name of each part whose listings no longer mirror its rows.

    Either a guard has kept one, or an image has moved away from one that was not listed.
    """
    return ledger.query(
        """SELECT DISTINCT source, part FROM old LEFT JOIN pairs USING (key)
        WHERE held OR vacated AND NOT vanished AND pairs.location IS NOT old.location"""
    ).fetchall()


def _adopt_hashes(ledger: Ledger) -> None:
    """Format 1 kept no hash of a file. One of the same name, size and time is taken to be it."""
    if not ledger.value("SELECT EXISTS (SELECT * FROM old WHERE content IS NULL)"):
        return
    # Stripping every character that is not a slash from the right leaves the folder.
    file_name = "substr({0}, length(rtrim({0}, replace({0}, '/', ''))) + 1)".format
    ledger.query(
        f"""CREATE TABLE hashes AS SELECT location, content,
        {_SHORT_STAMP} || {file_name("location")} AS signature FROM listed WHERE content NOT NULL"""
    )
    ledger.query("CREATE INDEX hashes_signature ON hashes (signature, location)")
    same = f"FROM hashes WHERE signature = old.stamp || {file_name('old.location')}"
    ledger.query(
        f"""UPDATE old SET content = coalesce(
            (SELECT content {same} AND location = old.location),
            (SELECT min(content) {same} HAVING min(content) = max(content))
        ) WHERE content IS NULL"""
    )


def _mark_vacated(ledger: Ledger, doubtful: Collection[str]) -> None:
    """Mark the images that are no longer where the index has them, so that they can have moved."""
    unpaired = "key NOT IN (SELECT key FROM pairs)"
    ledger.query(
        f"""UPDATE old SET vacated = 1 WHERE {unpaired} AND (
            location IN (SELECT location FROM listed)
            OR key IN (SELECT key FROM old GROUP BY key HAVING min(vanished AND NOT {_AMONG}))
        )""",
        json.dumps(list(doubtful)),
    )
    # A source that was not listed, or not in full, says nothing. So the file is looked for.
    unsure = ledger.query(
        f"""SELECT DISTINCT location FROM old WHERE NOT vacated AND {unpaired}
        AND content IN (SELECT content FROM listed)"""
    ).fetchall()
    is_gone = lru_cache(maxsize=1024)(_is_gone)
    files = ((at, container_of(at) or at) for (at,) in unsure)
    gone = [(at,) for at, file in files if "#id=" not in at and is_gone(file)]
    ledger.each("UPDATE old SET vacated = 1 WHERE location = ?", gone)


def _is_gone(uri: str) -> bool:
    if is_web(uri):
        return False
    look = partial(file_stamp, uri)
    found = result_or_error(
        look if local_path(uri) else partial(call_with_timeout, read_deadline(), look)
    )
    return isinstance(found, MissingFileError)


def _pair(ledger: Ledger, value: str, condition: str = "1") -> None:
    """Pair the locations and the images that are still single and have the same `value`.

    Where several have one value, as exact copies do, they are paired off in order.
    """
    numbered = f"{value} AS value, row_number() OVER (PARTITION BY {value} ORDER BY location) AS n"
    ledger.query("CREATE TABLE single (key, value TEXT, n INT, PRIMARY KEY (value, n))")
    ledger.query(
        f"""INSERT INTO single SELECT key, {numbered} FROM old
        WHERE {condition} AND {value} NOT NULL AND key NOT IN (SELECT key FROM pairs)
        GROUP BY key, value"""
    )
    ledger.query(
        f"""INSERT OR IGNORE INTO pairs SELECT location, key FROM (
            SELECT location, {numbered} FROM listed
            WHERE location NOT IN (SELECT location FROM pairs)
                AND {value} IN (SELECT value FROM single)
            GROUP BY location, value
        ) CROSS JOIN single USING (value, n)"""
    )
    ledger.query("DROP TABLE single")
