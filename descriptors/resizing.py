"""Bringing pictures of any shape to one size."""

import cv2
import numpy as np

from ..core.arrays import Bytes


def resized(image: Bytes, rows: int, columns: int) -> Bytes:
    """Resize to (rows, columns): by area averaging where an axis shrinks, else bilinearly."""
    within = min(image.shape[1], columns), min(image.shape[0], rows)
    reduced = cv2.resize(image, within, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(reduced, (columns, rows)), np.uint8)
