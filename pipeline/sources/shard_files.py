"""Which of a folder's files are the shards of its table."""

import json
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import partial

from ...core.errors import ReadError, SourceError
from ...core.reading.files import read_bytes
from ...core.reading.remote import any_filesystem, is_web
from ...core.reading.timeouts import prefetch_map, read_deadline, result_or_error
from ...store.sources import Source
from .found import below, suffix
from .rows import File
from .walking import Root

PARQUET_SUFFIXES = ("parquet", "parq", "pq")
ARROW_SUFFIXES = ("arrow", "feather")
ARCHIVE_SUFFIXES = ("tar", "zip")
JSON_LINES_SUFFIXES = ("jsonl", "ndjson")
LIST_SUFFIXES = ("csv", "tsv", "txt", *JSON_LINES_SUFFIXES)
SHARD_SUFFIXES = (*PARQUET_SUFFIXES, *ARROW_SUFFIXES, *ARCHIVE_SUFFIXES)

_COMPRESSED_TAR = re.compile(r".*\.(tar\.(gz|bz2|xz|zst)|tgz)", re.IGNORECASE | re.DOTALL)
_TRANSACTION_LOGS = {
    "a Delta Lake table": "_delta_log",
    "an Iceberg table": "metadata/*.metadata.json*",
    "a Hudi table": ".hoodie",
}


def is_archive(name: str) -> bool:
    """Whether a file is named as an archive. That includes a compressed tar, to be refused."""
    return suffix(name) in ARCHIVE_SUFFIXES or bool(_COMPRESSED_TAR.fullmatch(name))


def may_be_shard(file: File, root: Root) -> bool:
    """Whether a file may belong to the table at `root`.

    A list, such as a CSV file, counts only if the source is that file or a glob with its extension.
    """
    if root.stamp is not None:
        return True
    # Spark keeps unfinished files under names that begin with _.
    names = [*file.folder.split("/"), file.name]
    if any(name.startswith("_") and "=" not in name for name in names):
        return False
    extension = suffix(file.name)
    if extension in LIST_SUFFIXES:
        return suffix(root.pattern) == extension
    return extension in SHARD_SUFFIXES or is_archive(file.name)


def choose_shards(
    source: Source, files: Sequence[File], states: Sequence[File], wants_vectors: bool = False
) -> list[File]:
    """Keep the files of one format, since a data set is often stored in several side by side.

    `states` are the files named `state.json`, in which `save_to_disk` names its shards.
    """
    parquet = [file for file in files if suffix(file.name) in PARQUET_SUFFIXES]
    arrow = [file for file in files if suffix(file.name) in ARROW_SUFFIXES]
    tars = {_stem(file) for file in files if suffix(file.name) == "tar"}
    # img2dataset describes each tar in a Parquet file of the same name, which has the URLs.
    only_describes = all(_stem(file) in tars for file in parquet)
    if parquet and (not only_describes or wants_vectors or source.uri_column == "url"):
        return parquet
    plain = [file for file in files if suffix(file.name) in ARCHIVE_SUFFIXES]
    return _current_arrow_files(arrow, states) or plain or list(files)


def other_formats(files: Sequence[File], shards: Sequence[File]) -> list[File]:
    """Return the files left out for their format, except sidecars with the same stem as a shard."""
    formats, stems = {suffix(file.name) for file in shards}, set(map(_stem, shards))
    return [file for file in files if suffix(file.name) not in formats and _stem(file) not in stems]


def refuse_transactional_tables(shards: Sequence[File]) -> None:
    """Raise `SourceError` for Parquet files of a Delta Lake, Iceberg or Hudi table.

    Only such a table's transaction log says which of its rows are current.
    """
    folders: set[str] = set()
    for shard in shards:
        if suffix(shard.name) in PARQUET_SUFFIXES and not is_web(shard.uri):
            folder = posixpath.dirname(shard.uri)
            while "/" in folder.rpartition("://")[2].strip("/") and folder not in folders:
                folders.add(folder)
                folder = posixpath.dirname(folder)
            folders.add(folder)
    # A table's log is never inside one of its partitions.
    roots = sorted(folder for folder in folders if "=" not in posixpath.basename(folder))
    for root, found in zip(roots, prefetch_map(_table_format, roots, read_deadline()), strict=True):
        # Errors are ignored, since the credentials may not allow listing a source's parents.
        if isinstance(found, str):
            raise SourceError(
                f"{root} is {found}, whose Parquet files also hold deleted and outdated rows. Read "
                "it with its own library and give the frame to index_images, or write its current "
                "rows to a folder of plain Parquet."
            )


def _table_format(folder: str) -> str | None:
    files, path = any_filesystem(folder)
    for name, log in _TRANSACTION_LOGS.items():
        inner, _, pattern = log.partition("/")
        if files.isdir(f"{path}/{inner}"):
            names = files.ls(f"{path}/{inner}", detail=False) if pattern else []
            if not pattern or any(fnmatch(each, pattern) for each in names):
                return name
    return None


def _current_arrow_files(arrow: list[File], states: Sequence[File]) -> list[File]:
    """Leave out the caches of `datasets`, and shards that remain from an earlier save."""
    folders = {file.folder for file in arrow}
    current = {state.folder: _named_in(state) for state in states if state.folder in folders}
    return [file for file in arrow if file.name in (current.get(file.folder) or [file.name])]


def _named_in(state: File) -> list[str]:
    text = result_or_error(partial(read_bytes, state.uri))
    if isinstance(text, ReadError):
        raise SourceError(f"Cannot read {state.uri}: {text}.")
    try:
        return [each["filename"] for each in json.loads(text)["_data_files"]]
    except ValueError:
        raise SourceError(f"Cannot read {state.uri}: it is not valid JSON.") from None
    except (KeyError, TypeError):  # Some other program's file.
        return []


def _stem(file: File) -> str:
    return below(file.folder, file.name.rpartition(".")[0])
