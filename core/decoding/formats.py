"""Recognising a picture by its first bytes, and reading its header with Pillow.

Pillow's own `open` is not used: it would try every plugin, among them those that run Ghostscript,
and import them all to find a rare one.
"""

import io
import re
import threading
from functools import cache
from importlib import import_module
from typing import Any, BinaryIO

from PIL import Image, ImageFile, JpegImagePlugin

from ..errors import ImageError
from .metadata import exif_orientation

MAX_PIXELS = 250_000_000
SIGNATURE_SIZE = 32
"""How many first bytes `picture_format` needs."""

_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)"
    rb"|(?P<PNG>\x89PNG\r\n\x1a\n)"
    rb"|(?P<WebP>RIFF.{4}WEBP)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])"
    rb"|(?P<GIF>GIF8[79]a)"
    rb"|(?P<BMP>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<PNM>P[1-6f]\s+[#\d])"
    rb"|(?P<AVIF>.{4}ftyp(?:avi[fs]|m[is]f1.{4,16}avi[fs]))"
    rb"|(?P<HEIC>.{4}ftyp(?:he[iv][cxms]|m[is]f1))"
    rb"|(?P<JPEG2000>\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51)",
    re.DOTALL,
)
_READERS = {
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "TIFF": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "PNM": ("PIL.PpmImagePlugin", "PpmImageFile"),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "HEIC": ("pi_heif", "HeifImageFile"),
    "JPEG2000": ("PIL.Jpeg2KImagePlugin", "Jpeg2KImageFile"),
}
_BITS_TAG, _PLANES_TAG = 0x0102, 0x011C


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Skip parsing the whole EXIF block, which is slow and warns when it is damaged."""


class _PillowSettings:
    """Holds Pillow's two global safeguards at our values for as long as any thread decodes.

    Its pixel limit is below a phone's largest photo, and much machine-learning code tells it to
    accept truncated files.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._theirs = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._theirs = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = self._theirs


pillow_settings = _PillowSettings()


def picture_format(data: bytes) -> str | None:
    """Name the supported format that these bytes begin, if any."""
    match = _SIGNATURES.match(data, 0, SIGNATURE_SIZE)
    return match.lastgroup if match else None


def open_picture(content: bytes | BinaryIO) -> Image.Image:
    """Read a file's header, leaving its first frame to be loaded."""
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    start = file.read(SIGNATURE_SIZE)
    name = picture_format(start)
    if name is None:
        raise ImageError("not an image in a supported format" if start else "the file is empty")
    file.seek(0)
    try:
        picture = _reader(name)(file)
    except SyntaxError as error:
        if name == "TIFF" and str(error) == "unknown pixel mode":
            return _deep_tiff(file)
        raise ImageError(f"the {name} header is damaged, cut short or unsupported") from error
    require_within_limit(*picture.size)
    if name == "TIFF" and picture.tag_v2.get(_PLANES_TAG) == 2:
        bits = picture.tag_v2.get(_BITS_TAG, ())
        if len(bits) > 1 and bits[0] > 8:
            return _deep_tiff(file)
    # One call into the decoder, and so one release of the GIL, for all but very large files.
    picture.decodermaxblock = 1 << 24
    return picture


def require_within_limit(width: int, height: int) -> None:
    """Refuse a picture of more than `MAX_PIXELS`, or of none."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width} × {height} pixels is over the limit of {MAX_PIXELS:,}")
    if not width or not height:
        raise ImageError("the picture has no pixels")


def orientation(picture: Image.Image) -> int:
    """Return the EXIF orientation still to be applied: 1 if there is none, or it is unreadable.

    Pillow turns TIFF and HEIC pictures itself, and leaves them no orientation here.
    """
    exif = picture.info.get("exif")
    return exif_orientation(exif) if isinstance(exif, bytes) else 1


@cache
def _reader(name: str) -> Any:
    if name == "JPEG":
        return _Jpeg
    module, reader = _READERS[name]
    return getattr(import_module(module), reader)


def _deep_tiff(file: BinaryIO) -> Image.Image:
    from .deep_tiff import read_deep_tiff

    return read_deep_tiff(file)
