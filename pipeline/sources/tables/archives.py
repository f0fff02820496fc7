"""Listing an archive: a tree of folders in a zip or tar, or a WebDataset shard."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ....core.chunks import chunks
from ....core.errors import SourceError
from ....core.reading.archives import Archive, ArchiveFile
from ....core.reading.files import MAX_BYTES
from ....core.reading.signed_urls import without_secrets
from ....core.reading.uris import Member
from ....store.sources import Source
from ..found import IMAGE_SUFFIXES, is_system_folder, suffix
from ..image_folders import METADATA_NAMES, ImageTree, MetadataFile
from ..rows import PAGE_SIZE, Failure, Page, Row
from ..splits import FolderRoles, find_roles
from .columns import Table, find_layout
from .details import column_warnings, read_details
from .json_rows import JsonRow, JsonRows, json_object
from .opening import open_table

_ANNOTATION_FIELDS = {"json", "txt", "text", "cls", "cls2", "class", "label", "index", "inx", "id"}
_LARGEST_ANNOTATION = 16 << 20
_IMAGE_COLUMN = "__image__"


class ArchiveListing:
    """An archive's images, metadata files and WebDataset annotations, read in one pass."""

    def __init__(self, uri: str, source: Source) -> None:
        self._uri, self._source = uri, source
        self.images: list[ArchiveFile] = []
        self._metadata: list[MetadataFile] = []
        self._samples: dict[str, dict[str, Any]] = defaultdict(dict)
        """The annotations of a WebDataset, by the key that a sample's files share."""
        self._faults: dict[str, str] = {}
        archive = Archive(uri, MAX_BYTES)
        for file in archive.files():
            *folders, name = _path(file).split("/")
            if name.startswith(".") or any(map(_is_hidden, folders)):
                continue
            if suffix(name) in IMAGE_SUFFIXES:
                self.images.append(file)
            elif name in METADATA_NAMES:
                at = Member(uri, file.name).uri
                table = partial(open_table, name, at, "file_name", archive.read(file))
                self._metadata.append(MetadataFile("/".join(folders), at, "", table))
            elif file.offset is not None:
                self._annotate(archive, file)

    def pages(self, part: str, split: str | None) -> Iterator[Page]:
        """Yield the rows. `split` is the one that the archive's own path names."""
        images = self._chosen_images()
        rows = [self._row(file) for file in images]
        first = Page(part)
        self._describe_by_folders(first, images, rows)
        if split:
            first.fields["split"] = "text"
            for row in rows:
                row.metadata.setdefault("split", split)
        keys = [_key_and_field(file.name)[0] for file in images] if self._samples else []
        if any(key in self._samples for key in keys) or self._source.id_column:
            rows = self._describe_by_samples(first, images, rows)
        elif self._source.label_column and not self._metadata:
            raise SourceError(f"it has no annotations, so no column {self._source.label_column!r}")
        for chunk in chunks(rows, PAGE_SIZE):
            yield Page(part, chunk)
        yield first

    def _annotate(self, archive: Archive, file: ArchiveFile) -> None:
        key, field = _key_and_field(file.name)
        extension = field.rpartition(".")[2].lower()
        if extension not in _ANNOTATION_FIELDS or file.size > _LARGEST_ANNOTATION:
            self._samples[key][field] = {}  # As a nested value, it is named as left out.
            return
        try:
            text = archive.read(file).decode("utf-8-sig")
        except UnicodeDecodeError:
            self._faults[key] = f"{file.name} is not UTF-8 text"
            return
        if extension != "json":
            self._samples[key][field] = text.strip()
        elif (values := json_object(text)) is not None:
            self._samples[key] = values | self._samples[key]
        else:
            self._samples[key][field] = {}

    def _chosen_images(self) -> list[ArchiveFile]:
        if not (wanted := self._source.uri_column):
            return self.images
        fields = [_key_and_field(file.name)[1] for file in self.images]
        if fields and wanted not in fields:
            found = ", ".join(map(repr, sorted(set(fields))[:10]))
            raise SourceError(f"it has no images of the field {wanted!r}, only of {found}")
        return [file for file, field in zip(self.images, fields, strict=True) if field == wanted]

    def _row(self, file: ArchiveFile) -> Row:
        # A tar has no checksums, and its times are often all set alike, so its bytes are hashed.
        stamp = "" if file.checksum is None else f"{file.size}-{file.checksum:08x}"
        return Row(Member(self._uri, file.name, file.offset).uri, stamp, file.size)

    def _describe_by_folders(self, page: Page, images: list[ArchiveFile], rows: list[Row]) -> None:
        folders: dict[str, tuple[list[str], list[Row]]] = defaultdict(lambda: ([], []))
        for file, row in zip(images, rows, strict=True):
            folder, _, name = _path(file).rpartition("/")
            folders[folder][0].append(name)
            folders[folder][1].append(row)
        if any(folders) or self._metadata:
            tree = ImageTree(self._source, folders, _roles(list(folders)), self._metadata)
            for folder in sorted(folders):
                tree.describe(page, folder, *folders[folder])

    def _describe_by_samples(
        self, page: Page, images: list[ArchiveFile], rows: list[Row]
    ) -> list[Row]:
        """Add each sample's annotations to its images. Return the rows that have no fault."""
        table: Table = JsonRows(partial(iter, list(self._sample_rows(images))))
        source = self._source
        classes = (name for name in table.kinds if name.rpartition(".")[2] == "cls")
        columns = Source("", "table", _IMAGE_COLUMN, source.label_column, source.id_column)
        layout = find_layout(table.kinds, columns, more_label_names=list(classes))
        page.warnings.extend(column_warnings(table, layout, self._uri, source.uri))
        kept = []
        for batch in read_details(table, layout, source.uri):
            page.fields.update(batch.fields)
            page.warnings.extend(batch.warnings)
            ids = batch.text(layout.id)
            for number, id_, (labels, metadata) in zip(
                batch.numbers, ids, batch.details, strict=True
            ):
                row = rows[number]
                if fault := batch.faults.get(number) or layout.fault_of_id(id_):
                    page.failures.append(Failure(row.uri, fault))
                    continue
                row.id = id_ and without_secrets(id_)
                row.metadata |= metadata
                if layout.label:
                    row.set_labels(labels)
                kept.append(row)
        return kept

    def _sample_rows(self, images: Sequence[ArchiveFile]) -> Iterator[JsonRow]:
        for number, file in enumerate(images):
            key = _key_and_field(file.name)[0]
            values = {"key": key, **self._samples.get(key, {}), _IMAGE_COLUMN: ""}
            yield number, self._faults.get(key) or values


def _roles(folders: list[str]) -> FolderRoles:
    """An archive usually wraps its classes in one folder, which is no class itself."""
    roles = find_roles(folders)
    if roles.split_level is not None:
        return roles
    paths = [folder.split("/") for folder in folders if folder]
    shared = len(posixpath.commonprefix(paths)) if paths else 0
    return FolderRoles(None, shared if len(paths) > 1 else max(0, shared - 1))


def _path(file: ArchiveFile) -> str:
    """A member's name as a relative path. Some programs for Windows write backslashes."""
    return file.name.replace("\\", "/").removeprefix("./").lstrip("/")


def _is_hidden(folder: str) -> bool:
    return (folder.startswith(".") and folder != "..") or is_system_folder(folder)


def _key_and_field(name: str) -> tuple[str, str]:
    """Split a name as WebDataset does, at the first dot after the last slash."""
    folder, slash, base = name.rpartition("/")
    stem, _, field = base.partition(".")
    return folder + slash + stem, field
