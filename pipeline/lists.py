"""Writing some of an index's images as a table that `index` reads back."""

import csv
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..core.chunks import chunks
from ..core.entries import Entry
from ..core.errors import LookalikeError, UsageError
from ..core.reading.uris import canonical_uri, local_path
from ..store.index import Index
from ..store.records import digest
from ..store.sources import Source
from .exporting import fitted, metadata_type
from .sources.tables.columns import VERSION_NAMES, find_layout, plain_name
from .sources.tables.csv_lists import escaped
from .sources.tables.details import read_details
from .sources.tables.opening import open_table

log = logging.getLogger("lookalike")

_MARK = b"lookalike.list"
_CSV_START = '\ufeff"id","uri","label"'.encode()

Entries = Callable[[], Iterator[Entry]]


def require_list_path(index: Index, path: str | os.PathLike[str]) -> Path:
    """Refuse a place where a list would replace a user's file, or become part of a source."""
    uri = canonical_uri(path)
    real = local_path(uri)
    if real is None or not real.lower().endswith((".parquet", ".csv")):
        raise UsageError(f"A list is a local file named .parquet or .csv, unlike {path}.")
    file = Path(real)
    for source in index.catalog.sources:
        inside = uri.startswith(f"{source.uri}/") or fnmatchcase(uri, source.uri)
        is_read = source.kind == "table" or file.stem.lower() == "metadata"
        if uri == source.uri or (inside and is_read):
            raise UsageError(f"{path} would change the source {source.uri}. Choose another place.")
    if os.path.lexists(file) and not _may_replace(file):
        raise UsageError(f"{path} is not a list that Lookalike wrote, so it is not overwritten.")
    return file


def write_list(index: Index, keys: Sequence[str], path: str | os.PathLike[str]) -> Path:
    """Write the id, URI, labels, metadata and any precomputed vectors of whole images.

    The file is read back, and takes its place only if it gives the same ids, URIs and labels. A
    warning names any metadata column that comes back changed.
    """
    file = require_list_path(index, path)

    def entries() -> Iterator[Entry]:
        for some in chunks(keys):
            records = index.records.fetch(some)
            yield from (index.entry(key, records[key]) for key in some if key in records)

    columns = _Columns.of(index, entries)
    is_csv = file.suffix.lower() == ".csv"
    if is_csv and (lists := [*sorted(columns.lists), *columns.vectors.values()]):
        raise UsageError(f"CSV cannot hold the lists in {lists[0]!r}. Name a .parquet file.")
    draft = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        (_write_csv if is_csv else _write_parquet)(draft, columns, entries())
        if keys:
            _read_back(draft, file, columns, entries())
        draft.replace(file)
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
    return file


@dataclass
class _Columns:
    """What a list of some images needs."""

    index: Index
    metadata: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)
    has_files: bool = False
    label: str = "label"
    """The label's column. For several labels, it is the metadata column that holds them if any."""
    vectors: dict[str, str] = field(default_factory=dict)
    """The column of each precomputed descriptor."""

    @classmethod
    def of(cls, index: Index, entries: Entries) -> "_Columns":
        columns, ids, several = cls(index), set(), False
        holding_labels = set(index.catalog.fields)
        for entry in entries():
            if (hashed := digest(entry.id)) in ids:
                raise UsageError(
                    f"Several sources have the id {entry.id!r}, which one list can have only once. "
                    "Take one source at a time, with --where source=SOURCE."
                )
            ids.add(hashed)
            columns.metadata.update(entry.metadata)
            lists = {key: each for key, each in entry.metadata.items() if isinstance(each, list)}
            columns.lists.update(lists)
            columns.has_files |= bool(entry.uri)
            several |= bool(entry.more_labels)
            labels = list(entry.labels)
            holding_labels = {k for k in holding_labels if [*map(str, lists.get(k, ()))] == labels}
        columns.label = columns.free("label")
        if several:
            columns.label = min(holding_labels, default=columns.label)
            columns.lists.add(columns.label)
        for spec in index.descriptors:
            if name := index.collection(spec).descriptor.column:
                columns.vectors[spec] = name
        return columns

    def free(self, name: str) -> str:
        """Prefix a name with underscores until no metadata key has it. `index` ignores them."""
        return self.free(f"_{name}") if name in self.metadata else name

    def values(self, entries: Sequence[Entry]) -> dict[str, list[Any]]:
        """Return each column's values. `id`, `uri` and `label` are first, for `index` to pick."""
        labels = [[*e.labels] if self.label in self.lists else e.label for e in entries]
        found: dict[str, list[Any]] = {
            self.free("id"): [entry.id for entry in entries],
            self.free("uri"): [entry.uri or None for entry in entries],
            self.label: labels,
        }
        if any(plain_name(key) in VERSION_NAMES for key in self.metadata):
            found[self.free(VERSION_NAMES[0])] = [None] * len(entries)
        for key in sorted(self.metadata):
            found[key] = [entry.metadata.get(key) for entry in entries]
        keys = [entry.key for entry in entries]
        for spec, name in self.vectors.items():
            points = self.index.collection(spec).fetch(keys)
            vectors = dict(zip(points.keys, points.vectors, strict=True))
            found[name] = list(map(vectors.get, keys))
        if self.vectors and not self.has_files:
            del found[self.free("uri")]
        return found


