"""From whatever a user calls an image to pixels."""

import io
import os

import numpy as np
from PIL import Image

from .errors import ImageError
from .files import read_bytes
from .pixels import Pixels

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_SIDE = 512


def decode(image: ImageLike, max_side: int = MAX_SIDE) -> Pixels:
    """Decode an image and reduce it so that neither side exceeds `max_side` (0 for no limit)."""
    if isinstance(image, str | os.PathLike):
        image = read_bytes(os.fspath(image))
    try:
        if isinstance(image, bytes):
            image = Image.open(io.BytesIO(image))
        elif isinstance(image, np.ndarray):
            image = Image.fromarray(image)
        if image.mode not in ("L", "RGB"):
            image = image.convert("RGB")
        if max_side and max(image.size) > max_side:
            image = image.copy()
            image.thumbnail((max_side, max_side))
        return Pixels(np.asarray(image))
    except OSError as error:
        raise ImageError(str(error)) from error
