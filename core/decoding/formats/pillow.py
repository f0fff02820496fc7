"""The formats that Pillow decodes, and the Pillow images that callers give."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from itertools import count
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from ...arrays import Array
from ...errors import ImageError
from ..metadata import exif_from_text
from ..samples import DEEP_MODES
from .base import MAX_PIXELS, Decoder, require_within_limit


class _PillowSettings:
    """Overrides two of Pillow's global settings while any thread decodes, and then restores them.

    `MAX_IMAGE_PIXELS` is by default below a phone's largest photo. `LOAD_TRUNCATED_IMAGES` is
    switched on by much machine-learning code, and would let half-written files into the index.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = self._saved


_settings = _PillowSettings()


class PillowImage(Decoder):
    """An image that Pillow has opened. If it is an animation, only its current frame counts."""

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture
        self.size = picture.size

    def load(self, scale: int) -> Image.Image:
        with _settings:
            self.picture.load()
        return self.picture

    def deep_samples(self) -> Array | None:
        return np.asarray(self.load(1)) if self.picture.mode in DEEP_MODES else None

    def exif(self) -> bytes:
        text = self.picture.info.get("Raw profile type exif", "")
        return self._block("exif") or exif_from_text(text)

    def xmp(self) -> bytes:
        return self._block("xmp")

    def profile(self) -> bytes:
        return self._block("icc_profile")

    def orientation(self) -> int:
        # Pillow turns a TIFF picture itself.
        return 1 if self.picture.format == "TIFF" else super().orientation()

    def _block(self, name: str) -> bytes:
        block = self.picture.info.get(name)
        return block if isinstance(block, bytes) else b""


class PillowFile(PillowImage):
    """A file that one of Pillow's plugins reads."""

    plugin: str
    """The module and name of the plugin's class."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(open_with(self.plugin, file, self.format))

    def later_frames(self) -> Iterator[Image.Image]:
        return frames_after_first(self.picture)

    def close(self) -> None:
        del self.picture

    def frame_count(self) -> int:
        # Damage after the first frame does not stop the file from being described.
        with _settings, suppress(Exception):
            return getattr(self.picture, "n_frames", 1)
        return 1


class WebP(PillowFile):
    format, plugin, animated = "WebP", "PIL.WebPImagePlugin.WebPImageFile", True

    def memory(self, scale: int) -> int:
        # libwebp keeps two canvases, and Pillow copies one of them twice.
        return 4 * super().memory(scale)


class Gif(PillowFile):
    format, plugin, animated = "GIF", "PIL.GifImagePlugin.GifImageFile", True


class Bmp(PillowFile):
    format, plugin = "BMP", "PIL.BmpImagePlugin.BmpImageFile"


class Jpeg2000(PillowFile):
    format, plugin = "JPEG2000", "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile"

    def memory(self, scale: int) -> int:
        # OpenJPEG holds every sample as a 32-bit integer.
        return 4 * super().memory(scale)


def open_with(plugin: str, file: BinaryIO, name: str) -> Image.Image:
    """Read the header of a file of the format `name` with one of Pillow's plugins."""
    module, _, reader = plugin.rpartition(".")
    try:
        with _settings:
            picture = getattr(import_module(module), reader)(file)
    except SyntaxError as error:  # The type by which a plugin says that it cannot read a file.
        raise ImageError(f"the {name} header is damaged, cut short or unsupported") from error
    # Feed the decoder 16 MB at a time rather than 64 kB, so that most files take one call and the
    # GIL is released once. Only speed depends on this attribute.
    picture.decodermaxblock = 1 << 24
    return picture


def frames_after_first(picture: Image.Image) -> Iterator[Image.Image]:
    """Move an animation through its frames, loading each."""
    for number in count(1):
        with _settings:
            try:
                picture.seek(number)
            except EOFError:
                return
            require_within_limit(*picture.size)  # A GIF's frame may enlarge its canvas.
            picture.load()
        yield picture
