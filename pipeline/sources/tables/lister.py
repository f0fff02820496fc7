"""Listing a table: its shards, lists or archives."""

import logging
import math
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

from ....core.errors import ReadError, SourceError
from ....core.reading.files import file_stamp
from ....core.reading.remote import is_web
from ....core.reading.signed_urls import without_secrets
from ....core.reading.timeouts import prefetch_map, read_error, result_or_error
from ....core.reading.uris import EmbeddedRow, local_path
from ....store.sources import Source
from ..found import UNKNOWN_STAMP
from ..rows import LISTING_RULES, Failure, File, Page, Part, Row
from ..shard_files import (
    choose_shards,
    is_archive,
    may_be_shard,
    other_formats,
    refuse_transactional_tables,
)
from ..splits import shard_split
from ..walking import find_root, walk
from .archives import ArchiveListing
from .columns import ColumnKind, Layout, Table, find_layout
from .details import Batch, column_warnings, read_details
from .listed_paths import Locator
from .opening import open_table
from .text_values import KindInference

log = logging.getLogger("lookalike")

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CLIENT_ONLY = ("_found", "_locator")


def listed_rows(source: Source, shards: Sequence[File]) -> int:
    """Count the images in archives, and the rows of the shards that have a column of images."""
    count = 0
    for table in _opened(shards, source):
        if isinstance(table, ArchiveListing):
            count += len(table.images)
        elif not isinstance(table, ReadError):
            with closing(table), suppress(SourceError):
                find_layout(table.kinds, source)
                count += table.row_count()
    return count


