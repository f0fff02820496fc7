"""Listing a table: Parquet shards, or CSV lists."""

import logging
import math
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, cast
from urllib.parse import unquote

from ...core.deadlines import ahead, attempt, read_error
from ...core.entries import FieldKind, point_key
from ...core.errors import ReadError, SourceError
from ...core.files import file_stamp
from ...core.uris import EmbeddedRow, local_path
from ..records import Failure, Listing, Record
from .columns import ColumnKind, Layout, Rows, Table, find_layout
from .csv_lists import CsvList
from .found import UNKNOWN_STAMP, File, suffix
from .listed_paths import Locator
from .resolving import LIST_SUFFIXES, is_table_part
from .source import LISTING_SIZE, Source
from .text_values import KindFinder, parse
from .walking import find_root, walk

log = logging.getLogger("lookalike")

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Qdrant's syntax for keys has no way to write these two.
_KEY_SPELLING = str.maketrans({'"': "'", "\\": "/"})


def list_table(
    source: Source, skip: Sequence[str], vector_columns: Sequence[str]
) -> Iterator[Listing]:
    """List every shard. One that cannot be read is named, unless none can."""
    root = find_root(source.uri)
    shards: dict[str, File] = {}
    unlisted: list[Failure] = []
    for found in walk(root, skip):
        if isinstance(found, Failure):
            unlisted.append(found)
        elif is_table_part(found, root):
            shards.setdefault(found.uri, found)
    reader = _TableReader(source, vector_columns, shards.values())
    any_read = False

    def listings() -> Iterator[Listing]:
        nonlocal any_read
        for shard, table in zip(
            shards.values(), _opened(list(shards.values()), source), strict=True
        ):
            try:
                if isinstance(table, ReadError):
                    raise table
                with closing(table):
                    for listing in reader.listings(shard, table):
                        any_read = True
                        yield listing
                any_read = True
            except Exception as error:  # Arrow and each of fsspec's backends have their own types.
                unlisted.append(Failure(shard.uri, str(read_error(error))))

    yield from _merged(listings())
    if not any_read and unlisted:
        raise SourceError(f"Cannot use {unlisted[0].uri}: {unlisted[0].cause}.")
    if not any_read:
        raise SourceError(f"{source.uri} holds no Parquet shards.")
    if unlisted:
        yield Listing(unlisted=unlisted)


def listed_rows(source: Source, shards: Sequence[File]) -> int:
    """Count the rows of the shards that have a column of images."""
    count = 0
    for table in _opened(shards, source):
        if not isinstance(table, ReadError):
            with closing(table), suppress(SourceError):
                find_layout(table.kinds, source)
                count += table.row_count()
    return count


