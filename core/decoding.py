"""From whatever a user calls an image to upright 8-bit pixels.

Every failure is an `ImageError` or a `ReadError`, whose message is the cause without the path.
"""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
from PIL import Image

from . import samples
from .entries import Region
from .errors import ImageError, LookalikeError, require_range
from .files import read_bytes
from .formats import MAX_PIXELS, open_picture, orientation, pillow_settings, require_within_limit
from .pixels import Pixels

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


def decode(image: ImageLike, max_side: int = MAX_SIDE, region: Region | None = None) -> Pixels:
    """Decode an image, or a region of it, reduced so that no side exceeds `max_side` (0: any)."""
    return Pixels(np.asarray(_prepared(image, max_side, region)))


def decode_tiles(
    image: ImageLike, tile: int, max_side: int = MAX_SIDE
) -> list[tuple[Region, Pixels]]:
    """Cut an image into whole square tiles, row by row. A side shorter than `tile` is one tile."""
    require_range("tile", tile, 1)
    require_range("max_side", max_side, 0)
    with _opened(image) as (picture, data):
        if math.prod(len(_tile_starts(side, tile)) for side in picture.size) > MAX_TILES:
            raise ImageError(f"tiles of {tile} pixels would number over {MAX_TILES:,}")
        with _room_for(picture):
            picture = _upright(picture, data)
            regions = [
                (left, top, min(tile, picture.width), min(tile, picture.height))
                for top in _tile_starts(picture.height, tile)
                for left in _tile_starts(picture.width, tile)
            ]
            return [
                (region, Pixels(np.asarray(_reduced(_cut(picture, region), max_side))))
                for region in regions
            ]


def picture_size(image: ImageLike) -> tuple[int, int]:
    """Return the width and height of the upright picture, from its header."""
    with _opened(image) as (picture, data):
        if data and picture.format == "PNG" and "exif" not in picture.info and b"eXIf" in data:
            picture.load()  # Some programs write the orientation after the pixels.
        width, height = picture.size
        return (height, width) if orientation(picture) in _SIDEWAYS else (width, height)


def thumbnail(image: ImageLike, side: int, region: Region | None = None) -> bytes:
    """Return a JPEG of an image, or of a region of it, with no side longer than `side`."""
    require_range("side", side, 1, 65_500)
    picture = _prepared(image, side, region).copy()
    picture.info = {}
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _prepared(image: ImageLike, max_side: int, region: Region | None) -> Image.Image:
    require_range("max_side", max_side, 0)
    with _opened(image) as (picture, data):
        size, scale = picture.size, 1
        if data and region is None and picture.format == "JPEG":
            scale = min(_halvings(size, max_side), 8)
        with _room_for(picture):
            if scale == 1:
                picture = _upright(picture, data)
                return _reduced(picture if region is None else _cut(picture, region), max_side)
            picture.draft(None, (size[0] // scale, size[1] // scale))
            # Reduced before it is turned, while the partial pixels are at the right and bottom.
            picture.load()
            return _turned(_reduced(samples.flatten(picture), max_side, size, scale), picture)


@contextmanager
def _opened(image: ImageLike) -> Iterator[tuple[Image.Image, bytes | None]]:
    """Give the picture, not yet loaded, and its file's bytes unless it is the caller's object."""
    if isinstance(image, str | os.PathLike):
        image = read_bytes(os.fsdecode(image))
    try:
        with pillow_settings:
            if isinstance(image, bytes | bytearray | memoryview):
                data = bytes(image)
                yield open_picture(data), data
                return
            if isinstance(image, np.ndarray):
                image = samples.from_array(image)
            elif not isinstance(image, Image.Image):
                raise ImageError(
                    "an image is a path, a URL, bytes, a Pillow image or a NumPy array, "
                    f"not {type(image).__name__}"
                )
            require_within_limit(*image.size)
            yield image, None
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


def _room_for(picture: Image.Image) -> AbstractContextManager[object]:
    return _huge_picture if picture.width * picture.height > _HUGE_PIXELS else nullcontext()


def _upright(picture: Image.Image, data: bytes | None) -> Image.Image:
    deep = data is not None and samples.is_deep_colour(picture)
    picture.load()
    if deep and data and samples.needs_low_bytes(picture):
        return samples.decode_deep(data)
    return _turned(samples.flatten(picture), picture)


def _turned(picture: Image.Image, original: Image.Image) -> Image.Image:
    turn = _TURNS.get(orientation(original))
    return picture if turn is None else picture.transpose(turn)


def _cut(picture: Image.Image, region: Region) -> Image.Image:
    left, top, width, height = region
    if not (
        0 <= left < left + width <= picture.width and 0 <= top < top + height <= picture.height
    ):
        raise ImageError(
            f"the region {left},{top},{width},{height} is not inside the picture, "
            f"which is {picture.width} × {picture.height}"
        )
    return picture.crop((left, top, left + width, top + height))


def _tile_starts(side: int, tile: int) -> range:
    return range(0, max(side - tile, 0) + 1, tile)


def _halvings(size: tuple[int, int], max_side: int) -> int:
    """The greatest power of two by which a picture can shrink and still fill `max_side`."""
    if not max_side or max(size) < 2 * max_side:
        return 1
    return 1 << (min(max(size) // max_side, min(size)).bit_length() - 1)


def _reduced(
    picture: Image.Image, max_side: int, size: tuple[int, int] | None = None, scale: int = 1
) -> Image.Image:
    """Fit a picture into `max_side`. It may have been decoded at 1/`scale` of its full `size`."""
    width, height = size = size or picture.size
    longest = max(size)
    if not max_side or longest <= max_side:
        return picture
    # Averaging blocks first is what scaled JPEG decoding does, so every form of a picture agrees.
    factor = _halvings(size, max_side)
    if factor > scale:
        picture = picture.reduce(factor // scale)
    fitted = max(round(width * max_side / longest), 1), max(round(height * max_side / longest), 1)
    return picture.resize(fitted, Image.Resampling.BICUBIC, (0, 0, width / factor, height / factor))
