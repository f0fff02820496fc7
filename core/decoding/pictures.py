"""The steps from an image to pixels: decode, make opaque, reduce, convert to sRGB, turn upright."""

import io
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..arrays import Bytes
from ..entries import Region
from ..errors import ImageError, LookalikeError, require_range
from ..pixels import Pixels
from ..reading.files import read_bytes
from ..reading.uris import local_path
from .appearance import flatten_alpha, representative_frame
from .failures import as_image_error
from .formats import open_picture
from .formats.base import Decoder, require_within_limit
from .formats.pillow import PillowImage
from .memory import SMALL_BYTES, TilesOnDisk, decode_within_budget, within_budget
from .orientation import apply_orientation, is_upright, upright_size
from .profiles import to_srgb
from .samples import from_array

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_SIDE = 512
MAX_TILES = 100_000


class PictureInfo(NamedTuple):
    """What a file's header says of its picture."""

    width: int
    """The width and the height are those of the upright picture."""
    height: int
    format: str
    """Such as "JPEG"."""
    frames: int
    """The frames of an animation, or the pages of a document."""
    taken: str | None
    """EXIF's DateTimeOriginal in UTC, as in "2024-05-31T12:00:00Z"."""


def decode(image: ImageLike, max_side: int = MAX_SIDE, region: Region | None = None) -> Pixels:
    """Decode an image to upright 8-bit sRGB or grey pixels.

    Args:
        image: A path, a URL, bytes, a Pillow image or an array.
        max_side: A larger picture is reduced until its longer side is this long. 0 means no limit.
        region: The left, top, width and height of the part to keep, at full size.

    >>> decode(Image.new("RGB", (400, 100)), max_side=200).shape
    (50, 200)
    """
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
    with as_image_error:
        decoder = _open_decoder(image)
        return upright_size(decoder.size, decoder.orientation())


def picture_info(data: bytes) -> PictureInfo:
    """Read a file's headers, without decoding its pixels."""
    with as_image_error:
        decoder = open_picture(io.BytesIO(data))
        width, height = upright_size(decoder.size, decoder.orientation())
        return PictureInfo(width, height, decoder.format, decoder.frame_count(), decoder.taken())


def thumbnail(image: ImageLike, side: int, region: Region | None = None) -> bytes:
    """Return a JPEG of an image, or of a region of it, with no side longer than `side`."""
    require_range("side", side, 1, 65_500)
    encoded = io.BytesIO()
    Image.fromarray(decode(image, side, region).array).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _decode(image: ImageLike, max_side: int, region: Region | None) -> Bytes:
    with as_image_error:
        decoder = _open_decoder(image)
        if region is not None:
            # The crop is a view, which would keep the whole picture in memory unless copied.
            return decode_within_budget(
                decoder, 1, lambda: _crop(_load_pixels(decoder), region, max_side).copy()
            )
        scale = min(_reduction_factor(decoder.size, max_side), decoder.max_scale)
        return decode_within_budget(decoder, scale, lambda: _load_pixels(decoder, max_side, scale))


def _decode_tiles(image: ImageLike, tile: int, max_side: int) -> Sequence[tuple[Region, Pixels]]:
    with as_image_error:
        decoder = _open_decoder(image)
        if math.prod(len(_tile_starts(side, tile)) for side in decoder.size) > MAX_TILES:
            raise ImageError(f"tiles of {tile} pixels would number over {MAX_TILES:,}")
        return decode_within_budget(
            decoder, 1, lambda: _tiles(_load_pixels(decoder), tile, max_side)
        )


def _file_size(image: ImageLike) -> int:
    """Return the size of a local file, or else 0. Reading an uncompressed one takes much memory."""
    if isinstance(image, bytes) or not isinstance(image, str | os.PathLike):
        return 0
    if path := local_path(os.fsdecode(image)):
        with suppress(OSError, ValueError):  # Reading it will report the cause.
            return os.stat(path).st_size
    return 0


def _open_decoder(image: ImageLike) -> Decoder:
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


def _load_pixels(decoder: Decoder, max_side: int = 0, scale: int = 1) -> Bytes:
    """Decode at 1/`scale` of the size, then flatten, reduce, convert to sRGB and turn upright."""
    picture = decoder.load(scale)
    profile, orientation = decoder.profile(), decoder.orientation()
    if isinstance(picture, np.ndarray):
        is_srgb = not to_srgb(profile, "L" if picture.ndim == 2 else "RGB")
        if is_srgb and is_upright(orientation) and _fits(decoder.size, max_side):
            return picture
        picture = Image.fromarray(picture)
    if picture.mode == "CMYK" and (convert := to_srgb(profile, "CMYK")):
        picture = convert(picture)
    picture = flatten_alpha(picture)
    if decoder.animated:
        picture = representative_frame(picture, map(flatten_alpha, decoder.later_frames()))
    # A JPEG decoded at a reduced scale has partial pixels along its right and bottom edges.
    # `_reduced` relies on that, so it must come before the rotation.
    picture = _reduced(picture, max_side, decoder.size if scale > 1 else picture.size, scale)
    # Converting colours is slow, so it waits until there are few pixels.
    if convert := to_srgb(profile, picture.mode):
        picture = convert(picture)
    return np.asarray(apply_orientation(picture, orientation))


def _tiles(levels: Bytes, tile: int, max_side: int) -> Sequence[tuple[Region, Pixels]]:
    height, width = levels.shape[:2]
    regions = (
        (left, top, min(tile, width), min(tile, height))
        for top in _tile_starts(height, tile)
        for left in _tile_starts(width, tile)
    )
    tiles = ((region, _crop(levels, region, max_side)) for region in regions)
    if levels.size <= SMALL_BYTES:
        return [(region, Pixels(part)) for region, part in tiles]
    try:
        return TilesOnDisk(tiles)
    except OSError as error:
        raise LookalikeError(
            f"Cannot keep a picture's tiles in a temporary file: {error}."
        ) from error


def _crop(levels: Bytes, region: Region, max_side: int) -> Bytes:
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


def _reduction_factor(size: tuple[int, int], max_side: int) -> int:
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
    # Scaled JPEG decoding averages blocks of pixels. Doing the same for other formats gives a
    # picture nearly the same pixels whether it comes as a JPEG, a PNG or an array.
    factor = _reduction_factor(size, max_side)
    if factor > scale:
        picture = picture.reduce(factor // scale)
    fitted = max(round(width * max_side / longest), 1), max(round(height * max_side / longest), 1)
    return picture.resize(fitted, Image.Resampling.BICUBIC, (0, 0, width / factor, height / factor))
