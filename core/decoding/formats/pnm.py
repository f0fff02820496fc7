"""PBM, PGM, PPM and PFM through Pillow. 16-bit colour, which it cuts to 8 bits, is read as is."""

import re
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...arrays import Array
from ..samples import from_samples
from .pillow import PillowFile

# The magic number, the width, the height and the greatest value, among spaces and comments.
_DEEP_COLOUR = re.compile(rb"P([36])(?:(?:\s|#.*+)++\d++){2}(?:\s|#.*+)++65535\s")
_HEADER_BYTES = 4096


class Pnm(PillowFile):
    format, plugin = "PNM", "PIL.PpmImagePlugin.PpmImageFile"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._deep_header = _DEEP_COLOUR.match(file.read(_HEADER_BYTES))
        file.seek(0)
        super().__init__(file)

    def load(self, scale: int) -> Image.Image:
        if self._deep_header:
            return from_samples(self._colour_samples(self._deep_header))
        return super().load(scale)

    def deep_samples(self) -> Array | None:
        if self._deep_header:
            return self._colour_samples(self._deep_header)
        return super().deep_samples()

    def memory(self, scale: int) -> int:
        return (4 if self._deep_header else 1) * super().memory(scale)

    def _colour_samples(self, header: re.Match[bytes]) -> Array:
        width, height = self.size
        count, is_text = 3 * width * height, header[1] == b"3"
        self._file.seek(header.end())
        body = self._file.read()
        values = np.array(body.split()[:count]) if is_text else np.frombuffer(body, ">u2", count)
        return values.astype(np.uint16).reshape(height, width, 3)
