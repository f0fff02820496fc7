"""Pixels to vectors: one module per method, one line per method in `table.py`."""

import numpy as np

from ..core.arrays import Floats
from ..core.decoding import MAX_SIDE, ImageLike, decode
from ..core.errors import UsageError
from ..core.pixels import Pixels
from .base import Descriptor, FittedDescriptor
from .specs import descriptor_names, parse_descriptor

__all__ = [
    "Descriptor",
    "FittedDescriptor",
    "Pixels",
    "describe",
    "descriptor_names",
    "parse_descriptor",
]


def describe(image: ImageLike, descriptor: str, *, max_side: int = MAX_SIDE) -> Floats:
    """Return the float32 vector of one image, without any index.

    Args:
        image: A path, a URL, bytes, a Pillow image or an array.
        descriptor: A name with any options, such as `"hsv"` or `"wavelet:levels=4"`.
        max_side: A larger picture is first reduced to this. 0 is no limit.

    Example:
        `histogram = describe("query.jpg", "lbp")`
    """
    method = parse_descriptor(descriptor)
    if isinstance(method, FittedDescriptor):
        raise UsageError(
            f"{descriptor} is fitted on a collection. Index some images with it, then call "
            f"Searcher(store).describe(image, {descriptor!r})."
        )
    return np.asarray(method.describe(decode(image, max_side)), np.float32)
