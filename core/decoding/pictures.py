"""The steps from an image to pixels: decode, make opaque, reduce, convert to sRGB, turn upright."""

import io
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from ..arrays import Bytes
from ..entries import Region
from ..errors import ImageError, LookalikeError, require_range
from ..files import read_bytes
from ..pixels import Pixels
from ..uris import local_path
from .appearance import first_shown, opaque
from .formats import open_picture
from .formats.base import MAX_PIXELS, Decoder, require_within_limit
from .formats.pillow import PillowImage
from .memory import SMALL_BYTES, TilesOnDisk, decoded_in_turn, within_budget
from .orientation import is_upright, turned, upright_size
from .profiles import to_srgb
from .samples import from_array

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_SIDE = 512
MAX_TILES = 100_000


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
    require_range("max_side", max_side, 0)
    return Pixels(within_budget(_file_size(image), lambda: _decode(image, max_side, region)))


def decode_tiles(
    image: ImageLike, tile: int, max_side: int = MAX_SIDE
) -> Sequence[tuple[Region, Pixels]]:
    """Cut an image into whole square tiles, row by row. A side shorter than `tile` is one tile.

    The tiles of a large picture take memory only for as long as the caller keeps each.
    """
    require_range("tile", tile, 1)
    require_range("max_side", max_side, 0)
    return within_budget(_file_size(image), lambda: _decode_tiles(image, tile, max_side))


def picture_size(image: ImageLike) -> tuple[int, int]:
    """Return the width and height of the upright picture, from its header."""
    with _explained:
        decoder = _opened(image)
        return upright_size(decoder.size, decoder.orientation())


def picture_info(data: bytes) -> PictureInfo:
    """Read a file's headers, without decoding its pixels."""
    with _explained:
        decoder = open_picture(io.BytesIO(data))
        width, height = upright_size(decoder.size, decoder.orientation())
        return PictureInfo(width, height, decoder.format, decoder.frame_count(), decoder.taken())


def check_header(file: BinaryIO) -> None:
    """Refuse a file whose header shows that it cannot be decoded, before the rest is read."""
    with _explained:
        open_picture(file)


def thumbnail(image: ImageLike, side: int, region: Region | None = None) -> bytes:
    """Return a JPEG of an image, or of a region of it, with no side longer than `side`."""
    require_range("side", side, 1, 65_500)
    encoded = io.BytesIO()
    Image.fromarray(decode(image, side, region).array).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _decode(image: ImageLike, max_side: int, region: Region | None) -> Bytes:
    with _explained:
        decoder = _opened(image)
        if region is not None:
            # The copy lets go of the whole picture.
            return decoded_in_turn(
                decoder, 1, lambda: _cut(_levels(decoder), region, max_side).copy()
            )
        scale = min(_halvings(decoder.size, max_side), decoder.max_scale)
        return decoded_in_turn(decoder, scale, lambda: _levels(decoder, max_side, scale))


def _decode_tiles(image: ImageLike, tile: int, max_side: int) -> Sequence[tuple[Region, Pixels]]:
    with _explained:
        decoder = _opened(image)
        if math.prod(len(_tile_starts(side, tile)) for side in decoder.size) > MAX_TILES:
            raise ImageError(f"tiles of {tile} pixels would number over {MAX_TILES:,}")
        return decoded_in_turn(decoder, 1, lambda: _tiles(_levels(decoder), tile, max_side))


def _file_size(image: ImageLike) -> int:
    """The memory that reading a local file will take. Uncompressed, it is that of the pixels."""
    if isinstance(image, bytes) or not isinstance(image, str | os.PathLike):
        return 0
    if path := local_path(os.fsdecode(image)):
        with suppress(OSError, ValueError):  # Reading it will report the cause.
            return os.stat(path).st_size
    return 0


def _opened(image: ImageLike) -> Decoder:
    if isinstance(image, (bytes, bytearray, memoryview)):
        return open_picture(io.BytesIO(image))
    if isinstance(image, str | os.PathLike):
        return open_picture(io.BytesIO(read_bytes(os.fsdecode(image))))
    if isinstance(image, np.ndarray):
        image = from_array(image)
    if isinstance(image, Image.Image):
        require_within_limit(*image.size)
        return PillowImage(image)
    raise ImageError(
        "an image is a path, a URL, bytes, a Pillow image or a NumPy array, "
        f"not {type(image).__name__}"
    )


def _levels(decoder: Decoder, max_side: int = 0, scale: int = 1) -> Bytes:
    """Decode at 1/`scale` of the size, and take the picture through the remaining steps."""
    picture = decoder.load(scale)
    profile, orientation = decoder.profile(), decoder.orientation()
    if isinstance(picture, np.ndarray):
        is_srgb = not to_srgb(profile, "L" if picture.ndim == 2 else "RGB")
        if is_srgb and is_upright(orientation) and _fits(decoder.size, max_side):
            return picture
        picture = Image.fromarray(picture)
    if picture.mode == "CMYK" and (convert := to_srgb(profile, "CMYK")):
        picture = convert(picture)
    picture = opaque(picture)
    if decoder.animated:
        picture = first_shown(picture, map(opaque, decoder.later_frames()))
    # Reduced before it is turned, while a scaled JPEG's partial pixels are at the right and bottom.
    picture = _reduced(picture, max_side, decoder.size if scale > 1 else picture.size, scale)
    # Converting colours is slow, so it waits until there are few pixels.
    if convert := to_srgb(profile, picture.mode):
        picture = convert(picture)
    return np.asarray(turned(picture, orientation))


class _Explained:
    """Turns whatever a decoder raises into an `ImageError`. They raise nearly every type."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, LookalikeError):
            raise ImageError(_cause(error)) from error


_explained = _Explained()


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return f"the picture is over the limit of {MAX_PIXELS:,} pixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    detail = " ".join(str(error).split()) or type(error).__name__
    return f"the picture is damaged or truncated ({detail})"


def _tiles(levels: Bytes, tile: int, max_side: int) -> Sequence[tuple[Region, Pixels]]:
    height, width = levels.shape[:2]
    regions = (
        (left, top, min(tile, width), min(tile, height))
        for top in _tile_starts(height, tile)
        for left in _tile_starts(width, tile)
    )
    tiles = ((region, _cut(levels, region, max_side)) for region in regions)
    if levels.size <= SMALL_BYTES:
        return [(region, Pixels(part)) for region, part in tiles]
    try:
        return TilesOnDisk(tiles)
    except OSError as error:
        raise LookalikeError(
            f"Cannot keep a picture's tiles in a temporary file: {error}."
        ) from error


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
