"""Pictures as the bytes of files."""

import io

import numpy as np
import tifffile
from PIL import Image


def encoded(picture, name="PNG", **options):
    file = io.BytesIO()
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(file, name, **options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(
        file, samples, **{"photometric": "rgb" if samples.ndim == 3 else None} | options
    )
    return file.getvalue()
