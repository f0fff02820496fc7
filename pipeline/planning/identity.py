"""Deciding which indexed image each new or changed row is, by its location and its content.

The functions work on the database's tables, and are called in the order in which they stand here.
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
from .database import IS_FILE, PlanDatabase
from .loading import MAX_LOOKUPS, Loader

_MAX_BYTES_READ_TWICE = 4 << 30
"""New files are hashed to see whether they have moved, and read again to be described. Beyond this
many bytes it is quicker to load all records, and hash only the files whose size one of them has."""

_AMONG = "source IN (SELECT value FROM json_each(?))"
_NAME = "source || char(31) || name"
# What format 1 kept of a file's stamp: its size and time.
_SHORT_STAMP = "substr(listed.stamp, 1, instr(listed.stamp || ';', ';') - 1)"


def load_possible_matches(database: PlanDatabase, loader: Loader) -> None:
    """Load the records that share a name, a file or a key with a row that seems new."""
    database.query("CREATE INDEX listed_location ON listed (location)")
    database.query("CREATE INDEX listed_name ON listed (source, name)")
    if loader.complete:
        return
    unknown = """FROM listed WHERE rowid NOT IN (
        SELECT listed.rowid FROM stored CROSS JOIN listed USING (source, name, location)
    )"""
    count, size = database.query(f"SELECT count(*), total(size) {unknown}").fetchone()
    if count > MAX_LOOKUPS or size > _MAX_BYTES_READ_TWICE:
        loader.load_all()
        return
    rows = database.query(f"SELECT source, name, location, key {unknown}").fetchall()
    names = {tags.name_tag(source, name) for source, name, _, _ in rows}
    loader.load_tagged(names | {tags.file_tag(location) for _, _, location, _ in rows})
    loader.load_keys(key for _, _, _, key in rows)


def drop_repeated_names(
    database: PlanDatabase, tables: Collection[str]
) -> Iterator[tuple[str, str, Failure]]:
    """Keep a table's first row of each id or path. Yield source, part and failure of the rest."""
    database.query(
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
    for source, part, packed in database.query(f"SELECT source, part, packed {repeated}"):
        update = pickle.loads(packed)
        id_ = update.after.id or update.uri
        cause = f"the id {id_!r} is a duplicate, and only its first row is indexed"
        yield source, part, Failure(update.uri or id_, cause)
    database.query(f"DELETE {repeated}")


def gather_touched(database: PlanDatabase) -> None:
    """Fill the table `old`, and reuse the stored hash of each file whose stamp is unchanged."""
    database.query(
        """CREATE TABLE old AS SELECT *, 0 AS vacated, 0 AS replaced, 0 AS held FROM stored
        WHERE key IN (
            SELECT key FROM stored WHERE vanished OR location IN (SELECT location FROM listed)
        )"""
    )
    database.query("CREATE INDEX old_key ON old (key)")
    database.query("CREATE INDEX old_location ON old (location)")
    database.query("CREATE TABLE inspected (location TEXT PRIMARY KEY, inspection BLOB)")
    database.query(
        """UPDATE listed SET content = old.content FROM old
        WHERE listed.location = old.location AND listed.stamp = old.stamp AND NOT migrated
            AND listed.content IS NULL AND old.stamp NOT IN ('', ?)""",
        UNKNOWN_STAMP,
    )


def rows_to_inspect(
    database: PlanDatabase, unlisted: Collection[str], complete: bool
) -> Iterator[tuple[int, str]]:
    """Yield the row id and URI of each row that has to be hashed, since it may be an indexed image.

    That is a row at an indexed location, or one with the same size as an image that may have moved.
    Any other row is certainly new, and is read only once, to be described.

    Args:
        unlisted: The local sources that this run does not list. Any of their files may have moved.
        complete: Whether all records are loaded. If not, those files may be of any size.
    """
    database.query(
        f"""CREATE TABLE sizes AS SELECT size, min(NOT vanished) AS only_local FROM stored
        WHERE vanished OR ({_AMONG} AND location LIKE '/%') GROUP BY size""",
        json.dumps(list(unlisted)),
    )
    if unlisted and not complete:
        database.query("INSERT INTO sizes VALUES (NULL, 1)")
    if not database.value("SELECT EXISTS (SELECT * FROM sizes) OR EXISTS (SELECT * FROM old)"):
        return
    database.query("CREATE INDEX sizes_size ON sizes (size)")
    may_match = "SELECT * FROM sizes WHERE (NOT only_local OR listed.location LIKE '/%')"
    for number, packed in database.query(
        f"""SELECT rowid, packed FROM listed
        WHERE location IN (SELECT location FROM old WHERE migrated) OR content IS NULL AND (
            location IN (SELECT location FROM old)
            OR EXISTS ({may_match} AND size = listed.size)
            OR EXISTS ({may_match} AND size IS NULL)
            OR size IS NULL AND EXISTS ({may_match})
        ) ORDER BY rowid"""
    ):
        yield number, pickle.loads(packed).uri


def enter_inspections(database: PlanDatabase, found: Iterable[tuple[int, Inspection]]) -> None:
    """Store the result of hashing each row, given with its row id."""
    rows = [(each.content, pickle.dumps(each), number) for number, each in found]
    database.each("UPDATE listed SET content = ?1 WHERE rowid = ?3", rows)
    database.each("REPLACE INTO inspected SELECT location, ?2 FROM listed WHERE rowid = ?3", rows)


def load_copies(database: PlanDatabase, loader: Loader) -> None:
    """Load the records that have the content hash of a new or changed row."""
    if not loader.complete:
        contents = database.query("SELECT DISTINCT content FROM listed WHERE content NOT NULL")
        loader.load_tagged({tags.content_tag(content) for (content,) in contents})


def pair_images(
    database: PlanDatabase, unlisted: Collection[str], incomplete: Collection[str]
) -> None:
    """Fill the table `pairs`, matching rows to indexed images from the surest evidence down.

    1. Same content at the same location: only the row's label or metadata changed.
    2. Same content, and the old location is vacated: a move. The same name is preferred.
    3. Same name in the same source, and the old location is vacated: a row that names a new file.
    4. Same location: the file was edited.

    Args:
        unlisted: The local sources that this run does not list.
        incomplete: The sources that could not be listed in full.
    """
    if unlisted and database.listed:
        database.query(
            f"""INSERT INTO old SELECT *, 0, 0, 0 FROM stored WHERE key IN (
                SELECT key FROM stored WHERE {_AMONG} AND location LIKE '/%' AND (
                    content IN (SELECT content FROM listed)
                    OR content IS NULL AND stamp IN (SELECT {_SHORT_STAMP} FROM listed)
                ) AND key NOT IN (SELECT key FROM old)
            )""",
            json.dumps(list(unlisted)),
        )
    if not database.value("SELECT EXISTS (SELECT * FROM old)"):
        return
    _adopt_hashes(database)
    _pair(database, "content || location")
    _mark_vacated(database, incomplete)
    _pair(database, f"content || {_NAME}", "vacated")
    _pair(database, "content", "vacated")
    _pair(database, _NAME, "vacated")
    _pair(database, "location", IS_FILE)


def mark_replaced(database: PlanDatabase, tables: Collection[str], gone: Collection[str]) -> None:
    """Mark the vanished listings whose images are still listed by a new row, and so are not lost.

    The listings of the sources that are `gone` count as replaced if another source of the same
    kind, table or folder, now lists their images.
    """
    database.query(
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
        json.dumps(list(gone)),
        *[json.dumps(list(tables))] * 2,
    )


def parts_to_compare_again(database: PlanDatabase) -> list[tuple[str, str]]:
    """Return the source and name of each part whose stored listings will differ from its rows.

    Either a guard has held one of its images, or an image has moved out of it and it was not
    listed.
    """
    return database.query(
        """SELECT DISTINCT source, part FROM old LEFT JOIN pairs USING (key)
        WHERE held OR vacated AND NOT vanished AND pairs.location IS NOT old.location"""
    ).fetchall()


def _adopt_hashes(database: PlanDatabase) -> None:
    """Give each record from format 1 the hash of the listed file with its name, size and mtime."""
    if not database.value("SELECT EXISTS (SELECT * FROM old WHERE content IS NULL)"):
        return
    # Stripping every character that is not a slash from the right leaves the folder.
    file_name = "substr({0}, length(rtrim({0}, replace({0}, '/', ''))) + 1)".format
    database.query(
        f"""CREATE TABLE hashes AS SELECT location, content,
        {_SHORT_STAMP} || {file_name("location")} AS signature FROM listed WHERE content NOT NULL"""
    )
    database.query("CREATE INDEX hashes_signature ON hashes (signature, location)")
    same = f"FROM hashes WHERE signature = old.stamp || {file_name('old.location')}"
    database.query(
        f"""UPDATE old SET content = coalesce(
            (SELECT content {same} AND location = old.location),
            (SELECT min(content) {same} HAVING min(content) = max(content))
        ) WHERE content IS NULL"""
    )


def _mark_vacated(database: PlanDatabase, incomplete: Collection[str]) -> None:
    """Mark the images that are no longer where the index has them, so that they can have moved."""
    unpaired = "key NOT IN (SELECT key FROM pairs)"
    database.query(
        f"""UPDATE old SET vacated = 1 WHERE {unpaired} AND (
            location IN (SELECT location FROM listed)
            OR key IN (SELECT key FROM old GROUP BY key HAVING min(vanished AND NOT {_AMONG}))
        )""",
        json.dumps(list(incomplete)),
    )
    # Absence from a source that was not listed in full proves nothing, so check the file itself.
    unsure = database.query(
        f"""SELECT DISTINCT location FROM old WHERE NOT vacated AND {unpaired}
        AND content IN (SELECT content FROM listed)"""
    ).fetchall()
    is_gone = lru_cache(maxsize=1024)(_is_gone)
    files = ((at, container_of(at) or at) for (at,) in unsure)
    gone = [(at,) for at, file in files if "#id=" not in at and is_gone(file)]
    database.each("UPDATE old SET vacated = 1 WHERE location = ?", gone)


def _is_gone(uri: str) -> bool:
    if is_web(uri):
        return False
    look = partial(file_stamp, uri)
    found = result_or_error(
        look if local_path(uri) else partial(call_with_timeout, read_deadline(), look)
    )
    return isinstance(found, MissingFileError)


def _pair(database: PlanDatabase, value: str, condition: str = "1") -> None:
    """Pair the still unpaired locations and images for which the SQL expression `value` is equal.

    Where several have one value, as exact copies do, they are paired in order of location.
    """
    numbered = f"{value} AS value, row_number() OVER (PARTITION BY {value} ORDER BY location) AS n"
    database.query("CREATE TABLE single (key, value TEXT, n INT, PRIMARY KEY (value, n))")
    database.query(
        f"""INSERT INTO single SELECT key, {numbered} FROM old
        WHERE {condition} AND {value} NOT NULL AND key NOT IN (SELECT key FROM pairs)
        GROUP BY key, value"""
    )
    database.query(
        f"""INSERT OR IGNORE INTO pairs SELECT location, key FROM (
            SELECT location, {numbered} FROM listed
            WHERE location NOT IN (SELECT location FROM pairs)
                AND {value} IN (SELECT value FROM single)
            GROUP BY location, value
        ) CROSS JOIN single USING (value, n)"""
    )
    database.query("DROP TABLE single")
