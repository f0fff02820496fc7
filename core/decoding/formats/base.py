"""What every format's decoder provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from PIL import Image

from ...arrays import Array, Bytes
from ...errors import ImageError
from ..metadata import exif_taken, stated_orientation

MAX_PIXELS = 250_000_000
PILLOW_PIXEL_BYTES = 4
"""The bytes that one colour pixel takes in a Pillow image."""
TRUNCATED = "the file is truncated, or a part of it is lost"


class Decoder(ABC):
    """A file whose header has been read. Its pixels can be loaded once."""

    format: str
    size: tuple[int, int]
    """The width and height of the picture as `load` gives it at full scale."""
    max_scale = 1
    """The largest factor by which the library can shrink the picture while it decodes."""
    animated = False
    """Whether `later_frames` may yield any frames."""

    @abstractmethod
    def load(self, scale: int) -> Image.Image | Bytes:
        """Decode the first frame at 1/`scale` of its size, rounded up.

        The result is a Pillow image of any mode, or an array of 8-bit grey or RGB levels.
        """

    def later_frames(self) -> Iterator[Image.Image]:
        """Decode the rest of an animation. Each frame may overwrite the one before."""
        return iter(())

    def close(self) -> None:  # noqa: B027 (most decoders keep no pixels)
        """Free the pixels that the decoder keeps after `load`."""

    def deep_samples(self) -> Array | None:
        """Decode the samples that `load` would scale to 8 bits, if they are deeper than that."""
        return None

    def memory(self, scale: int) -> int:
        """Estimate the bytes that `load` needs."""
        return PILLOW_PIXEL_BYTES * self.size[0] * self.size[1]

    def frame_count(self) -> int:
        """Count the frames of an animation, or the pages of a document."""
        return 1

    def exif(self) -> bytes:
        """Return the EXIF block, which may be empty."""
        return b""

    def xmp(self) -> bytes:
        """Return the XMP packet, which may be empty."""
        return b""

    def profile(self) -> bytes:
        """Return the ICC colour profile, which may be empty."""
        return b""

    def orientation(self) -> int:
        """Return the EXIF orientation that remains to be applied to what `load` gives."""
        return stated_orientation(self.exif(), self.xmp())

    def taken(self) -> str | None:
        """Return the time at which the picture was taken, in UTC."""
        return exif_taken(self.exif())


def require_within_limit(width: int, height: int) -> None:
    """Refuse a picture of more than `MAX_PIXELS`, or of none."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width} × {height} pixels is over the limit of {MAX_PIXELS:,}")
    if not width or not height:
        raise ImageError("the picture has no pixels")
