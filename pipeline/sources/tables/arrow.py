"""Reading a Parquet or Arrow shard's columns as plain values, without touching embedded images."""

import json
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from ....core.arrays import Floats
from ....core.reading.table_files import arrow_batches, open_shard
from ..rows import PAGE_SIZE
from .columns import ColumnKind, Rows, as_text, as_vector, date_text, element_kind, list_of

_EPOCH = datetime(1970, 1, 1)
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class _Shard(ABC):
    """The common part of the Parquet and Arrow readers.

    The path inside a Hugging Face image column `image` is exposed as the column `image.path`.
    """

    row_word = "row"

    def __init__(self, schema: pa.Schema) -> None:
        self._class_names = _class_names(schema)
        self._paths_only: set[str] = set()
        self.unparsed_values: dict[str, str] = {}
        self.refers_to_files: set[str] = set()
        self.kinds = column_kinds(schema)
        for field in schema:
            if self.kinds.get(field.name) == "image" and has_paths(field.type):
                without_bytes = self._without_bytes(field.name)
                if without_bytes:
                    self.refers_to_files.add(field.name)
                if without_bytes and without_bytes == self.row_count():
                    self.kinds[field.name] = "text"
                    self._paths_only.add(field.name)
                else:
                    self.kinds[f"{field.name}.path"] = "text"

    def rows(self, wanted: Sequence[tuple[str, ColumnKind]]) -> Iterator[Rows]:
        """Read columns, each as its own kind or as text."""
        leaves = [f"{name}.path" if name in self._paths_only else name for name, _ in wanted]
        start = 0
        for batch in self._batches(list(dict.fromkeys(leaves))):
            columns = [
                self._values(name, _leaf(batch, leaf), kind)
                for (name, kind), leaf in zip(wanted, leaves, strict=True)
            ]
            yield Rows(range(start, start + batch.num_rows), columns, {})
            start += batch.num_rows

    @abstractmethod
    def row_count(self) -> int:
        """Count the rows."""

    @abstractmethod
    def _batches(self, leaves: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield a page of rows at a time, with at least these columns."""

    @abstractmethod
    def _without_bytes(self, column: str) -> int:
        """Count the rows in which a column of images has no bytes."""

    def _values(self, name: str, array: Any, kind: ColumnKind) -> list[Any]:
        if kind == "vector":
            return _vectors(array)
        if (inner := element_kind(kind)) != kind:
            elements = iter(self._values(name, array.flatten(), inner))
            lists = (islice(elements, n or 0) for n in array.value_lengths().to_pylist())
            return [[value for value in each if value is not None] or None for each in lists]
        values = _scalars(array)
        if names := self._class_names.get(name):
            # Hugging Face marks a row with no class by -1.
            by_number = {-1: None, **dict(enumerate(names))}
            values = [by_number.get(value, value) for value in values]
        if kind == "text" and array.type not in _STRINGS:
            return [None if value is None else as_text(value) for value in values]
        return values


class ParquetShard(_Shard):
    """A Parquet file, which is opened unless its `content` is given."""

    def __init__(self, uri: str, content: bytes | None = None) -> None:
        self._file = pq.ParquetFile(pa.BufferReader(content)) if content else open_shard(uri)
        super().__init__(self._file.schema_arrow)

    def row_count(self) -> int:
        """Count the rows."""
        return self._file.metadata.num_rows

    def close(self) -> None:
        """Release the file."""
        self._file.close(force=True)

    def _batches(self, leaves: list[str]) -> Iterator[pa.RecordBatch]:
        return self._file.iter_batches(PAGE_SIZE, columns=leaves, use_threads=False)

    def _without_bytes(self, column: str) -> int:
        metadata, schema = self._file.metadata, self._file.schema
        place = next(i for i in range(len(schema)) if schema.column(i).path == f"{column}.bytes")
        chunks = (metadata.row_group(i).column(place) for i in range(metadata.num_row_groups))
        return sum(chunk.statistics.null_count or 0 for chunk in chunks if chunk.is_stats_set)


class ArrowShard(_Shard):
    """An Arrow stream or file. It has no statistics, so it is gone through to count its rows."""

    def __init__(self, uri: str) -> None:
        self._uri, self._count = uri, 0
        self._nulls: Counter[str] = Counter()
        batches = arrow_batches(uri)
        schema = next(batches).schema
        images = [f.name for f in schema if _kind(f.type) == "image" and has_paths(f.type)]
        for batch in batches:
            self._count += len(batch)
            for name in images:
                self._nulls[name] += _leaf(batch, f"{name}.bytes").null_count
        super().__init__(schema)

    def row_count(self) -> int:
        """Count the rows."""
        return self._count

    def close(self) -> None:
        """Each pass closes the file itself."""

    def _batches(self, leaves: list[str]) -> Iterator[pa.RecordBatch]:
        for batch in arrow_batches(self._uri):
            yield from (batch.slice(at, PAGE_SIZE) for at in range(0, len(batch), PAGE_SIZE))

    def _without_bytes(self, column: str) -> int:
        return self._nulls[column]


def column_kinds(schema: pa.Schema) -> dict[str, ColumnKind]:
    """Say what each column holds."""
    kinds: dict[str, ColumnKind] = {field.name: _kind(field.type) for field in schema}
    for name in _class_names(schema).keys() & kinds.keys():
        kinds[name] = "list of text" if isinstance(schema.field(name).type, _LISTS) else "text"
    # These are the row numbers of a pandas frame.
    return {name: kind for name, kind in kinds.items() if not name.startswith("__index_level_")}


def has_paths(type_: Any) -> bool:
    """Whether a column of images is Hugging Face's, with a `path` beside the `bytes`."""
    return types.is_struct(type_) and "path" in type_.names


def _kind(type_: Any) -> ColumnKind:
    if types.is_dictionary(type_):
        return _kind(type_.value_type)
    if type_ in _STRINGS or types.is_null(type_) or type_ == pa.uuid():
        return "text"
    if types.is_integer(type_):
        return "integer"
    if types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_boolean(type_):
        return "boolean"
    if types.is_timestamp(type_) or types.is_date(type_):
        return "date"
    if type_ in _BYTES or (types.is_struct(type_) and "bytes" in type_.names):
        return "image"
    if isinstance(type_, pa.FixedShapeTensorType):
        return "vector"
    if isinstance(type_, _LISTS):
        return list_of(_kind(type_.value_type))
    return "other"


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names that Hugging Face `datasets` gives the numbers in each column of classes."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        # A column of lists describes its elements under "feature", or else as a list of one.
        elements = {
            column: each[0] if isinstance(each, list) else each.get("feature", each)
            for column, each in features.items()
        }
        return {
            column: feature["names"]
            for column, feature in elements.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (LookupError, AttributeError, TypeError, ValueError):
        return {}


def _leaf(batch: pa.RecordBatch, name: str) -> Any:
    if name in batch.schema.names:
        return batch.column(name)
    column, _, field = name.rpartition(".")
    return batch.column(column).field(field)


def _scalars(array: Any) -> list[Any]:
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    type_ = array.type
    if types.is_date(type_):
        return _scalars(array.cast(pa.timestamp("ms")))
    if types.is_timestamp(type_):
        rate = _TICKS_PER_SECOND[type_.unit]
        return [_date(ticks, rate) for ticks in array.view(pa.int64()).to_pylist()]
    if _kind(type_) != "number":
        return array.to_pylist()
    if type_ != pa.float64():
        # Casting through text turns a float32 0.1 into 0.1, not 0.10000000149, so that a filter for
        # 0.1 matches it.
        array = array.cast(pa.string()).cast(pa.float64())
    return [None if x is None or not math.isfinite(x) else x for x in array.to_pylist()]


def _date(ticks: int | None, rate: int) -> str | None:
    if ticks is None:
        return None
    try:
        return date_text(_EPOCH + timedelta(microseconds=ticks * 10**6 // rate))
    except OverflowError:
        return None


def _vectors(array: Any) -> list[Floats | None]:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    numbers = array.flatten().cast(pa.float32(), safe=False)
    flat = numbers.to_numpy(zero_copy_only=False)
    vectors: list[Floats | None] = []
    start = 0
    for length in array.value_lengths().to_pylist():
        vectors.append(as_vector(flat[start : start + (length or 0)]))
        start += length or 0
    return vectors
