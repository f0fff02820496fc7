"""Deciding what a path or URL that a user gives is."""

import logging
import os
import re
from dataclasses import replace

from ...core.chunks import chunks
from ...core.deadlines import attempt
from ...core.decoding import SIGNATURE_SIZE, picture_format
from ...core.errors import ReadError, SourceError
from ...core.files import first_bytes
from ...core.uris import canonical_uri
from ...store.sources import Source
from .folders import IMAGE_SUFFIXES, images_among
from .found import suffix
from .rows import File
from .walking import Root, find_root, walk

log = logging.getLogger("lookalike")

LIST_SUFFIXES = ("csv", "tsv", "txt")
SHARD_SUFFIXES = ("parquet", "parq", "pq")

# A folder with this many images is one of images, whatever tables it holds.
_CLEARLY_IMAGES = 100
_IMG2DATASET_STATS = re.compile(r"\d{5,}_stats\.json")


def resolve_source(
    text_or_path: str | os.PathLike[str],
    *,
    uri_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    stamp_column: str | None = None,
) -> Source:
    """Make a source of a folder, an image, a Parquet file, a folder or glob of them, or a list."""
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
    if not is_table and names_columns:
        raise SourceError(f"{table.uri} is not a table, so it has no columns to choose.")
    return table if is_table else replace(table, kind="folder")


def is_table_part(file: File, root: Root) -> bool:
    """Whether a file is a shard or list of the table at `root`. Lists count only when named."""
    if root.stamp is not None:
        return True
    # Spark and Delta Lake keep unfinished files and logs under names that begin with _.
    names = [*file.folder.split("/"), file.name]
    if any(name.startswith("_") and "=" not in name for name in names):
        return False
    extension = suffix(file.name)
    return extension in SHARD_SUFFIXES or (
        extension in LIST_SUFFIXES and (suffix(root.pattern) == extension)
    )


def _is_table_file(root: Root) -> bool:
    (file,) = walk(root)
    assert isinstance(file, File)
    start = attempt(lambda: first_bytes(root.uri, SIGNATURE_SIZE))
    if isinstance(start, ReadError):
        raise SourceError(f"Cannot read {root.uri}: {start}.")
    if picture_format(start) or suffix(file.name) in IMAGE_SUFFIXES:
        return False
    if start.startswith(b"PAR1") or suffix(file.name) in SHARD_SUFFIXES + LIST_SUFFIXES:
        return True
    raise SourceError(f"{root.uri} is not an image, a Parquet file, or a .csv, .tsv or .txt list.")


def _holds_table(table: Source, root: Root, names_columns: bool) -> bool:
    shards: list[File] = []
    images, from_img2dataset = 0, False
    for found in chunks(walk(root), _CLEARLY_IMAGES):
        files = [item for item in found if isinstance(item, File)]
        shards += (file for file in files if is_table_part(file, root))
        from_img2dataset |= any(
            not file.folder and _IMG2DATASET_STATS.fullmatch(file.name) for file in files
        )
        if shards and (names_columns or from_img2dataset):
            return True
        images += len(images_among(files))
        if images >= _CLEARLY_IMAGES:
            break
    if not (shards and images):
        return bool(shards)
    from .tables import listed_rows

    rows = listed_rows(table, shards)
    if images < _CLEARLY_IMAGES and rows > 2 * images:
        return True
    if rows:
        log.warning(
            f"{table.uri} is taken as a folder of images. For the rows of {shards[0].uri} "
            "instead, name that file or a glob of shards."
        )
    return False
