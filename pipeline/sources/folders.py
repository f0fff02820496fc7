"""Listing a folder of images."""

import logging
import pickle
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import cast

from ...core.chunks import chunks
from ...core.decoding import SIGNATURE_SIZE, picture_format
from ...core.errors import MissingFileError, ReadError, SourceError
from ...core.reading.files import NotAFileError, content_hash, first_bytes, stamped_size
from ...core.reading.timeouts import prefetch_map, read_deadline, result_or_error
from ...core.reading.uris import local_path
from ...store.sources import Source
from .found import IMAGE_SUFFIXES, UNKNOWN_STAMP, suffix
from .image_folders import METADATA_NAMES, ImageTree, MetadataFile
from .rows import LISTING_RULES, PAGE_SIZE, Failure, File, Page, Part, Row
from .splits import find_roles
from .tables.columns import Table
from .tables.opening import open_table
from .walking import find_root, walk

log = logging.getLogger("lookalike")

_UNSUPPORTED_SUFFIXES = {"svg", "psd", "exr", "tga", "dcm"}
_OTHER_SUFFIXES = {
    *("txt", "json", "jsonl", "xml", "xmp", "yaml", "yml", "csv", "tsv", "parquet", "md"),
    *("html", "pdf", "aae", "thm", "db", "ini", "log", "cls", "py", "ipynb"),
    *("npy", "npz", "mat", "pt", "pkl", "h5", "zip", "tar", "gz"),
    *("mp4", "mov", "m4v", "avi", "mkv", "webm", "mp3", "wav"),
}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | _UNSUPPORTED_SUFFIXES | _OTHER_SUFFIXES
_SPOOLED_BYTES = 32 << 20
_FILES_SNIFFED = 3
"""In a folder with no image extensions, how many files are checked for an image's signature."""


class FolderLister:
    """Lists the images in a folder, or matched by a glob, or the one image that a source names."""

    _tree: ImageTree

    def __init__(self, source: Source, skip: Sequence[str]) -> None:
        self._source, self._root, self._skip = source, find_root(source.uri), skip

    def parts(self) -> Iterator[Part | Failure]:
        """Walk the folder. Each folder that may hold an image is a part."""
        # Whether a folder names a class or a split depends on all the other folders, so the file
        # lists are spooled to disk until the walk has ended.
        with SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
            folders: list[str] = []
            with_images: set[str] = set()
            metadata: list[MetadataFile] = []
            failures: list[Failure] = []
            for folder, files in self._walk(metadata, failures):
                folders.append(folder)
                if any(suffix(file.name) in IMAGE_SUFFIXES for file in files) or any(
                    images_among([file]) for file in files[:_FILES_SNIFFED]
                ):
                    with_images.add(folder)
                pickle.dump(list(zip(*files, strict=True)), spool)
            if self._source.label_column and not (metadata or failures):
                raise SourceError(
                    f"{self._source.uri} has no metadata.csv or metadata.jsonl, so it has no "
                    "columns to choose."
                )
            self._tree = ImageTree(self._source, folders, find_roles(with_images), metadata)
            spool.seek(0)
            visits: Counter[str] = Counter()
            for folder in folders:
                files = list(map(File._make, zip(*pickle.load(spool), strict=True)))
                # The walk visits a folder a second time for its symbolic links.
                visits[folder] += 1
                name = folder if visits[folder] == 1 else f"{folder}//{visits[folder]}"
                yield Part(name, self._stamp(folder, files), files)
        yield from failures

    def pages(self, parts: Sequence[Part]) -> Iterator[Page]:
        """Make a row of each file that is a picture. The parts come from this lister's `parts`."""
        for part in parts:
            images = part.files if self._root.stamp is not None else images_among(part.files)
            rows = [Row(file.uri, file.stamp, stamped_size(file.stamp)) for file in images]
            folder, last = part.files[0].folder, Page(part.name)
            try:
                self._tree.describe(last, folder, [file.name for file in images], rows)
            except ReadError as error:
                failure = Failure(posixpath.join(self._root.uri, folder).rstrip("/"), str(error))
                yield Page(part.name, unlisted=[failure])
                continue
            pages = list(chunks(rows, PAGE_SIZE)) or [[]]
            yield from (replace(last, rows=each) for each in pages)

    def _walk(
        self, metadata: list[MetadataFile], failures: list[Failure]
    ) -> Iterator[tuple[str, list[File]]]:
        """Yield each folder's files that may be images, and gather what else is found."""
        unsupported: Counter[str] = Counter()
        for folder, found in groupby(walk(self._root, self._skip), _folder_of):
            if folder is None:
                failures += (each for each in found if isinstance(each, Failure))
                continue
            files = []
            for file in cast(Iterator[File], found):
                extension = suffix(file.name)
                if extension in IMAGE_SUFFIXES or self._root.stamp is not None:
                    files.append(file)
                elif file.name in METADATA_NAMES:
                    opener = partial(_open_metadata, file)
                    metadata.append(MetadataFile(folder, file.uri, file.stamp, opener))
                elif extension in _UNSUPPORTED_SUFFIXES:
                    unsupported[extension] += 1
                elif extension not in _OTHER_SUFFIXES:
                    files.append(file)
            if files:
                yield folder, files
        if unsupported:
            counts = ", ".join(f"{count:,} .{name}" for name, count in unsupported.most_common())
            log.warning(
                f"Left out the pictures of {self._source.uri} whose format is not supported: "
                f"{counts}."
            )

    def _stamp(self, folder: str, files: list[File]) -> str:
        """Hash all that a folder's rows depend on, except the source's root, which may move."""
        stamps = [*(file.stamp for file in files), *self._tree.depends_on(folder)]
        if UNKNOWN_STAMP in stamps:
            return ""
        places = [file.uri.removeprefix(self._root.uri) for file in files]
        # The name of a link is not in its target's URI, and a metadata file goes by the name.
        inputs = [str(LISTING_RULES), *places, *(file.name for file in files), *stamps]
        return content_hash("\0".join(inputs).encode(errors="surrogatepass"))


def _folder_of(found: File | Failure) -> str | None:
    return found.folder if isinstance(found, File) else None


def _open_metadata(file: File) -> Table:
    return open_table(file.name, file.uri, "file_name")


def images_among(files: Sequence[File]) -> list[File]:
    """Keep the files with an image's extension, or an unknown one and an image's signature."""
    named = [(file, suffix(file.name)) for file in files]
    unsure = [file.uri for file, extension in named if extension not in _KNOWN_SUFFIXES]
    signature = partial(first_bytes, size=SIGNATURE_SIZE)
    if unsure and local_path(unsure[0]) is None:
        starts = prefetch_map(signature, unsure, read_deadline())
    else:
        starts = (result_or_error(partial(signature, uri)) for uri in unsure)
    pictures = {uri for uri, start in zip(unsure, starts, strict=True) if _may_be_picture(start)}
    return [
        file for file, extension in named if extension in IMAGE_SUFFIXES or file.uri in pictures
    ]


def _may_be_picture(start: bytes | ReadError) -> bool:
    # One that cannot be read just now stays listed, so that it is reported rather than removed.
    if isinstance(start, ReadError):
        return not isinstance(start, MissingFileError | NotAFileError)
    return picture_format(start) is not None
