"""All that a file shows: every frame or page, at full size, with its transparency."""

import io
from collections import deque
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from ....core.arrays import Array, Bytes
from ....core.decoding.appearance import with_plain_mode
from ....core.decoding.failures import as_image_error
from ....core.decoding.formats import open_picture
from ....core.decoding.formats.base import Decoder
from ....core.decoding.formats.pillow import frames_after_first, open_with
from ....core.decoding.memory import decode_within_budget
from ....core.decoding.orientation import apply_orientation, is_upright
from ....core.decoding.profiles import to_srgb
from ....core.errors import ImageError
from .compression import stated_step

_GREY_WITHIN = 3
"""The channels of a grey picture that was stored in colour differ by at most this many levels."""


class Picture:
    """A decoded file. Frames are upright sRGB, of shape (rows, columns, channels).

    The channels are grey; or red, green and blue; or those three times alpha, and then alpha.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        with as_image_error:
            decoder = open_picture(io.BytesIO(data))
            self.format, self.frame_count = decoder.format, decoder.frame_count()
        # The header of a JPEG XL animation does not count its frames.
        self._has_more = self.frame_count > 1 or (self.format == "JPEGXL" and decoder.animated)
        self.first = decode_within_budget(decoder, 1, lambda: next(self._frames(decoder)))

    def later_frames(self) -> Iterator[Bytes]:
        """Decode the frames after the first, one at a time."""
        if self._has_more:
            frames = self._frames(open_picture(io.BytesIO(self.data)))
            next(frames)
            yield from frames

    def deep_samples(self) -> Array | None:
        """Decode the first frame's samples as they are stored, if they have more than 8 bits."""
        if self.format not in ("PNG", "TIFF", "PNM", "JPEG2000"):
            return None
        with as_image_error:
            return open_picture(io.BytesIO(self.data)).deep_samples()

    def is_whole(self) -> bool:
        """Whether every frame can be decoded."""
        try:
            deque(self.later_frames(), maxlen=0)
        except ImageError:
            return False
        return True

    @cached_property
    def step(self) -> float:
        """How coarsely the file says that it is quantised. See `compression.py`."""
        return stated_step(self.data, self.format)

    def _frames(self, decoder: Decoder) -> Iterator[Bytes]:
        with as_image_error:
            yield _levels(decoder.load(1), decoder)
            count = 1
            for frame in self._after_first(decoder):
                yield _levels(frame, decoder)
                count += 1
        if count < self.frame_count:
            raise ImageError("some of its frames cannot be decoded")

    def _after_first(self, decoder: Decoder) -> Iterator[Image.Image]:
        if self.format == "TIFF":
            file = io.BytesIO(self.data)
            return frames_after_first(open_with("PIL.TiffImagePlugin.TiffImageFile", file, "TIFF"))
        return decoder.later_frames()


def is_grey(frame: Bytes) -> bool:
    """Whether a frame has no colour anywhere."""
    if frame.shape[2] == 1:
        return True
    # A few pixels suffice to show that nearly any frame has some.
    for pixels in (frame[::16, ::16], frame):
        red, green, blue = cv2.split(pixels)[:3]
        if max(cv2.norm(green, other, cv2.NORM_INF) for other in (red, blue)) > _GREY_WITHIN:
            return False
    return True


def luma(frame: Array) -> Array:
    """Brightness. What is transparent counts as mid-grey, against which any shape shows."""
    if frame.shape[2] == 1:
        return frame[..., 0]
    grey = np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))
    return np.asarray(cv2.add(grey, ~frame[..., 3] // 2)) if frame.shape[2] == 4 else grey


def _levels(frame: Image.Image | Bytes, decoder: Decoder) -> Bytes:
    profile, orientation = decoder.profile(), decoder.orientation()
    if isinstance(frame, np.ndarray):
        if is_upright(orientation) and not to_srgb(profile, "L" if frame.ndim == 2 else "RGB"):
            return np.atleast_3d(frame)
        frame = Image.fromarray(frame)
    if frame.mode == "CMYK" and (convert := to_srgb(profile, "CMYK")):
        frame = convert(frame)
    frame = apply_orientation(with_plain_mode(frame), orientation)
    alpha = frame.getchannel("A") if frame.mode.endswith("A") else None
    colours = frame.convert(frame.mode.removesuffix("A")) if alpha else frame
    if convert := to_srgb(profile, colours.mode):
        colours = convert(colours)
    if alpha and alpha.getextrema() != (255, 255):
        colours = Image.merge("RGBA", [*colours.convert("RGB").split(), alpha]).convert("RGBa")
    return np.atleast_3d(np.asarray(colours))
