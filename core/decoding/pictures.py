"""Decoding a picture, reducing it, turning it upright and cutting it."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from ..arrays import Bytes
from ..entries import Region
from ..errors import ImageError, LookalikeError, require_range
from ..files import read_bytes
from ..pixels import Pixels
from . import samples
from .formats import (
    MAX_PIXELS,
    open_picture,
    orientation,
    picture_format,
    pillow_settings,
    require_within_limit,
)
from .jpeg import Jpeg
from .metadata import exif_orientation, exif_taken

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_SIDE = 512
MAX_TILES = 100_000

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = range(5, 9)
# Pictures this large are decoded one at a time, so that memory does not grow with the threads.
_HUGE_PIXELS = 64_000_000
_huge_picture = threading.Lock()


class PictureInfo(NamedTuple):
    """What a file's header says of its picture."""

    width: int
    """Of the upright picture, as is the height."""
    height: int
    format: str
    """Such as "JPEG"."""
    frames: int
    """The frames of an animation, or the pages of a document."""
    taken: str | None
    """EXIF's DateTimeOriginal in UTC, as in "2024-05-31T12:00:00Z"."""


def decode(image: ImageLike, max_side: int = MAX_SIDE, region: Region | None = None) -> Pixels:
    """Decode an image, or a region of it, reduced so that no side exceeds `max_side` (0: any)."""
    return Pixels(_levels(image, max_side, region))


def decode_tiles(
    image: ImageLike, tile: int, max_side: int = MAX_SIDE
) -> list[tuple[Region, Pixels]]:
    """Cut an image into whole square tiles, row by row. A side shorter than `tile` is one tile."""
    require_range("tile", tile, 1)
    require_range("max_side", max_side, 0)
    content = _content(image)
    if math.prod(len(_tile_starts(side, tile)) for side in picture_size(content)) > MAX_TILES:
        raise ImageError(f"tiles of {tile} pixels would number over {MAX_TILES:,}")
    levels = _levels(content, 0, None)
    height, width = levels.shape[:2]
    regions = [
        (left, top, min(tile, width), min(tile, height))
        for top in _tile_starts(height, tile)
        for left in _tile_starts(width, tile)
    ]
    return [(region, Pixels(_cut(levels, region, max_side))) for region in regions]


def picture_size(image: ImageLike) -> tuple[int, int]:
    """Return the width and height of the upright picture, from its header."""
    content = _content(image)
    with _explained(), pillow_settings:
        picture = _opened(content)
        unsure = picture.format == "PNG" and "exif" not in picture.info
        if unsure and isinstance(content, bytes) and b"eXIf" in content:
            picture.load()  # Some programs write the orientation after the pixels.
        width, height = picture.size
        return (height, width) if orientation(picture) in _SIDEWAYS else (width, height)


def picture_info(data: bytes) -> PictureInfo:
    """Read a file's headers, without decoding its pixels."""
    name = picture_format(data) or ""
    with _explained():
        if name == "JPEG":
            jpeg = Jpeg(data)
            exif, frames = jpeg.exif(), 1
            sideways = exif and exif_orientation(exif) in _SIDEWAYS
            width, height = jpeg.size[::-1] if sideways else jpeg.size
        else:
            width, height = picture_size(data)
            with pillow_settings:
                picture = open_picture(data)
                exif = data if name == "TIFF" else picture.info.get("exif")
                frames = getattr(picture, "n_frames", 1)
    return PictureInfo(width, height, name, frames, exif_taken(exif) if exif else None)


def check_header(file: BinaryIO) -> None:
    """Refuse a file whose header shows that it cannot be decoded, before the rest is read."""
    with pillow_settings:
        open_picture(file)


def thumbnail(image: ImageLike, side: int, region: Region | None = None) -> bytes:
    """Return a JPEG of an image, or of a region of it, with no side longer than `side`."""
    require_range("side", side, 1, 65_500)
    encoded = io.BytesIO()
    Image.fromarray(_levels(image, side, region)).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _levels(image: ImageLike, max_side: int, region: Region | None) -> Bytes:
    require_range("max_side", max_side, 0)
    if region is not None:
        return _cut(_levels(image, 0, None), region, max_side)
    content = _content(image)
    with _explained():
        if isinstance(content, bytes) and content.startswith(b"\xff\xd8\xff"):
            return _from_jpeg(Jpeg(content), max_side)
        with pillow_settings:
            return _from_pillow(content, max_side)


