"""Listing a table: Parquet shards, or CSV lists."""

import logging
import math
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, cast
from urllib.parse import unquote

from ...core.deadlines import ahead, attempt, read_error
from ...core.entries import FieldKind
from ...core.errors import ReadError, SourceError
from ...core.files import file_stamp
from ...core.remote import is_web
from ...core.signed_urls import without_secrets
from ...core.uris import EmbeddedRow, local_path
from ...store.sources import Source
from .columns import ColumnKind, Layout, Rows, Table, find_layout
from .csv_lists import CsvList
from .found import UNKNOWN_STAMP, suffix
from .listed_paths import Locator
from .resolving import LIST_SUFFIXES, is_table_part
from .rows import Failure, File, Page, Part, Row
from .text_values import KindFinder, parse
from .walking import find_root, walk

log = logging.getLogger("lookalike")

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CLIENT_ONLY = ("_found", "_locator")
# Qdrant's syntax for keys has no way to write these two.
_KEY_SPELLING = str.maketrans({'"': "'", "\\": "/"})


def listed_rows(source: Source, shards: Sequence[File]) -> int:
    """Count the rows of the shards that have a column of images."""
    count = 0
    for table in _opened(shards, source):
        if not isinstance(table, ReadError):
            with closing(table), suppress(SourceError):
                find_layout(table.kinds, source)
                count += table.row_count()
    return count


class TableLister:
    """Lists a table, each shard or CSV file of which is a part. It can be sent to a worker."""

    def __init__(self, source: Source, skip: Sequence[str], vector_columns: Sequence[str]) -> None:
        self._source, self._vector_columns = source, vector_columns
        root = find_root(source.uri)
        self._found: dict[str, File | Failure] = {}
        self._partition_kinds: dict[str, KindFinder] = {}
        for found in walk(root, skip):
            if isinstance(found, Failure):
                self._found[found.uri] = found
            elif is_table_part(found, root) and found.uri not in self._found:
                self._found[found.uri] = found
                for name, value in _partitions(found.folder).items():
                    self._partition_kinds.setdefault(name, KindFinder()).see([value])
        self._layouts: dict[tuple[tuple[str, ColumnKind], ...], Layout] = {}
        self._vector_sizes: dict[str, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name not in _CLIENT_ONLY}

    def parts(self) -> Iterator[Part | Failure]:
        """Yield the shards. A shard's stamp also covers the choices by which it is read."""
        kinds = {name: finder.kind for name, finder in self._partition_kinds.items()}
        choices = repr((self._source.columns, self._vector_columns, kinds))
        for found in self._found.values():
            if isinstance(found, Failure):
                yield found
            else:
                stamp = "" if found.stamp == UNKNOWN_STAMP else found.stamp + choices
                yield Part(self._source.place_of(without_secrets(found.uri)), stamp, [found])

    def pages(self, parts: Sequence[Part]) -> Iterator[Page]:
        """Read shards. One that cannot be read, or not to its end, is named in its last page."""
        shards = [part.files[0] for part in parts]
        for part, shard, table in zip(parts, shards, _opened(shards, self._source), strict=True):
            try:
                if isinstance(table, ReadError):
                    raise table
                with closing(table):
                    yield from self._pages(part, table)
                yield Page(part.name)
            except Exception as error:  # Arrow and each of fsspec's backends have their own types.
                yield Page(part.name, unlisted=[Failure(shard.uri, str(read_error(error)))])

    @cached_property
    def _locator(self) -> Locator:
        return Locator()

    def _pages(self, part: Part, table: Table) -> Iterator[Page]:
        shard, kinds = part.files[0], dict(table.kinds)
        partitions = {
            name: value for name, value in _partitions(shard.folder).items() if name not in kinds
        }
        for name in partitions:
            kinds[name] = self._partition_kinds[name].kind
        if (layout := self._layouts.get(schema := tuple(kinds.items()))) is None:
            layout = self._layouts[schema] = find_layout(kinds, self._source, self._vector_columns)
        for name in sorted(table.doubts.keys() & layout.metadata.keys()):
            log.warning(
                f"The column {name!r} of {without_secrets(shard.uri)} is kept as text, because of "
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
            yield self._page(part, table, layout, rows, columns)

    def _page(
        self, part: Part, table: Table, layout: Layout, rows: Rows, columns: dict[Any, list[Any]]
    ) -> Page:
        def text(name: str | None) -> list[Any]:
            return [None] * len(rows.numbers) if name is None else columns[name, "text"]

        shard, faults = part.files[0], dict(rows.faults)
        if layout.from_img2dataset:
            for number, status in zip(rows.numbers, text("status"), strict=True):
                if status != "success":
                    faults[number] = f"img2dataset did not fetch it ({status})"
        places = self._places(shard, layout, rows.numbers, text)
        fields, metadata = _metadata(layout, columns, len(rows.numbers))

        if self._source.stamp_column and all(text(layout.version)):
            self_contained = True
        elif layout.embedded:
            self_contained = layout.image not in table.refers_to_files
        else:
            self_contained = all(not each.uri or is_web(each.uri) for each in places)
        page = Page(part.name, [], fields, self_contained=self_contained)

        ids, labels = text(layout.id), text(layout.label)
        for position, (number, row) in enumerate(zip(rows.numbers, places, strict=True)):
            vectors = {name: columns[at, "vector"][position] for name, at in layout.vectors.items()}
            if vectors and isinstance(row, Failure) and row.uri:
                row = Row(row.uri, UNKNOWN_STAMP)  # Vectors are of use without their files.
            if fault := faults.get(number) or self._fault(row, layout, ids[position], vectors):
                page.failures.append(Failure(f"{shard.uri}#{table.row_word}={number}", fault))
            elif isinstance(row, Failure):
                page.failures.append(row)
            else:
                id_ = ids[position] or ("" if row.uri else f"{shard.uri}#{table.row_word}={number}")
                row.id = without_secrets(id_) or None
                row.label = without_secrets(labels[position] or "") or None
                row.metadata, row.vectors = metadata[position], vectors or None
                page.rows.append(row)
        return page

    def _places(
        self, shard: File, layout: Layout, numbers: Sequence[int], text: Callable[..., list[Any]]
    ) -> Sequence[Row | Failure]:
        """Begin each row with its URI and change stamp."""
        if layout.image is None:
            return [Row("", "") for _ in numbers]
        trusted = bool(self._source.stamp_column)
        if layout.embedded:
            prefix = EmbeddedRow(shard.uri, layout.image, 0).uri[:-1]
            versions = zip(numbers, text(layout.version if trusted else None), strict=True)
            return [Row(f"{prefix}{number}", version or "") for number, version in versions]
        paths = text(layout.image)
        if layout.from_img2dataset and not self._source.uri_column:
            paths = _img2dataset_paths(shard, text("key"), text("status"))
        return self._locator.locate(paths, shard.uri, text(layout.version), trusted)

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


def _metadata(
    layout: Layout, columns: dict[Any, list[Any]], count: int
) -> tuple[dict[str, FieldKind], list[dict[str, Any]]]:
    """Return the kind of each key that has a value, and each row's values."""
    fields: dict[str, FieldKind] = {}
    filled: dict[str, list[Any]] = {}
    complete = True
    for name, kind in layout.metadata.items():
        values = columns[name, kind]
        if (missing := values.count(None)) < count:
            key = name.translate(_KEY_SPELLING)
            fields[key] = kind
            filled[key] = [v and without_secrets(v) for v in values] if kind == "text" else values
            complete &= not missing
    rows = [dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)]
    if not complete:
        rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
    return fields, rows or [{} for _ in range(count)]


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
