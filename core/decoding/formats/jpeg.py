"""JPEG, which most images are, through libjpeg-turbo straight into an array.

Pillow gives the same pixels. But it parses and copies while it holds the GIL, and it hides the
library's warnings, so that it passes a half-written file as a picture whose lower part is blank.
"""

import io
import re
import struct
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL import Image

from ...arrays import Bytes
from ...errors import ImageError
from .base import PILLOW_PIXEL_BYTES, TRUNCATED, Decoder
from .jpeg_segments import (
    APP1,
    APP2,
    END,
    FRAME_MARKERS,
    PROGRESSIVE_MARKERS,
    START_OF_SCAN,
    repaired,
    segments,
)
from .pillow import PillowImage, open_with

_EXIF, _XMP, _PROFILE = b"Exif\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_COLOUR_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
# The chroma subsamplings that TurboJPEG, the interface behind simplejpeg, supports. There is one
# byte for each component, which holds its horizontal and its vertical sampling factor.
_TURBOJPEG_SAMPLINGS = {
    *(bytes([luma, 0x11, 0x11]) for luma in (0x11, 0x21, 0x12, 0x22, 0x41, 0x14)),
    *map(bytes.fromhex, ("221212", "222121", "121212", "212121", "11111111", "22111122")),
}
# libjpeg's warnings have no codes here, so they are recognised by their text.
_LOST_PIXELS = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)
_BYTES_AFTER_PIXELS = "before marker 0xd9"


class Jpeg(Decoder):
    format = "JPEG"
    max_scale = 8

    def __init__(self, file: BinaryIO) -> None:
        self._data = data = file.read()
        self._exif = self._xmp = frame = b""
        self._profile_parts: list[bytes] = []
        for marker, start, end in segments(data):
            if marker == START_OF_SCAN:
                break
            if marker in FRAME_MARKERS and not frame:
                self._frame_marker, frame = marker, data[start:end]
            elif marker == APP1 and not self._exif and data.startswith(_EXIF, start):
                self._exif = data[start + len(_EXIF) + 1 : end]
            elif marker == APP1 and data.startswith(_XMP, start):
                self._xmp = data[start:end]
            elif marker == APP2 and data.startswith(_PROFILE, start):
                self._profile_parts.append(data[start + len(_PROFILE) : end])
        self._sampling = frame[7::3]
        if len(self._sampling) not in _COLOUR_SPACES:
            raise ImageError("the JPEG header is damaged, cut short or unsupported")
        height, width = struct.unpack_from(">HH", frame, 1)
        self.size = width, height

    def load(self, scale: int) -> Image.Image | Bytes:
        if len(self._sampling) > 1 and self._sampling not in _TURBOJPEG_SAMPLINGS:
            return self._load_rare_sampling(scale)
        try:
            levels = self._decode(self._data, scale)
        except ValueError:
            levels = self._decode_malformed(scale)
        rows, columns, components = levels.shape
        if components == 4:
            # CMYK values are stored inverted, following Adobe's convention.
            return Image.frombytes("CMYK", (columns, rows), levels.data, "raw", "CMYK;I")
        return levels if components == 3 else levels[..., 0]

    def memory(self, scale: int) -> int:
        pixels, components = self.size[0] * self.size[1], len(self._sampling)
        # A progressive file keeps all its DCT coefficients, of two bytes each, at any scale.
        buffered = 2 * components * pixels if self._frame_marker in PROGRESSIVE_MARKERS else 0
        return buffered + (components + PILLOW_PIXEL_BYTES) * pixels // scale**2

    def exif(self) -> bytes:
        return self._exif

    def xmp(self) -> bytes:
        return self._xmp

    def profile(self) -> bytes:
        if not self._profile_parts:
            return b""
        # Each part starts with its number, and the number of parts.
        return b"".join([part[2:] for part in sorted(self._profile_parts)])

    def _decode(self, data: bytes, scale: int, buffer: Bytes | None = None) -> Bytes:
        """Decode, raising ValueError at the first warning unless a `buffer` is given to fill."""
        width, height = self.size
        return simplejpeg.decode_jpeg(
            data,
            _COLOUR_SPACES[len(self._sampling)],
            min_width=-(-width // scale),
            min_height=-(-height // scale),
            buffer=buffer,
            strict=buffer is None,
        )

    def _decode_malformed(self, scale: int) -> Bytes:
        """Decode a file that libjpeg objects to, provided that its pixels are all there."""
        data, had_end = repaired(self._data, self._frame_marker, len(self._sampling))
        try:
            return self._decode(data + END, scale)
        except ValueError as error:
            # libjpeg reports only its first warning, which may hide a later one about truncation. A
            # warning about bytes before the end marker cannot, because it comes last.
            may_be_truncated = not had_end and _BYTES_AFTER_PIXELS not in str(error)
            if may_be_truncated or _LOST_PIXELS.search(str(error)):
                raise ImageError(TRUNCATED) from error
        # When told to ignore warnings, TurboJPEG does not report errors either. So the buffer is
        # filled with a pattern first, and decoding has failed if the last row still holds it.
        width, height = (-(-side // scale) for side in self.size)
        sentinel = np.resize(np.array([0, 255, 255, 0, 97], np.uint8), width * len(self._sampling))
        levels = self._decode(data + END, scale, np.tile(sentinel, height))
        if np.array_equal(levels[-1].ravel(), sentinel):
            raise ImageError(TRUNCATED)
        return levels

    def _load_rare_sampling(self, scale: int) -> Image.Image:
        """Decode through Pillow, whose interface to libjpeg-turbo takes any sampling factors."""
        data, had_end = repaired(self._data, self._frame_marker, len(self._sampling))
        # Adding an end marker would make Pillow accept a truncated file. A few zeros are enough for
        # libjpeg, which reads slightly past the last pixel.
        file = io.BytesIO(data + (END if had_end else bytes(8)))
        picture = open_with("PIL.JpegImagePlugin.JpegImageFile", file, self.format)
        if picture.size != self.size:  # The limit on pixels was applied to the first header.
            raise ImageError("the file has two JPEG headers, which disagree")
        picture.draft(None, (self.size[0] // scale, self.size[1] // scale))
        return PillowImage(picture).load(1)
