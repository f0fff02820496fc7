"""TIFF files that Pillow cannot read, or misreads: doubles, float colour, deep colour in planes."""

from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import PLANARCONFIG, TiffFile, TiffPage

from ..errors import ImageError
from .formats import require_within_limit
from .metadata import ORIENTATION_TAG
from .samples import decode_deep, from_samples


def read_deep_tiff(file: BinaryIO) -> Image.Image:
    """Decode the first page to 8 bits."""
    file.seek(0)
    with TiffFile(file, name="") as tiff:
        page: TiffPage = tiff.pages.first
        require_within_limit(page.imagewidth, page.imagelength)
        if (bands := page.samplesperpixel) not in (1, 3, 4):
            raise ImageError(f"it has {bands} bands, where a picture has 1, 3 or 4")
        if bands == 1 or page.planarconfig != PLANARCONFIG.SEPARATE:
            file.seek(0)
            return decode_deep(file.read())  # OpenCV knows more compressions, but not planes.
        picture = from_samples(np.moveaxis(page.asarray(), 0, -1))
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = int(page.tags.valueof(ORIENTATION_TAG, 1))
        picture.info["exif"] = exif.tobytes()
        return picture
