"""Listing a folder of images."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import cast

from ...core.chunks import chunks
from ...core.deadlines import ahead, attempt, read_deadline
from ...core.decoding import SIGNATURE_SIZE, picture_format
from ...core.errors import MissingFileError, ReadError
from ...core.files import NotAFileError, content_hash, first_bytes, stamped_size
from ...core.uris import local_path
from ...store.sources import Source
from .found import UNKNOWN_STAMP, suffix
from .rows import PAGE_SIZE, Failure, File, Page, Part, Row
from .walking import find_root, walk

log = logging.getLogger("lookalike")

IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "tif", "tiff", "gif"),
    *("bmp", "pnm", "pbm", "pgm", "ppm", "pfm", "avif", "heic", "heif", "hif", "jp2", "j2k"),
    *("jxl", "dng", "crw", "cr2", "cr3", "nef", "nrw", "arw", "sr2", "orf", "raf", "rw2"),
    *("pef", "srw"),
}
_UNSUPPORTED_SUFFIXES = {"svg", "psd", "exr", "tga", "dcm"}
_OTHER_SUFFIXES = {
    *("txt", "json", "jsonl", "xml", "xmp", "yaml", "yml", "csv", "tsv", "parquet", "md"),
    *("html", "pdf", "aae", "thm", "db", "ini", "log", "cls", "py", "ipynb"),
    *("npy", "npz", "mat", "pt", "pkl", "h5", "zip", "tar", "gz"),
    *("mp4", "mov", "m4v", "avi", "mkv", "webm", "mp3", "wav"),
}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | _UNSUPPORTED_SUFFIXES | _OTHER_SUFFIXES


class FolderLister:
    """Lists the images in a folder, or matched by a glob, or the one image that a source names."""

    def __init__(self, source: Source, skip: Sequence[str]) -> None:
        self._uri, self._root, self._skip = source.uri, find_root(source.uri), skip

    def parts(self) -> Iterator[Part | Failure]:
        """Walk the folder. Each folder that may hold an image is a part."""
        unsupported: Counter[str] = Counter()
        visits: Counter[str] = Counter()
        for folder, found in groupby(walk(self._root, self._skip), _folder_of):
            if folder is None:
                yield from (each for each in found if isinstance(each, Failure))
                continue
            files = []
            for file in cast(Iterator[File], found):
                extension = suffix(file.name)
                if extension in IMAGE_SUFFIXES or self._root.stamp is not None:
                    files.append(file)
                elif extension in _UNSUPPORTED_SUFFIXES:
                    unsupported[extension] += 1
                elif extension not in _OTHER_SUFFIXES:
                    files.append(file)
            if files:
                # A walk comes back to a folder for its links.
                visits[folder] += 1
                name = folder if visits[folder] == 1 else f"{folder}//{visits[folder]}"
                yield Part(name, self._stamp(files), files)
        if unsupported:
            counts = ", ".join(f"{count:,} .{name}" for name, count in unsupported.most_common())
            log.warning(
                f"Left out the pictures of {self._uri} whose format is not supported: {counts}."
            )

    def pages(self, parts: Sequence[Part]) -> Iterator[Page]:
        """Make a row of each file that is a picture."""
        for part in parts:
            for files in chunks(part.files, PAGE_SIZE):
                images = files if self._root.stamp is not None else images_among(files)
                rows = [
                    Row(at, stamp, stamped_size(stamp), _label(folder), {"folder": folder})
                    for at, folder, _, stamp in images
                ]
                yield Page(part.name, rows, {"folder": "text"})

    def _stamp(self, files: list[File]) -> str:
        """Hash the files' stamps and URIs, less the start that changes if the source moves."""
        stamps = [file.stamp for file in files]
        if UNKNOWN_STAMP in stamps:
            return ""
        places = [file.uri.removeprefix(self._root.uri) for file in files]
        return content_hash("\0".join(places + stamps).encode(errors="surrogatepass"))


def _folder_of(found: File | Failure) -> str | None:
    return found.folder if isinstance(found, File) else None


def _label(folder: str) -> str | None:
    return folder.partition("/")[0] or None


def images_among(files: Sequence[File]) -> list[File]:
    """Keep the files that are named as images, or else begin as one."""
    named = [(file, suffix(file.name)) for file in files]
    unsure = [file.uri for file, extension in named if extension not in _KNOWN_SUFFIXES]
    signature = partial(first_bytes, size=SIGNATURE_SIZE)
    if unsure and local_path(unsure[0]) is None:
        starts = ahead(signature, unsure, read_deadline())
    else:
        starts = (attempt(partial(signature, uri)) for uri in unsure)
    pictures = {uri for uri, start in zip(unsure, starts, strict=True) if _may_be_picture(start)}
    return [
        file for file, extension in named if extension in IMAGE_SUFFIXES or file.uri in pictures
    ]


def _may_be_picture(start: bytes | ReadError) -> bool:
    # One that cannot be read just now stays listed, so that it is reported rather than removed.
    if isinstance(start, ReadError):
        return not isinstance(start, MissingFileError | NotAFileError)
    return picture_format(start) is not None