class TableLister:
    """Lists a table, each file of which is a part. It can be sent to a worker."""

    def __init__(self, source: Source, skip: Sequence[str], vector_columns: Sequence[str]) -> None:
        self._source, self._vector_columns = source, vector_columns
        root = find_root(source.uri)
        failures: list[Failure] = []
        files: dict[str, File] = {}
        states: list[File] = []
        self._split_folders: set[str] = set()
        """The folders in which `save_to_disk` has put a subfolder for each split."""
        for found in walk(root, skip):
            if isinstance(found, Failure):
                failures.append(found)
            elif may_be_shard(found, root):
                files.setdefault(found.uri, found)
            elif found.name == "state.json":
                states.append(found)
            elif found.name == "dataset_dict.json":
                self._split_folders.add(found.folder)
        shards = choose_shards(source, list(files.values()), states, bool(vector_columns))
        refuse_transactional_tables(shards)
        if others := other_formats(list(files.values()), shards):
            log.warning(
                f"Of {source.uri}, only files like {shards[0].name} are read. For those like "
                f"{others[0].name}, name them as a source of their own."
            )
        self._found: list[File | Failure] = [*shards, *failures]
        self._partition_kinds: dict[str, KindInference] = {}
        for shard in shards:
            for name, value in _partitions(shard.folder).items():
                self._partition_kinds.setdefault(name, KindInference()).update([value])
        self._layouts: dict[tuple[tuple[str, ColumnKind], ...], Layout] = {}
        self._vector_sizes: dict[str, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name not in _CLIENT_ONLY}

    def parts(self) -> Iterator[Part | Failure]:
        """Yield a part for each shard. Its stamp also covers the options that it is read with."""
        kinds = {name: inference.kind for name, inference in self._partition_kinds.items()}
        choices = repr((LISTING_RULES, self._source.columns, self._vector_columns, kinds))
        for found in self._found:
            if isinstance(found, Failure):
                yield found
            else:
                stamp = f"{found.stamp}{choices}{self._split(found)}"
                stamp = "" if found.stamp == UNKNOWN_STAMP else stamp
                yield Part(self._source.place_of(without_secrets(found.uri)), stamp, [found])

    def pages(self, parts: Sequence[Part]) -> Iterator[Page]:
        """Read shards. One that fails, even part-way, is in `unlisted` of its last page."""
        shards = [part.files[0] for part in parts]
        for part, shard, table in zip(parts, shards, _opened(shards, self._source), strict=True):
            try:
                if isinstance(table, ReadError):
                    raise table
                if not isinstance(table, ArchiveListing):
                    with closing(table):
                        yield from self._pages(part, table)
                elif self._vector_columns:
                    raise SourceError(f"an archive has no column {self._vector_columns[0]!r}")
                else:
                    yield from table.pages(part.name, self._split(shard))
                yield Page(part.name)
            except Exception as error:  # Arrow and each of fsspec's backends have their own types.
                yield Page(part.name, unlisted=[Failure(shard.uri, str(read_error(error)))])

    @cached_property
    def _locator(self) -> Locator:
        return Locator()

    def _split(self, shard: File) -> str | None:
        parent, _, name = shard.folder.rpartition("/")
        if name and parent in self._split_folders:
            return name
        return shard_split(without_secrets(shard.uri), shard.folder, shard.name)

    def _pages(self, part: Part, table: Table) -> Iterator[Page]:
        shard, kinds = part.files[0], dict(table.kinds)
        constants = {
            name: value for name, value in _partitions(shard.folder).items() if name not in kinds
        }
        for name in constants:
            kinds[name] = self._partition_kinds[name].kind
        if "split" not in kinds and (split := self._split(shard)):
            kinds["split"], constants["split"] = "text", split
        if (layout := self._layouts.get(schema := tuple(kinds.items()))) is None:
            layout = self._layouts[schema] = find_layout(kinds, self._source, self._vector_columns)
        warnings = column_warnings(table, layout, shard.uri, self._source.uri)
        for batch in read_details(table, layout, self._source.uri, constants):
            batch.warnings += warnings
            yield self._page(part, table, layout, batch)

    def _page(self, part: Part, table: Table, layout: Layout, rows: Batch) -> Page:
        shard, faults, text, columns = part.files[0], rows.faults, rows.text, rows.columns
        if layout.from_img2dataset:
            for number, status in zip(rows.numbers, text("status"), strict=True):
                if status != "success":
                    faults[number] = f"img2dataset did not fetch it ({status})"
        places = self._places(shard, layout, rows.numbers, text)

        if self._source.stamp_column and all(text(layout.version)):
            self_contained = True
        elif layout.embedded:
            self_contained = layout.image not in table.refers_to_files
        else:
            self_contained = all(not each.uri or is_web(each.uri) for each in places)
        page = Page(
            part.name, [], rows.fields, self_contained=self_contained, warnings=rows.warnings
        )

        ids = text(layout.id)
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
                labels, row.metadata = rows.details[position]
                row.set_labels(labels)
                row.vectors = vectors or None
                page.rows.append(row)
        return page

    def _places(
        self, shard: File, layout: Layout, numbers: Sequence[int], text: Callable[..., list[Any]]
    ) -> Sequence[Row | Failure]:
        """Return a row with only its URI and stamp for each row number, or else a `Failure`."""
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
        if fault := layout.fault_of_id(id_):
            return fault
        for name, vector in vectors.items():
            if vector is None:
                return f"its vector {name!r} is missing, or holds a value that is not a number"
            if (size := self._vector_sizes.setdefault(name, len(vector))) != len(vector):
                return f"its vector {name!r} has {len(vector)} numbers, where the first had {size}"
        return None


def _opened(shards: Sequence[File], source: Source) -> Iterator[Table | ArchiveListing | ReadError]:
    """Open shards in order, and remote ones ahead. Each of their reads has its own deadline."""
    if local_path(source.uri) is None:
        return prefetch_map(partial(_open, source), shards, math.inf)
    return (result_or_error(partial(_open, source, shard)) for shard in shards)


def _open(source: Source, shard: File) -> Table | ArchiveListing:
    if is_archive(shard.name):
        return ArchiveListing(shard.uri, source)
    return open_table(shard.name, shard.uri, source.uri_column)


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
        "img2dataset's images are not beside it as files; index its tar shards, download them "
        "with --output_format files or parquet, or read them from the web with --uri-column url"
    )
