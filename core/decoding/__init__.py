"""From whatever a user calls an image to upright 8-bit pixels.

Every failure is an `ImageError` or a `ReadError`, whose message is the cause without the path.
"""

from .format_1 import may_have_changed_since_format_1
from .formats import SIGNATURE_SIZE, picture_format
from .formats.base import MAX_PIXELS
from .memory import within_budget
from .pictures import (
    MAX_SIDE,
    ImageLike,
    PictureInfo,
    decode,
    decode_tiles,
    picture_info,
    picture_size,
    thumbnail,
)

__all__ = [
    "MAX_PIXELS",
    "MAX_SIDE",
    "SIGNATURE_SIZE",
    "ImageLike",
    "PictureInfo",
    "decode",
    "decode_tiles",
    "may_have_changed_since_format_1",
    "picture_format",
    "picture_info",
    "picture_size",
    "thumbnail",
    "within_budget",
]
