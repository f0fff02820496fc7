"""JPEG, which most images are, through libjpeg-turbo straight into an array.

The pixels are Pillow's. But Pillow parses and copies while it holds the GIL, and it hides the
library's warnings, so that it passes a half-written file as a picture whose lower part is blank.
"""

import re

import numpy as np
import simplejpeg

from ..arrays import Bytes
from ..errors import ImageError
from .formats import open_picture, require_within_limit

_LOST_PIXELS = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)
_COLOUR_SPACES = {"Gray": "GRAY", "CMYK": "CMYK", "YCCK": "CMYK"}
_START_OF_SCAN = 0xDA


class Jpeg:
    """A file whose header has been read."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            height, width, space, _ = simplejpeg.decode_jpeg_header(data, strict=False)
        except (ValueError, KeyError):  # It has names for the usual chroma subsamplings only.
            (width, height), space = open_picture(data).size, ""
        self.size = int(width), int(height)
        require_within_limit(*self.size)
        self._space = _COLOUR_SPACES.get(space, "RGB")

    def exif(self) -> bytes:
        """Return the EXIF block, which may be empty."""
        data, start = self._data, 2
        while start + 4 < len(data) and data[start] == 0xFF and data[start + 1] != _START_OF_SCAN:
            end = start + 2 + (data[start + 2] << 8 | data[start + 3])
            if data.startswith(b"Exif\0", start + 4):
                return data[start + 10 : end]
            start = start + 1 if data[start + 1] == 0xFF else end
        return b""

    def load(self, scale: int) -> Bytes:
        """Decode to grey or RGB at 1/`scale` of the size, rounded up: 1, 2, 4 or 8."""
        width, height = self.size
        try:
            levels = simplejpeg.decode_jpeg(
                self._data,
                self._space,
                min_width=-(-width // scale),
                min_height=-(-height // scale),
            )
        except (ValueError, KeyError) as error:
            if _LOST_PIXELS.search(str(error)):
                raise ImageError("the file is truncated, or a part of it is lost") from error
        else:
            if self._space != "CMYK":
                return levels if self._space == "RGB" else levels[..., 0]
        # Printing inks, and harmless oddities such as stray bytes, at which the above stops.
        picture = open_picture(self._data)
        picture.draft(None, (width // scale, height // scale))
        return np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
