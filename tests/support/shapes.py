"""Synthetic objects and scenes, and the moves that invariant descriptors should ignore."""

import cv2
import numpy as np


def blobby_object(seed, side=200):
    """A long, lopsided, shaded object on black, with room to be moved."""
    random = np.random.default_rng(seed)
    canvas = np.zeros((side, side), np.uint8)
    for step in range(7):
        centre = side * (0.5 + np.array([0.045 * (step - 3), random.uniform(-0.06, 0.06)]))
        axes = side * random.uniform(0.5, 1, 2) * (0.12 - 0.012 * step)
        box = tuple(centre), tuple(2 * axes), random.uniform(0, 180)
        cv2.ellipse(canvas, box, int(random.integers(110, 256)), -1)
    return cv2.GaussianBlur(canvas, (0, 0), side / 200)


def cloudy_scene(seed, side=256):
    """Grey blobs of many sizes."""
    random = np.random.default_rng(seed)
    layers = (cv2.GaussianBlur(random.normal(size=(side, side)), (0, 0), s) * s for s in (2, 4, 8))
    return (128 + 100 * sum(layers)).clip(0, 255).astype(np.uint8)


def moved(image, degrees=0, scale=1.0, shift=(0, 0)):
    """Return the image turned anticlockwise, scaled and shifted, and the 2×3 matrix of the move."""
    rows, columns = image.shape
    matrix = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), degrees, scale)
    matrix[:, 2] += shift
    return cv2.warpAffine(image, matrix, (columns, rows)), matrix
