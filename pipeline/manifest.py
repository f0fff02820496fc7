"""Writing a folder's listing as Parquet shards, to be edited, shared or indexed as a table."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..core.chunks import chunks
from ..core.errors import LookalikeError, ReadError, SourceError, UsageError, require_range
from ..core.reading.remote import any_filesystem
from ..core.reading.timeouts import read_error
from ..core.reading.uris import canonical_uri
from .sources import Source, list_source, resolve_source
from .sources.rows import Row

_MARK = b"lookalike.manifest"
_SHARD = re.compile(r"manifest-\d{5,}\.parquet")
_DRAFT = re.compile(r"\.manifest-\d{5,}\.partial")


def write_manifest(
    source: Source | str | os.PathLike[str], out: str | os.PathLike[str], shard_size: int = 10_000
) -> tuple[int, int]:
    """List a folder's images in Parquet files, with their `uri`, `label`, `folder` and `split`.

    The files are written under hidden names, and replace an earlier manifest only once all are
    complete.

    Args:
        source: A folder or glob of images; local, or an fsspec URL.
        out: The folder to write `manifest-00000.parquet` and so on to.
        shard_size: The most rows in one file.

    Returns:
        The numbers of images and of files.

    Example:
        `images, files = write_manifest("photos", "manifest")`
    """
    require_range("shard_size", shard_size, 1)
    if not isinstance(source, Source):
        source = resolve_source(source)
    if source.kind != "folder":
        raise UsageError(f"{source.uri} is a table already. A manifest lists a folder of images.")
    out = canonical_uri(out)
    try:
        return _write(source, out, shard_size)
    except (OSError, ReadError) as error:
        cause = "it is not a folder" if _is_in_the_way(error) else read_error(error)
        raise LookalikeError(f"Cannot write the manifest to {out}: {cause}.") from error


def _write(source: Source, out: str, shard_size: int) -> tuple[int, int]:
    files, folder = any_filesystem(out)
    images = 0
    drafts: dict[str, str] = {}
    try:
        for number, rows in enumerate(chunks(_rows(source), shard_size)):
            files.makedirs(folder, exist_ok=True)
            draft = drafts[f"manifest-{number:05}.parquet"] = f".manifest-{number:05}.partial"
            _write_shard(files, f"{folder}/{draft}", rows)
            images += len(rows)
        if not drafts:
            raise SourceError(f"{source.uri} holds no images.")
        names = {path.rpartition("/")[2] for path in files.ls(folder, detail=False)}
        ours = {name for name in names if _SHARD.fullmatch(name) and _is_ours(f"{out}/{name}")}
        if taken := (names - ours) & drafts.keys():
            raise UsageError(f"{out}/{min(taken)} is not a manifest's, so it is not overwritten.")
        for name, draft in drafts.items():
            files.mv(f"{folder}/{draft}", f"{folder}/{name}")
    except BaseException:
        for draft in drafts.values():
            with suppress(OSError):
                files.rm_file(f"{folder}/{draft}")
        raise
    abandoned = {name for name in names if _DRAFT.fullmatch(name)} - set(drafts.values())
    for name in (ours - drafts.keys()) | abandoned:
        files.rm_file(f"{folder}/{name}")
    return images, len(drafts)


def _is_in_the_way(error: Exception) -> bool:
    return isinstance(error, FileExistsError | NotADirectoryError)


def _rows(source: Source) -> Iterator[Row]:
    seen: set[str] = set()
    for page in list_source(source):
        if page.unlisted:
            # Indexing a manifest that lacked them would remove these images.
            raise SourceError(f"Cannot list {page.unlisted[0].uri}: {page.unlisted[0].cause}.")
        for row in page.rows:
            if row.uri not in seen:
                seen.add(row.uri)
                yield row


def _write_shard(files: Any, path: str, rows: list[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns: dict[str, list[Any]] = {
        "uri": [row.uri for row in rows],
        "label": [row.label for row in rows],
        "folder": [str(row.metadata["folder"]) for row in rows],
    }
    if any("split" in row.metadata for row in rows):
        columns["split"] = [str(row.metadata.get("split", "")) or None for row in rows]
    types = dict.fromkeys(columns, pa.string())
    if any(row.more_labels for row in rows):
        columns["label"] = [[row.label, *row.more_labels] if row.label else [] for row in rows]
        types["label"] = pa.list_(pa.string())
    schema = pa.schema(types, {_MARK: b"1"})
    with files.open(path, "wb") as file:
        pq.write_table(pa.table(columns, schema), file)


def _is_ours(uri: str) -> bool:
    from ..core.reading.table_files import shard_schema

    return _MARK in (shard_schema(uri).metadata or {})
