"""Labels and metadata from a tree of folders, by Hugging Face's `imagefolder` convention.

The tree may be on a disk, in an object store or inside an archive.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from ...core.entries import FieldKind
from ...core.errors import ReadError
from ...core.reading.timeouts import read_error
from ...core.reading.uris import escape_undecodable
from ...store.sources import Source
from .rows import Page, Row
from .splits import FolderRoles
from .tables.columns import Table, find_layout, plain_name
from .tables.details import Details, column_warnings, read_details

METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class MetadataFile(NamedTuple):
    """A table whose column `file_name` names images in or below its own folder."""

    folder: str
    uri: str
    stamp: str
    open: Callable[[], Table]


@dataclass
class _Contents:
    rows: dict[str, dict[str, Details]] = field(default_factory=lambda: defaultdict(dict))
    """By the image's folder in the tree, and then by its name."""
    fields: dict[str, FieldKind] = field(default_factory=dict)
    has_labels: bool = False
    warnings: dict[str, str] = field(default_factory=dict)
    """By their kind, since one example of each is enough."""


class ImageTree:
    """Gives each image its label and metadata. `images` are the folders that hold any."""

    def __init__(
        self,
        source: Source,
        images: Collection[str],
        roles: FolderRoles,
        metadata: Sequence[MetadataFile],
    ) -> None:
        self._source, self._roles = source, roles
        self._folders = set(map(_comparable, images))
        self._metadata: dict[str, list[MetadataFile]] = defaultdict(list)
        for file in metadata:
            self._metadata[file.folder].append(file)
        # Folders come in order, so only the files above the present one are needed.
        self._contents = lru_cache(maxsize=8)(self._read)

    def depends_on(self, folder: str) -> list[str]:
        """Return what a folder's rows depend on besides its own files, to go into its stamp."""
        inputs = self._roles.label(folder), self._roles.split(folder), self._source.label_column
        return [repr(inputs), *(file.stamp for file in self._above(folder))]

    def describe(self, page: Page, folder: str, names: Sequence[str], rows: Sequence[Row]) -> None:
        """Set the labels and metadata of `rows`, and add their fields and warnings to `page`.

        `rows` are all the images of `folder`, and `names` are their file names.
        """
        label, common = self._roles.label(folder), {"folder": folder}
        if split := self._roles.split(folder):
            common["split"] = split
        page.fields.update(dict.fromkeys(common, "text"))
        for row in rows:
            row.label, row.metadata = label, dict(common)
        for file in self._above(folder):
            contents = self._contents(file)
            if isinstance(contents, ReadError):
                raise contents
            if listed := contents.rows.get(_comparable(folder)):
                page.fields.update(contents.fields)
                keys = [_comparable(escape_undecodable(name)) for name in names]
                _join(rows, keys, listed, contents.has_labels)
                if missing := listed.keys() - keys:
                    _note_missing(contents, file, posixpath.join(folder, min(missing)))
            page.warnings.extend(contents.warnings.values())

    def _above(self, folder: str) -> list[MetadataFile]:
        """The metadata files that may name a folder's images, the nearest last."""
        names = folder.split("/") if folder and self._metadata else []
        folders = ("/".join(names[:depth]) for depth in range(len(names) + 1))
        return [file for each in folders for file in self._metadata.get(each, ())]

    def _read(self, file: MetadataFile) -> _Contents | ReadError:
        try:
            with closing(file.open()) as table:
                return self._rows_of(file, table)
        except Exception as error:  # Arrow and each of fsspec's backends have their own types.
            return ReadError(f"cannot use {file.uri}: {read_error(error)}")

    def _rows_of(self, file: MetadataFile, table: Table) -> _Contents:
        contents = _Contents()
        columns = [name for name in table.kinds if plain_name(name).endswith("filename")]
        if not columns:
            contents.warnings[""] = f"{file.uri} is passed over: it has no column file_name."
            return contents
        source = replace(self._source, uri_column=min(columns, key=len))
        layout = find_layout(table.kinds, source, with_ids=False)
        contents.has_labels = layout.label is not None
        contents.warnings = {each: each for each in column_warnings(table, layout, file.uri)}
        for batch in read_details(table, layout, file.uri):
            contents.fields |= batch.fields
            contents.warnings |= {each: each for each in batch.warnings}
            paths = batch.text(layout.image)
            for number, path, details in zip(batch.numbers, paths, batch.details, strict=True):
                where = f"{file.uri}, {table.row_word} {number}, is passed over"
                if fault := batch.faults.get(number) or (not path and "it has no file_name"):
                    contents.warnings.setdefault("fault", f"{where}: {fault}.")
                    continue
                inside = posixpath.normpath(posixpath.join(file.folder, path.replace("\\", "/")))
                folder, name = posixpath.split(_comparable(inside))
                if folder not in self._folders:
                    _note_missing(contents, file, path)
                elif contents.rows[folder].setdefault(name, details) is not details:
                    contents.warnings.setdefault("twice", f"{where}: {path} has a row already.")
        return contents


def _join(
    rows: Sequence[Row], names: Sequence[str], listed: Mapping[str, Details], has_labels: bool
) -> None:
    for row, name in zip(rows, names, strict=True):
        labels, metadata = listed.get(name) or Details((), {})
        row.metadata |= metadata
        # Where a file gives the labels, a folder's name is likely to be `images` and no class.
        if has_labels:
            row.set_labels(labels)


def _note_missing(contents: _Contents, file: MetadataFile, path: str) -> None:
    warning = f"{file.uri} names images that are not there, such as {path}."
    contents.warnings.setdefault("missing", warning)


def _comparable(path: str) -> str:
    """Normalise to NFC, since macOS decomposes accents in file names and tables usually do not."""
    return normalize("NFC", path)
