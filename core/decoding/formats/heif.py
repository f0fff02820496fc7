"""HEIC through libheif, and AVIF through libavif. The two formats share a container."""

import re
from typing import BinaryIO

from ..metadata import stated_orientation
from ..profiles import coded_profile
from .pillow import PillowFile

# The box that names the colour primaries and the transfer function by their numbers in H.273.
_COLOUR_BOX = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)
_HEADER_BYTES = 1 << 16


class _Heif(PillowFile):
    def __init__(self, file: BinaryIO) -> None:
        self._colours = _COLOUR_BOX.search(file.read(_HEADER_BYTES))
        file.seek(0)
        super().__init__(file)

    def memory(self, scale: int) -> int:
        # Three copies exist at once: the library's YUV planes, its RGB conversion, and Pillow's.
        return 3 * super().memory(scale)

    def profile(self) -> bytes:
        if (embedded := super().profile()) or not self._colours:
            return embedded
        return coded_profile(ord(self._colours[1]), ord(self._colours[2]))

    def orientation(self) -> int:
        # In HEIF only the container's rotation counts, so XMP is ignored. Each plugin either
        # applies that rotation itself or reports it as the EXIF orientation.
        return stated_orientation(self.exif(), xmp=b"")


class Heic(_Heif):
    format, plugin = "HEIC", "pillow_heif.HeifImageFile"


class Avif(_Heif):
    format, plugin, animated = "AVIF", "PIL.AvifImagePlugin.AvifImageFile", True
