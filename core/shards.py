"""Opening Parquet shards, and reading embedded images from them in bounded memory."""

import os
import stat
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .deadlines import attempt
from .errors import MissingFileError, ReadError
from .remote import open_remote
from .uris import local_path

_BUFFER_SIZE = 1 << 20
_BATCH_ROWS = 16


def open_shard(uri: str) -> pq.ParquetFile:
    """Read a shard's footer. Its pages are read only as they are needed. Close it with `force`."""
    file = attempt(partial(_open, uri))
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


def _open(uri: str) -> Any:
    if (path := local_path(uri)) is None:
        return open_remote(uri)
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ReadError("not a regular file")
    return pa.OSFile(os.fsencode(path))


class Cursor:
    """A place in one column of a shard. Moving forward continues the read; moving back restarts."""

    def __init__(self, shard: str, column: str) -> None:
        self._file = open_shard(shard)
        if column not in self._file.schema_arrow.names:
            raise ReadError(f"the shard has no column {column!r}")
        self._column = column
        metadata = self._file.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._group_starts = list(accumulate(sizes, initial=0))
        self._group = -1
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._rows = range(0)
        self._values: Any = None

    def holds(self, row: int) -> bool:
        """Whether a row is in memory."""
        return row in self._rows

    def step_towards(self, row: int) -> None:
        """Read the next few rows on the way to this one."""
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

    def value(self, row: int) -> Any:
        """Return a row that is in memory."""
        return self._values[row - self._rows.start].as_py()
