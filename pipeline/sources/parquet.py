"""Reading a Parquet shard's columns as plain values, without touching embedded images."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from ...core.arrays import Floats
from ...core.shards import open_shard
from .columns import ColumnKind, Rows, date_text
from .rows import PAGE_SIZE

_EPOCH = datetime(1970, 1, 1)
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class ParquetShard:
    """A shard. The path inside a Hugging Face image column `image` is the column `image.path`."""

    row_word = "row"

    def __init__(self, uri: str) -> None:
        self._file = open_shard(uri)
        schema = self._file.schema_arrow
        self._class_names = _class_names(schema)
        self._paths_only: set[str] = set()
        self.doubts: dict[str, str] = {}
        self.refers_to_files: set[str] = set()
        self.kinds: dict[str, ColumnKind] = {}
        for field in schema:
            if field.name.startswith("__index_level_"):  # The row numbers of a pandas frame.
                continue
            kind = "text" if field.name in self._class_names else _kind(field.type)
            self.kinds[field.name] = kind
            if kind == "image" and types.is_struct(field.type) and "path" in field.type.names:
                without_bytes = self._null_count(f"{field.name}.bytes")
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
        unique = list(dict.fromkeys(leaves))
        for batch in self._file.iter_batches(PAGE_SIZE, columns=unique, use_threads=False):
            columns = [
                self._values(name, _leaf(batch, leaf), kind)
                for (name, kind), leaf in zip(wanted, leaves, strict=True)
            ]
            yield Rows(range(start, start + batch.num_rows), columns, {})
            start += batch.num_rows

    def row_count(self) -> int:
        """Count the rows."""
        return self._file.metadata.num_rows

    def close(self) -> None:
        """Release the file."""
        self._file.close(force=True)

    def _values(self, name: str, array: Any, kind: ColumnKind) -> list[Any]:
        if kind == "vector":
            return _vectors(array)
        values = _scalars(array)
        if names := self._class_names.get(name):
            # Hugging Face marks a row with no class by -1.
            by_number = {-1: None, **dict(enumerate(names))}
            values = [by_number.get(value, value) for value in values]
        if kind == "text" and array.type not in _STRINGS:
            return [None if value is None else _text(value) for value in values]
        return values

    def _null_count(self, leaf: str) -> int:
        metadata, schema = self._file.metadata, self._file.schema
        place = next(i for i in range(len(schema)) if schema.column(i).path == leaf)
        chunks = (metadata.row_group(i).column(place) for i in range(metadata.num_row_groups))
        return sum(chunk.statistics.null_count or 0 for chunk in chunks if chunk.is_stats_set)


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
    if isinstance(type_, _LISTS) and _kind(type_.value_type) in ("integer", "number"):
        return "vector"
    return "other"


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names that Hugging Face `datasets` gives the numbers in each column of classes."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {
            column: feature["names"]
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (KeyError, TypeError, ValueError):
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
        # By way of its shortest text, a float32 0.1 becomes the 0.1 that a filter asks for.
        array = array.cast(pa.string()).cast(pa.float64())
    return [None if x is None or not math.isfinite(x) else x for x in array.to_pylist()]


def _date(ticks: int | None, rate: int) -> str | None:
    if ticks is None:
        return None
    try:
        return date_text(_EPOCH + timedelta(microseconds=ticks * 10**6 // rate))
    except OverflowError:
        return None


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    # pandas turns whole numbers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _vectors(array: Any) -> list[Floats | None]:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    numbers = array.flatten().cast(pa.float32(), safe=False)
    flat = numbers.to_numpy(zero_copy_only=False)
    vectors: list[Floats | None] = []
    start = 0
    for length in array.value_lengths().to_pylist():
        vector = flat[start : start + (length or 0)]
        vectors.append(vector if length and np.isfinite(vector).all() else None)
        start += length or 0
    return vectors
