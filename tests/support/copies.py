"""Synthetic photographs, and folders of them to look for duplicates in."""

import cv2
import numpy as np
from PIL import Image

from lookalike.pipeline import index_images
from lookalike.search import Searcher


def photograph(seed, size=(240, 180)):
    """Coloured blobs of several sizes."""
    noise = np.random.default_rng(seed).normal(size=(3, *size[::-1], 4)).astype("f4")
    field = sum(s * cv2.GaussianBlur(n, (0, 0), s) for n, s in zip(noise, (2, 6, 14), strict=True))
    field = field[..., :1] + 0.5 * field[..., 1:]
    return Image.fromarray((120 + 36 * field / field.std()).clip(0, 255).astype(np.uint8))


def indexed(folder, pictures, descriptors="thumbnail,keypoints", **options):
    """Write pictures, or bytes, to `folder`/photos, index them, and return a searcher."""
    for name, picture in pictures.items():
        path = folder / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture) if isinstance(picture, bytes) else picture.save(path, quality=80)
    index_images(folder / "photos", folder / "store", descriptors=descriptors, workers=1, **options)
    return Searcher(folder / "store")


def names(groups):
    """Each group as its keeper's name, and then the others' in order."""
    listed = [[hit.uri.partition("photos/")[2] for hit in group] for group in groups]
    return sorted([first, *sorted(others)] for first, *others in listed)
