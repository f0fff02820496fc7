"""Listing a folder of images."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ...core.chunks import chunks
from ...core.deadlines import ahead, attempt, read_deadline
from ...core.decoding import SIGNATURE_SIZE, picture_format
from ...core.entries import point_key
from ...core.errors import MissingFileError, ReadError
from ...core.files import NotAFileError, first_bytes
from ...core.uris import local_path
from ..records import Failure, Listing, Record
from .found import File, suffix
from .source import LISTING_SIZE
from .walking import find_root, walk

log = logging.getLogger("lookalike")

IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "tif", "tiff", "gif"),
    *("bmp", "pnm", "pbm", "pgm", "ppm", "pfm", "avif", "heic", "heif", "hif", "jp2", "j2k"),
}
# Camera raw files begin as a TIFF does, but would give only their small preview.
_UNSUPPORTED_SUFFIXES = {
    *("cr2", "cr3", "nef", "nrw", "arw", "sr2", "dng", "orf", "raf", "rw2", "pef", "srw"),
    *("jxl", "svg", "psd", "exr", "tga", "dcm"),
}
_OTHER_SUFFIXES = {
    *("txt", "json", "jsonl", "xml", "xmp", "yaml", "yml", "csv", "tsv", "parquet", "md"),
    *("html", "pdf", "aae", "thm", "db", "ini", "log", "cls", "py", "ipynb"),
    *("npy", "npz", "mat", "pt", "pkl", "h5", "zip", "tar", "gz"),
    *("mp4", "mov", "m4v", "avi", "mkv", "webm", "mp3", "wav"),
}
_KNOWN_SUFFIXES = IMAGE_SUFFIXES | _UNSUPPORTED_SUFFIXES | _OTHER_SUFFIXES


def list_folder(uri: str, skip: Sequence[str]) -> Iterator[Listing]:
    """List the images in a folder, or matched by a glob, or the one image that `uri` names."""
    root = find_root(uri)
    unsupported: Counter[str] = Counter()
    for found in chunks(walk(root, skip), LISTING_SIZE):
        files = [item for item in found if isinstance(item, File)]
        images = files if root.stamp is not None else images_among(files)
        if len(images) < len(files):
            suffixes = (suffix(file.name) for file in files)
            unsupported.update(each for each in suffixes if each in _UNSUPPORTED_SUFFIXES)
        records = [
            Record(
                point_key(at), at, at, stamp, folder.partition("/")[0] or None, {"folder": folder}
            )
            for at, folder, _, stamp in images
        ]
        unlisted = [item for item in found if isinstance(item, Failure)]
        yield Listing(records, {"folder": "text"}, unlisted=unlisted)
    if unsupported:
        counts = ", ".join(f"{count:,} .{name}" for name, count in unsupported.most_common())
        log.warning(f"Left out the pictures of {uri} whose format is not supported: {counts}.")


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
