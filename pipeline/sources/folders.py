"""Listing a folder of images."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from ...core.deadlines import ahead, attempt
from ...core.entries import point_key
from ...core.errors import ReadError
from ...core.files import DEADLINE, first_bytes
from ...core.formats import SIGNATURE_SIZE, picture_format
from ...core.uris import local_path
from ..records import Failure, Listing, Record
from .source import LISTING_SIZE
from .walking import File, find_root, suffix, walk

Item = TypeVar("Item")

IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "tif", "tiff", "gif"),
    *("bmp", "pnm", "pbm", "pgm", "ppm", "pfm", "avif", "heic", "heif", "hif", "jp2", "j2k"),
}
# Never opened. Camera raw files begin as a TIFF does, but would give only their small preview.
_OTHER_SUFFIXES = {
    *("txt", "json", "jsonl", "xml", "xmp", "yaml", "yml", "csv", "tsv", "parquet", "md"),
    *("html", "pdf", "aae", "thm", "db", "ini", "log", "cls", "py", "ipynb", "svg", "psd"),
    *("npy", "npz", "mat", "pt", "pkl", "h5", "zip", "tar", "gz"),
    *("mp4", "mov", "m4v", "avi", "mkv", "webm", "mp3", "wav"),
    *("cr2", "cr3", "nef", "nrw", "arw", "sr2", "dng", "orf", "raf", "rw2", "pef", "srw"),
}


def list_folder(uri: str, skip: Sequence[str]) -> Iterator[Listing]:
    """List the images in a folder, or matched by a glob, or the one image that `uri` names."""
    root = find_root(uri)
    for found in batched(walk(root, skip), LISTING_SIZE):
        files = [item for item in found if isinstance(item, File)]
        images = files if root.stamp is not None else images_among(files)
        yield Listing(
            [_record(file) for file in images],
            {"folder": "text"},
            unlisted=[item for item in found if isinstance(item, Failure)],
        )


def images_among(files: Sequence[File]) -> list[File]:
    """Keep the files that are named as images, or else begin as one."""
    candidates = [(file, suffix(file.name)) for file in files]
    unsure = [
        file.uri
        for file, extension in candidates
        if extension not in IMAGE_SUFFIXES and extension not in _OTHER_SUFFIXES
    ]
    signature = partial(first_bytes, size=SIGNATURE_SIZE)
    if unsure and local_path(unsure[0]) is None:
        starts = ahead(signature, unsure, DEADLINE)
    else:
        starts = (attempt(partial(signature, uri)) for uri in unsure)
    pictures = {
        uri
        for uri, start in zip(unsure, starts, strict=True)
        if not isinstance(start, ReadError) and picture_format(start)
    }
    return [
        file
        for file, extension in candidates
        if extension in IMAGE_SUFFIXES or file.uri in pictures
    ]


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Cut a stream into lists of `size` items. The last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def _record(file: File) -> Record:
    label = file.folder.partition("/")[0] or None
    return Record(
        point_key(file.uri), file.uri, file.uri, file.stamp, label, {"folder": file.folder}
    )