def _write_parquet(draft: Path, columns: _Columns, entries: Iterable[Entry]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields, types = columns.index.catalog.fields, {}
    for name in columns.values([]):
        kinds = fields.get(name, []) if name in columns.metadata else []
        type_ = pa.timestamp("us", "UTC") if kinds == ["date"] else metadata_type(kinds)
        types[name] = pa.list_(type_) if name in columns.lists else type_
    types |= dict.fromkeys(columns.vectors.values(), pa.list_(pa.float32()))
    schema = pa.schema(types, {_MARK: b"1"})
    with pq.ParquetWriter(draft, schema) as writer:
        for some in chunks(entries, 8192):
            values = columns.values(some)
            for key in columns.metadata:
                values[key] = [None if v is None else fitted(v, types[key]) for v in values[key]]
            writer.write_table(pa.table(values, schema))


def _write_csv(draft: Path, columns: _Columns, entries: Iterable[Entry]) -> None:
    # The byte order mark tells a spreadsheet that this is UTF-8.
    with draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(escaped, columns.values([])))
        for some in chunks(entries):
            for row in zip(*columns.values(some).values(), strict=True):
                writer.writerow(escaped(c) if isinstance(c, str) else c for c in row)


def _read_back(draft: Path, file: Path, columns: _Columns, entries: Iterator[Entry]) -> None:
    changed: set[str] = set()
    advice = " Name a .parquet file, which keeps it." if file.suffix.lower() == ".csv" else ""
    with closing(open_table(file.name, canonical_uri(draft), None)) as table:
        vectors = list(columns.vectors.values())
        layout = find_layout(table.kinds, Source("", "table"), vectors)
        if layout.label != columns.label:
            log.warning(f"Give `lookalike index` the option --label-column {columns.label}.")
            source = Source("", "table", label_column=columns.label)
            layout = find_layout(table.kinds, source, vectors)
        for batch in read_details(table, layout, str(file)):
            rows = zip(batch.text(layout.id), batch.text(layout.image), batch.details, strict=True)
            for (id_, uri, (labels, metadata)), entry in zip(rows, entries, strict=False):
                if (id_, uri or "", tuple(labels)) != (entry.id, entry.uri, entry.labels):
                    raise UsageError(
                        f"The row of {entry.id!r} would not read back as it is.{advice}"
                    )
                changed.update(
                    k for k, value in entry.metadata.items() if metadata.get(k, "") != value
                )
    for key in sorted(changed):
        log.warning(f"The column {key!r} reads back as another kind of value, or trimmed.{advice}")


def _may_replace(file: Path) -> bool:
    from ..core.reading.table_files import shard_schema

    try:
        with file.open("rb") as opened:
            start = opened.read(len(_CSV_START) + 8)
    except OSError:
        return False
    if start.startswith(b"PAR1"):
        return _MARK in (shard_schema(canonical_uri(file)).metadata or {})
    return not start or start.replace(b"_", b"").startswith(_CSV_START)
