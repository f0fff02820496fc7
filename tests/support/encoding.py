"""Pictures as the bytes of files."""

import io

import numpy as np
from PIL import Image


def encoded(picture, name="PNG", **options):
    file = io.BytesIO()
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(file, name, **options)
    return file.getvalue()