def _content(image: ImageLike) -> bytes | Image.Image:
    if isinstance(image, bytes | Image.Image):
        return image
    if isinstance(image, str | os.PathLike):
        return read_bytes(os.fsdecode(image))
    if isinstance(image, np.ndarray):
        return samples.from_array(image)
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    raise ImageError(
        "an image is a path, a URL, bytes, a Pillow image or a NumPy array, "
        f"not {type(image).__name__}"
    )


def _from_jpeg(jpeg: Jpeg, max_side: int) -> Bytes:
    scale, turn = min(_halvings(jpeg.size, max_side), 8), exif_orientation(jpeg.exif())
    with _room_for(jpeg.size):
        levels = jpeg.load(scale)
        if turn not in _TURNS and _fits(jpeg.size, max_side):
            return levels
        # Reduced before it is turned, while the partial pixels are at the right and bottom.
        return _turned(_reduced(Image.fromarray(levels), max_side, jpeg.size, scale), turn)


def _from_pillow(content: bytes | Image.Image, max_side: int) -> Bytes:
    picture = _opened(content)
    if picture.format == "PNG" and isinstance(content, bytes):
        open_picture(content).verify()  # Loading skips the checksums, and takes zeros for pixels.
    with _room_for(picture.size):
        flat = samples.load(picture, content if isinstance(content, bytes) else None)
        return _turned(_reduced(flat, max_side, flat.size), orientation(picture))


def _opened(content: bytes | Image.Image) -> Image.Image:
    if isinstance(content, bytes):
        return open_picture(content)
    require_within_limit(*content.size)
    return content


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:  # Decoders raise nearly every built-in type on damaged files.
        raise ImageError(_cause(error)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"the picture is over the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    detail = " ".join(str(error).split()) or type(error).__name__
    if "truncated" in detail.lower():
        return "the file is truncated"
    return f"the picture is damaged or truncated ({detail})"


def _room_for(size: tuple[int, int]) -> AbstractContextManager[object]:
    return _huge_picture if size[0] * size[1] > _HUGE_PIXELS else nullcontext()


def _turned(picture: Image.Image, turn: int) -> Bytes:
    return np.asarray(picture.transpose(_TURNS[turn]) if turn in _TURNS else picture)


def _cut(levels: Bytes, region: Region, max_side: int) -> Bytes:
    left, top, width, height = region
    rows, columns = levels.shape[:2]
    if not (0 <= left < left + width <= columns and 0 <= top < top + height <= rows):
        raise ImageError(
            f"the region {left},{top},{width},{height} is not inside the picture, "
            f"which is {columns} × {rows}"
        )
    part = levels[top : top + height, left : left + width]
    if _fits((width, height), max_side):
        return part
    return np.asarray(_reduced(Image.fromarray(part), max_side, (width, height)))


def _tile_starts(side: int, tile: int) -> range:
    return range(0, max(side - tile, 0) + 1, tile)


def _fits(size: tuple[int, int], max_side: int) -> bool:
    return not max_side or max(size) <= max_side


def _halvings(size: tuple[int, int], max_side: int) -> int:
    """The greatest power of two by which a picture can shrink and still fill `max_side`."""
    if not max_side or max(size) < 2 * max_side:
        return 1
    return 1 << (min(max(size) // max_side, min(size)).bit_length() - 1)


def _reduced(
    picture: Image.Image, max_side: int, size: tuple[int, int], scale: int = 1
) -> Image.Image:
    """Fit a picture into `max_side`. It may have been decoded at 1/`scale` of its full `size`."""
    if _fits(size, max_side):
        return picture
    (width, height), longest = size, max(size)
    # Averaging blocks first is what scaled JPEG decoding does, so every form of a picture agrees.
    factor = _halvings(size, max_side)
    if factor > scale:
        picture = picture.reduce(factor // scale)
    fitted = max(round(width * max_side / longest), 1), max(round(height * max_side / longest), 1)
    return picture.resize(fitted, Image.Resampling.BICUBIC, (0, 0, width / factor, height / factor))
