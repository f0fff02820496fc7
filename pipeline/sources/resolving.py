"""Deciding whether a path or URL is a folder of images or a table."""

import logging
import os
import re
from dataclasses import replace

from ...core.chunks import chunks
from ...core.decoding import SIGNATURE_SIZE, picture_format
from ...core.errors import ReadError, SourceError
from ...core.reading.files import first_bytes
from ...core.reading.timeouts import result_or_error
from ...core.reading.uris import canonical_uri
from ...store.sources import Source
from .folders import images_among
from .found import IMAGE_SUFFIXES, suffix
from .image_folders import METADATA_NAMES
from .rows import File
from .shard_files import (
    LIST_SUFFIXES,
    PARQUET_SUFFIXES,
    SHARD_SUFFIXES,
    choose_shards,
    is_archive,
    may_be_shard,
)
from .walking import Root, find_root, walk

log = logging.getLogger("lookalike")

# A folder with this many images is one of images, whatever tables it holds.
_CLEARLY_IMAGES = 100
_NUMBERED_SHARD = re.compile(r".*\d{3}.*\.arrow|(.*[-_])?0\d{2,}\.tar")
_IMG2DATASET_STATS = re.compile(r"\d{5,}_stats\.json")


def resolve_source(
    text_or_path: str | os.PathLike[str],
    *,
    uri_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    stamp_column: str | None = None,
) -> Source:
    """Make a source of an image, a shard, an archive or a list, or a folder or glob of such."""
    if not os.fspath(text_or_path):
        raise SourceError("The source is an empty path. Write . for the current folder.")
    columns = uri_column, label_column, id_column, stamp_column
    table = Source(canonical_uri(text_or_path), "table", *columns)
    root = find_root(table.uri)
    names_columns = any(columns)
    if root.stamp is None:
        is_table = _holds_table(table, root, names_columns)
    else:
        is_table = _is_table_file(root)
    # A folder's labels may be in its metadata file.
    if not is_table and (uri_column or id_column or stamp_column or (label_column and root.stamp)):
        raise SourceError(f"{table.uri} is not a table, so it has no columns to choose.")
    return table if is_table else replace(table, kind="folder")


def _is_table_file(root: Root) -> bool:
    (file,) = walk(root)
    assert isinstance(file, File)
    start = result_or_error(lambda: first_bytes(root.uri, SIGNATURE_SIZE))
    if isinstance(start, ReadError):
        raise SourceError(f"Cannot read {root.uri}: {start}.")
    if picture_format(start) or suffix(file.name) in IMAGE_SUFFIXES:
        return False
    is_named = suffix(file.name) in SHARD_SUFFIXES + LIST_SUFFIXES or is_archive(file.name)
    if is_named or start.startswith(b"PAR1"):
        return True
    raise SourceError(
        f"{root.uri} is not an image, a Parquet or Arrow file, a .tar or .zip archive, or a .csv, "
        ".tsv, .txt or .jsonl list."
    )


def _holds_table(table: Source, root: Root, names_columns: bool) -> bool:
    """Whether a folder or glob is a sharded table, rather than a folder of images."""
    shards: list[File] = []
    images, from_img2dataset = 0, False
    for found in chunks(walk(root), _CLEARLY_IMAGES):
        files = [item for item in found if isinstance(item, File)]
        shards += (file for file in files if may_be_shard(file, root))
        from_img2dataset |= any(
            not file.folder and _IMG2DATASET_STATS.fullmatch(file.name) for file in files
        )
        if (names_columns or from_img2dataset) and any(map(_is_clearly_shard, shards)):
            return True
        images += len(images_among(files))
        if images >= _CLEARLY_IMAGES:
            break
    if not (shards and images):
        return bool(shards)
    from .tables.lister import listed_rows

    clear = [file for file in shards if _is_clearly_shard(file) and file.name not in METADATA_NAMES]
    clear = choose_shards(table, clear, [])
    # Counting the images of a tar means reading all of it.
    rows = listed_rows(table, clear[:1] if clear and is_archive(clear[0].name) else clear)
    if images < _CLEARLY_IMAGES and rows > 2 * images:
        return True
    if rows or (clear := [file for file in shards if is_archive(file.name)]):
        log.warning(
            f"{table.uri} is taken as a folder of images. For the rows of {clear[0].uri} "
            "instead, name that file or a glob of shards."
        )
    return False


def _is_clearly_shard(file: File) -> bool:
    """Whether a file among loose images is a shard. A zip or unnumbered tar may be a backup."""
    is_table = suffix(file.name) in PARQUET_SUFFIXES + LIST_SUFFIXES
    return is_table or bool(_NUMBERED_SHARD.fullmatch(file.name))
