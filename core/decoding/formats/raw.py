"""Camera raw files, by the preview that the camera embeds, which LibRaw finds.

The preview is the picture as the photographer saw it, and takes a fraction of the time that
developing the sensor's data would.
"""

import io
from typing import BinaryIO

import rawpy
from PIL import Image

from ...arrays import Bytes
from ...errors import ImageError
from ..metadata import exif_orientation
from ..samples import from_samples
from .base import Decoder
from .jpeg import Jpeg
from .pillow import PillowImage


class CameraRaw(Decoder):
    format = "RAW"

    def __init__(self, file: BinaryIO) -> None:
        self._data = file.read()
        self._preview = _preview(self._data)
        self.size, self.max_scale = self._preview.size, self._preview.max_scale

    def load(self, scale: int) -> Image.Image | Bytes:
        return self._preview.load(scale)

    def memory(self, scale: int) -> int:
        return self._preview.memory(scale)

    def exif(self) -> bytes:
        # Most makers' files have the layout of a TIFF, which is also that of an EXIF block.
        return self._data if self._data.startswith((b"II", b"MM")) else b""

    def profile(self) -> bytes:
        return self._preview.profile()

    def orientation(self) -> int:
        # To a preview without EXIF, LibRaw adds a block with the camera's orientation.
        return exif_orientation(self.exif()) or self._preview.orientation()

    def taken(self) -> str | None:
        return super().taken() or self._preview.taken()


def _preview(data: bytes) -> Decoder:
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            preview = raw.extract_thumb()
    except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError) as error:
        raise ImageError("the camera raw file has no preview in a supported format") from error
    except rawpy.LibRawError as error:
        raise ImageError("the camera raw file is damaged, cut short or unsupported") from error
    if isinstance(preview.data, bytes):
        return Jpeg(io.BytesIO(preview.data))
    return PillowImage(from_samples(preview.data))
