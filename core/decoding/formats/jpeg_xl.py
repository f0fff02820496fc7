"""JPEG XL through libjxl, as imagecodecs wraps it."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import BinaryIO

import imagecodecs
from PIL import Image

from ..profiles import coded_profile
from ..samples import from_samples
from .base import Decoder
from .jpeg_xl_header import read_header

_HEADER_BYTES = 4096
_MAX_EXIF_BYTES = 1 << 20


class JpegXl(Decoder):
    format = "JPEGXL"

    def __init__(self, file: BinaryIO) -> None:
        self._data = data = file.read()
        self._boxes = [(b"jxlc", memoryview(data))] if data[0] == 0xFF else list(_boxes(data))
        # The picture is in one box, or in several that each start with a number.
        parts = (
            content[4 if kind == b"jxlp" else 0 : _HEADER_BYTES]
            for kind, content in self._boxes
            if kind in (b"jxlc", b"jxlp")
        )
        self._header = read_header(b"".join(parts)[:_HEADER_BYTES])
        self.size, self.animated = self._header.size, self._header.animated

    def load(self, scale: int) -> Image.Image:
        return self._frame(0)

    def later_frames(self) -> Iterator[Image.Image]:
        with suppress(IndexError):  # How imagecodecs says that there are no more.
            yield from map(self._frame, count(1))

    def memory(self, scale: int) -> int:
        # libjxl works in floats.
        return 4 * super().memory(scale)

    def exif(self) -> bytes:
        for kind, content in self._boxes:
            if kind == b"brob" and content[:4] == b"Exif":
                with suppress(imagecodecs.BrotliError):
                    block = imagecodecs.brotli_decode(bytes(content[4:]), out=_MAX_EXIF_BYTES)
                    kind, content = b"Exif", memoryview(block)
            if kind == b"Exif":
                return bytes(content[4 + int.from_bytes(content[:4]) :])
        return b""

    def profile(self) -> bytes:
        return coded_profile(self._header.primaries, self._header.transfer)

    def orientation(self) -> int:
        return self._header.orientation

    def _frame(self, number: int) -> Image.Image:
        samples = imagecodecs.jpegxl_decode(self._data, number, keeporientation=True)
        return from_samples(samples)


def _boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the kind and the content of each box in the container."""
    start = 0
    while start + 16 <= len(data):
        length, kind, long_length = struct.unpack_from(">I4sQ", data, start)
        header = 16 if length == 1 else 8
        length = long_length if length == 1 else length or len(data) - start
        yield kind, memoryview(data)[start + header : start + length]
        start += max(length, header)
