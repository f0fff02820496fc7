"""Opening Parquet and Arrow files, and reading embedded images from them in bounded memory.

A shard here is one of the files that a table is split into, such as `train-00003.parquet`.
"""

import os
import stat
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import MissingFileError, ReadError
from .remote import is_web, open_file, open_remote
from .timeouts import result_or_error
from .uris import local_path

_BUFFER_SIZE = 1 << 20
_BATCH_ROWS = 16
_ARROW_FILE_MAGIC = b"ARROW1"
_ARROW_SUFFIXES = (".arrow", ".feather")
_NOT_ARROW = "not an Arrow file, or one that is damaged or half written"


def open_shard(uri: str) -> pq.ParquetFile:
    """Open a Parquet file, reading only its footer. Close it with `close(force=True)`."""
    file = result_or_error(partial(_open, uri))
    if isinstance(file, ReadError):
        raise file
    try:
        return pq.ParquetFile(
            file, buffer_size=_BUFFER_SIZE, pre_buffer=False, page_checksum_verification=True
        )
    except (pa.ArrowException, OSError) as error:
        file.close()
        raise ReadError("not a Parquet file, or one that is damaged or half written") from error


def shard_schema(uri: str) -> pa.Schema:
    """Return a shard's schema with its metadata, or an empty one if it cannot be read."""
    try:
        shard = open_shard(uri)
    except (ReadError, OSError):
        return pa.schema([])
    schema = shard.schema_arrow
    shard.close(force=True)
    return schema


def is_arrow(uri: str) -> bool:
    """Whether a shard is named as an Arrow file. Any other is taken for Parquet."""
    return (uri.partition("?")[0] if is_web(uri) else uri).lower().endswith(_ARROW_SUFFIXES)


def arrow_batches(uri: str) -> Iterator[pa.RecordBatch]:
    """Yield the batches of an Arrow stream or file, after an empty one that gives the schema.

    A local file is mapped, so passing over a batch reads none of its images.
    """
    path = local_path(uri)
    with open_file(uri) as file:
        is_file = file.read(len(_ARROW_FILE_MAGIC)) == _ARROW_FILE_MAGIC
        file.seek(0)
        source = file if path is None else pa.memory_map(os.fsencode(path))
        try:
            if is_file:
                reader = pa.ipc.open_file(source)
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader = pa.ipc.open_stream(source)
            yield pa.RecordBatch.from_pylist([], reader.schema)
            yield from batches
        except (pa.ArrowException, OSError) as error:
            raise ReadError(_NOT_ARROW) from error


def _open(uri: str) -> Any:
    if (path := local_path(uri)) is None:
        return open_remote(uri)
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ReadError("not a regular file")
    return pa.OSFile(os.fsencode(path))


class Cursor(ABC):
    """A place in one column of a shard. Moving forward continues the read; moving back restarts."""

    _batches: Iterator[pa.RecordBatch] = iter(())
    _rows = range(0)
    _values: Any = None

    def holds(self, row: int) -> bool:
        """Whether a row is in memory."""
        return row in self._rows

    @abstractmethod
    def step_towards(self, row: int) -> None:
        """Read the next few rows on the way to this one."""

    def value(self, row: int) -> Any:
        """Return a row that is in memory."""
        return self._values[row - self._rows.start].as_py()


def open_cursor(shard: str, column: str) -> Cursor:
    """Get ready to read a column of embedded images."""
    return (ArrowCursor if is_arrow(shard) else ParquetCursor)(shard, column)


class ParquetCursor(Cursor):
    """A cursor that seeks to the start of the row group that holds the wanted row."""

    def __init__(self, shard: str, column: str) -> None:
        self._file = open_shard(shard)
        if column not in self._file.schema_arrow.names:
            raise ReadError(f"the shard has no column {column!r}")
        self._column = column
        metadata = self._file.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._group_starts = list(accumulate(sizes, initial=0))
        self._group = -1

    def step_towards(self, row: int) -> None:
        if row >= self._group_starts[-1]:
            raise MissingFileError("the shard has no such row")
        group = bisect_right(self._group_starts, row) - 1
        start = self._rows.stop
        if group != self._group or row < start:
            self._group, start = group, self._group_starts[group]
            self._batches = self._file.iter_batches(
                _BATCH_ROWS, [group], [self._column], use_threads=False
            )
        self._values = next(self._batches).column(0)
        self._rows = range(start, start + len(self._values))


class ArrowCursor(Cursor):
    """A cursor that reads from the first batch on, since an Arrow stream cannot seek to a row."""

    def __init__(self, shard: str, column: str) -> None:
        self._shard, self._column = shard, column
        self._batches = arrow_batches(shard)

    def step_towards(self, row: int) -> None:
        start = self._rows.stop
        if row < start:
            self._batches, start = arrow_batches(self._shard), 0
        if (batch := next(self._batches, None)) is None:
            raise MissingFileError("the shard has no such row")
        if self._column not in batch.schema.names:
            raise ReadError(f"the shard has no column {self._column!r}")
        self._values = batch.column(self._column)
        self._rows = range(start, start + len(batch))