class _TableReader:
    """Turns rows into records, keeping what must agree between the shards of a source."""

    def __init__(
        self, source: Source, vector_columns: Sequence[str], shards: Iterable[File]
    ) -> None:
        self._source, self._vector_columns = source, vector_columns
        self._locator = Locator()
        self._layouts: dict[tuple[tuple[str, ColumnKind], ...], Layout] = {}
        self._vector_sizes: dict[str, int] = {}
        self._partition_kinds: dict[str, KindFinder] = {}
        for folder in {shard.folder for shard in shards}:
            for name, value in _partitions(folder).items():
                self._partition_kinds.setdefault(name, KindFinder()).see([value])

    def listings(self, shard: File, table: Table) -> Iterator[Listing]:
        kinds = dict(table.kinds)
        partitions = {
            name: value for name, value in _partitions(shard.folder).items() if name not in kinds
        }
        for name in partitions:
            kinds[name] = self._partition_kinds[name].kind
        if (layout := self._layouts.get(schema := tuple(kinds.items()))) is None:
            layout = self._layouts[schema] = find_layout(kinds, self._source, self._vector_columns)
        for name in sorted(table.doubts.keys() & layout.metadata.keys()):
            log.warning(
                f"The column {name!r} of {shard.uri} is kept as text, because of "
                f"{table.doubts[name]}. To filter by value, write it as 1234.5 or 2024-05-31."
            )
        wanted = layout.columns()
        stored = [column for column in wanted if column[0] not in partitions]
        for rows in table.rows(stored):
            columns = dict(zip(stored, rows.columns, strict=True))
            for name, kind in wanted:
                if name in partitions:
                    text = partitions[name]
                    value = parse(text, cast(FieldKind, kind)) if text else None
                    columns[name, kind] = [value] * len(rows.numbers)
            yield self._listing(shard, table.row_word, layout, rows, columns)

    def _listing(
        self, shard: File, row_word: str, layout: Layout, rows: Rows, columns: dict[Any, list[Any]]
    ) -> Listing:
        def text(name: str | None) -> list[Any]:
            return [None] * len(rows.numbers) if name is None else columns[name, "text"]

        faults = dict(rows.faults)
        if layout.from_img2dataset:
            for number, status in zip(rows.numbers, text("status"), strict=True):
                if status != "success":
                    faults[number] = f"img2dataset did not fetch it ({status})"
        places = self._places(shard, layout, rows.numbers, text)

        fields: dict[str, FieldKind] = {}
        metadata: list[dict[str, Any]] = [{} for _ in rows.numbers]
        for name, kind in layout.metadata.items():
            key = name.translate(_KEY_SPELLING)
            for values, value in zip(metadata, columns[name, kind], strict=True):
                if value is not None:
                    values[key], fields[key] = value, kind

        listing = Listing([], fields)
        holder = (shard.uri, shard.stamp) if layout.embedded else None
        ids, labels = text(layout.id), text(layout.label)
        for row, (number, place) in enumerate(zip(rows.numbers, places, strict=True)):
            vectors = {name: columns[at, "vector"][row] for name, at in layout.vectors.items()}
            if vectors and isinstance(place, Failure) and place.uri:
                place = place.uri, UNKNOWN_STAMP  # Vectors are of use without their files.
            fault = faults.get(number) or self._fault(place, layout, ids[row], vectors)
            if fault:
                where = f"{shard.uri}#{row_word}={number}"
                listing.failures.append(Failure(where, fault))
            elif isinstance(place, Failure):
                listing.failures.append(place)
            else:
                uri, stamp = place
                id_ = ids[row] or (None if uri else f"{shard.uri}#{row_word}={number}")
                key = point_key(self._source.uri, id_) if id_ else point_key(uri)
                label, given = labels[row] or None, vectors or None
                listing.records.append(
                    Record(key, id_ or uri, uri, stamp, label, metadata[row], given, holder)
                )
        return listing

    def _places(
        self, shard: File, layout: Layout, numbers: Sequence[int], text: Callable[..., list[Any]]
    ) -> Sequence[tuple[str, str | None] | Failure]:
        """The URI and change stamp of each row."""
        if layout.image is None:
            return [("", "")] * len(numbers)
        if layout.embedded:
            prefix = EmbeddedRow(shard.uri, layout.image, 0).uri[:-1]
            versions = zip(numbers, text(layout.version), strict=True)
            return [(f"{prefix}{number}", version or None) for number, version in versions]
        paths = text(layout.image)
        if layout.from_img2dataset and not self._source.uri_column:
            paths = _img2dataset_paths(shard, text("key"), text("status"))
        return self._locator.locate(paths, shard.uri, text(layout.version))

    def _fault(
        self, place: object, layout: Layout, id_: str | None, vectors: dict[str, Any]
    ) -> str | None:
        if isinstance(place, Failure) and not place.uri:
            return place.cause
        if layout.id is not None and not id_:
            return f"the row has no value in the id column {layout.id!r}"
        for name, vector in vectors.items():
            if vector is None:
                return f"its vector {name!r} is missing, or holds a value that is not a number"
            if (size := self._vector_sizes.setdefault(name, len(vector))) != len(vector):
                return f"its vector {name!r} has {len(vector)} numbers, where the first had {size}"
        return None


def _opened(shards: Sequence[File], source: Source) -> Iterator[Table | ReadError]:
    """Open shards in order, and remote ones ahead. Each of their reads has its own deadline."""
    if local_path(source.uri) is None:
        return ahead(partial(_open, source), shards, math.inf)
    return (attempt(partial(_open, source, shard)) for shard in shards)


def _open(source: Source, shard: File) -> Table:
    if suffix(shard.name) in LIST_SUFFIXES:
        return CsvList(shard.uri, source.uri_column)
    from .parquet import ParquetShard

    return ParquetShard(shard.uri)


def _partitions(folder: str) -> dict[str, str | None]:
    """The values that Spark writes as folders named `column=value`."""
    parts = (name.partition("=") for name in folder.split("/"))
    return {
        unquote(name): None if value in (_NULL_PARTITION, "") else unquote(value)
        for name, equals, value in parts
        if name and equals
    }


def _img2dataset_paths(shard: File, keys: list[str], statuses: list[str]) -> list[str | None]:
    """img2dataset keeps the images of `00000.parquet` as `00000/KEY.jpg`."""
    folder = shard.name.rpartition(".")[0]
    fetched = [key for key, status in zip(keys, statuses, strict=True) if status == "success"]
    if not fetched:
        return [None] * len(keys)
    beside = posixpath.dirname(local_path(shard.uri) or shard.uri)
    for key in fetched:
        for extension in ("jpg", "png", "webp"):
            try:
                file_stamp(f"{beside}/{folder}/{key}.{extension}")
            except FileNotFoundError:
                continue
            return [f"{folder}/{key}.{extension}" for key in keys]
    raise SourceError(
        "img2dataset's images are not beside it as files; download them with --output_format "
        "files or parquet, or read them from the web with --uri-column url"
    )


def _merged(listings: Iterable[Listing]) -> Iterator[Listing]:
    """Join the listings of small shards, each of which would cost a query of the plan."""
    held = Listing()
    for listing in listings:
        size = sum(len(each.records) + len(each.failures) for each in (held, listing))
        agree = all(held.fields.get(key, kind) == kind for key, kind in listing.fields.items())
        if size > LISTING_SIZE or not agree:
            if held.records or held.failures:
                yield held
            held = listing
        else:
            held.records.extend(listing.records)
            held.failures.extend(listing.failures)
            held.fields.update(listing.fields)
    if held.records or held.failures:
        yield held
