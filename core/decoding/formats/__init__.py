"""Recognising a picture by its magic bytes, and choosing the decoder of its format.

`Image.open(file, formats=...)` cannot replace this table: JPEG, TIFF, JPEG XL and camera raw files
go to other libraries, and Pillow imports all its plugins to find a rare one.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import BinaryIO

from ...errors import ImageError
from .base import Decoder, require_within_limit

SIGNATURE_SIZE = 32
"""How many first bytes `picture_format` needs."""

# Each format's first bytes, and its decoder, which is imported when the first such file is met.
# The first match counts: Canon's CR2 also begins as a TIFF does, and AVIF as HEIC does.
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", "jpeg.Jpeg"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "png.Png"),
    "WebP": (rb"RIFF.{4}WEBP", "pillow.WebP"),
    "RAW": (
        rb"II\*\0.{4}CR\x02|IIR[OS]|MMOR|IIU\0|II.{4}HEAPCCDR|FUJIFILMCCD-RAW|.{4}ftypcrx ",
        "raw.CameraRaw",
    ),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tiff.open_tiff"),
    "GIF": (rb"GIF8[79]a", "pillow.Gif"),
    "BMP": (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "pillow.Bmp"),
    "PNM": (rb"P[1-6f]\s+[#\d]", "pnm.Pnm"),
    "AVIF": (rb".{4}ftyp(?:avi[fs]|m[is]f1.{4,16}avi[fs])", "heif.Avif"),
    "HEIC": (rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)", "heif.Heic"),
    "JPEG2000": (rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51", "pillow.Jpeg2000"),
    "JPEGXL": (rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a", "jpeg_xl.JpegXl"),
}
_SIGNATURES = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, (start, _) in _FORMATS.items()),
    re.DOTALL,
)


def picture_format(data: bytes) -> str | None:
    """Name the supported format that these bytes begin, if any."""
    match = _SIGNATURES.match(data, 0, SIGNATURE_SIZE)
    return match.lastgroup if match else None


def open_picture(file: BinaryIO) -> Decoder:
    """Read a file's header, and refuse a picture that is too large to decode."""
    start = file.read(SIGNATURE_SIZE)
    name = picture_format(start)
    if name is None:
        raise ImageError("not an image in a supported format" if start else "the file is empty")
    file.seek(0)
    decoder = _decoder(name)(file)
    require_within_limit(*decoder.size)
    return decoder


@cache
def _decoder(name: str) -> Callable[[BinaryIO], Decoder]:
    module, decoder = _FORMATS[name][1].split(".")
    return getattr(import_module(f".{module}", __name__), decoder)
