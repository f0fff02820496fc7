"""Choosing the reader for a shard or a list."""

import io
from contextlib import ExitStack

from ....core.reading.remote import open_file
from ..found import suffix
from ..shard_files import ARROW_SUFFIXES, JSON_LINES_SUFFIXES, LIST_SUFFIXES
from .columns import Table
from .csv_lists import text_list
from .json_rows import json_lines

_LIST_READ_AHEAD = 8 << 20


def open_table(name: str, uri: str, uri_column: str | None, content: bytes | None = None) -> Table:
    """Open a file as its name says. One from an archive comes with its `content`."""
    extension = suffix(name)
    if extension not in LIST_SUFFIXES:
        from .arrow import ArrowShard, ParquetShard

        return ArrowShard(uri) if extension in ARROW_SUFFIXES else ParquetShard(uri, content)
    with ExitStack() as opened:
        file = open_file(uri, _LIST_READ_AHEAD) if content is None else io.BytesIO(content)
        opened.enter_context(file)
        is_json = extension in JSON_LINES_SUFFIXES
        table = json_lines(file) if is_json else text_list(file, uri_column)
        opened.pop_all()
        return table
