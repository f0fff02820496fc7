"""PNG through Pillow. 16-bit colour, which Pillow cuts to its high bytes, goes to OpenCV.

The library gets only the chunks that make up the pixels, so that damage to any other is harmless.
Their checksums are tested here, since Pillow would take the zeros of a half-written file as pixels.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from ...arrays import Array
from ...errors import ImageError
from ..metadata import exif_from_text
from ..samples import from_samples
from .base import TRUNCATED, Decoder
from .pillow import PillowImage, frames_after_first, open_with

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_STILL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT"}
_ANIMATION_CHUNKS = {b"acTL", b"fcTL", b"fdAT"}
_KEYWORD_CHUNKS = {b"tEXt", b"zTXt", b"iTXt", b"iCCP"}
_GREY = 0
_MAX_METADATA_BYTES = 1 << 24


class _Chunk(NamedTuple):
    kind: bytes
    whole: memoryview
    """The length, kind, content and checksum."""

    @property
    def content(self) -> memoryview:
        return self.whole[8:-4]

    @property
    def is_intact(self) -> bool:
        return zlib.crc32(self.whole[4:-4]) == int.from_bytes(self.whole[-4:])


class Png(Decoder):
    format = "PNG"

    def __init__(self, file: BinaryIO) -> None:
        header = file.read(26)
        if len(header) < 26 or header[12:16] != b"IHDR":
            raise ImageError("the PNG header is damaged, cut short or unsupported")
        width, height, depth, colour_type = struct.unpack_from(">IIBB", header, 16)
        self.size = width, height
        self._deep = depth == 16
        self._deep_colour = self._deep and colour_type != _GREY
        self._file = file

    @property
    def animated(self) -> bool:  # type: ignore[override]
        return self.has_chunk(b"acTL") and not self._deep_colour

    def load(self, scale: int) -> Image.Image:
        if self._deep_colour:
            return from_samples(self._colour_samples())
        return self._in_pillow.load(scale)

    def later_frames(self) -> Iterator[Image.Image]:
        return frames_after_first(self._in_pillow.picture)

    def close(self) -> None:
        vars(self).pop("_in_pillow", None)

    def deep_samples(self) -> Array | None:
        if not self._deep:
            return None
        return self._colour_samples() if self._deep_colour else self._in_pillow.deep_samples()

    def memory(self, scale: int) -> int:
        return (4 if self._deep else 1) * super().memory(scale)

    def frame_count(self) -> int:
        control = self._first(b"acTL")
        return max(int.from_bytes(control.content[:4]), 1) if control else 1

    def exif(self) -> bytes:
        if chunk := self._first(b"eXIf"):
            return bytes(chunk.content)
        # Before PNG had a chunk for it, programs kept EXIF among the texts.
        as_hex = self._text(b"Raw profile type exif") or self._text(b"Raw profile type APP1")
        return self._text(b"exif") or exif_from_text(as_hex.decode("latin-1"))

    def xmp(self) -> bytes:
        return self._text(b"XML:com.adobe.xmp")

    def profile(self) -> bytes:
        chunk = self._first(b"iCCP")
        return _keyword_value(chunk) if chunk else b""

    def has_chunk(self, kind: bytes) -> bool:
        """Whether the file has a chunk of this kind."""
        return kind in self._first_of_kind

    @cached_property
    def _chunks(self) -> list[_Chunk]:
        """The chunks up to the end marker, or up to the first that the file does not hold whole."""
        self._file.seek(0)
        data, start, chunks = memoryview(self._file.read()), len(_SIGNATURE), []
        while start + 12 <= len(data):
            length, kind = struct.unpack_from(">I4s", data, start)
            end = start + 12 + length
            if end > len(data) or not any(kind):
                break
            chunks.append(_Chunk(kind, data[start:end]))
            start = len(data) if kind == b"IEND" else end
        return chunks

    @cached_property
    def _first_of_kind(self) -> dict[bytes, _Chunk]:
        return {chunk.kind: chunk for chunk in reversed(self._chunks)}

    def _first(self, kind: bytes) -> _Chunk | None:
        return self._first_of_kind.get(kind)

    def _text(self, keyword: bytes) -> bytes:
        start = keyword + b"\0"
        for chunk in self._chunks:
            if chunk.kind in _KEYWORD_CHUNKS and chunk.content[: len(start)] == start:
                return _keyword_value(chunk)
        return b""

    def _pixel_chunks(self) -> bytes:
        """Make a PNG file of only the chunks that the pixels depend on."""
        kinds = _STILL_CHUNKS | _ANIMATION_CHUNKS if self.animated else _STILL_CHUNKS
        chunks = [chunk for chunk in self._chunks if chunk.kind in kinds]
        # A still picture needs no end marker, since the library notices if rows are missing.
        lacks_frames = self.has_chunk(b"acTL") and not self.has_chunk(b"IEND")
        if lacks_frames or not self.has_chunk(b"IDAT") or not all(c.is_intact for c in chunks):
            raise ImageError(TRUNCATED)
        return b"".join([_SIGNATURE, *(chunk.whole for chunk in chunks), _END])

    @cached_property
    def _in_pillow(self) -> PillowImage:
        file = io.BytesIO(self._pixel_chunks())
        picture = open_with("PIL.PngImagePlugin.PngImageFile", file, self.format)
        if picture.size != self.size:  # The limit on pixels was applied to the first header.
            raise ImageError("the file has two PNG headers, which disagree")
        return PillowImage(picture)

    def _colour_samples(self) -> Array:
        """Decode 16-bit RGB or RGBA. OpenCV's libpng is kept more current than imagecodecs'."""
        import cv2

        samples = cv2.imdecode(np.frombuffer(self._pixel_chunks(), np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise ImageError(TRUNCATED)
        return samples[..., [2, 1, 0, 3][: samples.shape[2]]]


def _keyword_value(chunk: _Chunk) -> bytes:
    """Return what a text or profile chunk holds after its keyword: nothing if it is damaged."""
    value = bytes(chunk.content).partition(b"\0")[2]
    if chunk.kind == b"tEXt":
        return value
    if chunk.kind == b"iTXt":
        # A flag and a method of compression, then a language and a translated keyword.
        compressed, value = value.startswith(b"\1"), value[2:].split(b"\0", 2)[-1]
    else:
        compressed, value = True, value[1:]
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(value, _MAX_METADATA_BYTES) if compressed else value
    return b""
