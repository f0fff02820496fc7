"""A bag of SIFT words."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import summing_kernel
from ..shape.orientations import orientation_cells
from ..texture.window import pad_to
from .visual_words import Patches, VisualWords, grid

_MOST_DETECTED = 1000
_CELL = 4
_DENSE_POINTS = (800, 500)
"""About how many patches are taken from the picture, then from each halving of it."""
# The length, before scaling, of a patch whose gradients are little more than noise.
_NOISE_LENGTH = np.float32(40)
_CLIP = np.float32(0.2)


@dataclass(frozen=True)
class SiftWords(VisualWords):
    """Which small shapes occur, as a histogram over a learned vocabulary of SIFT.

    Each patch is 4×4 cells of 8 gradient orientations (Lowe, 2004), scaled to sum to 1 and
    square-rooted (Arandjelović and Zisserman, 2012). The vector is the share of patches nearest to
    each of `words` k-means centres (Sivic and Zisserman, 2003). `points=dense` takes upright
    patches of 16 and 32 pixels on a grid; `points=detected` takes OpenCV's 1,000 strongest
    keypoints, each at its own scale and angle. `color=true` adds each patch's mean colour. Each
    word's count is raised to `power` before the shares are taken.

    Choose it for kinds of object, where form matters more than colour. Detected points cost far
    more, and suit the same object turned or rescaled.
    """

    def patches(self, grey: Bytes) -> Patches:
        return dense_sift(grey) if self.points == "dense" else detected_sift(grey)


def detected_sift(grey: Bytes) -> Patches:
    """Return the RootSIFT descriptors of the strongest difference-of-Gaussian keypoints."""
    keypoints, found = cv2.SIFT.create(_MOST_DETECTED).detectAndCompute(pad_to(grey, 8), None)
    if not keypoints:
        return np.empty((0, 3), np.float32), np.empty((0, 128), np.float32)
    places = np.array([(*point.pt, 3 * point.size) for point in keypoints], np.float32)
    vectors = np.asarray(found, np.float32)
    return places, np.sqrt(vectors / np.maximum(vectors.sum(axis=1, keepdims=True), 1))


def dense_sift(grey: Bytes) -> Patches:
    """Return upright RootSIFT descriptors on a grid. Patches share their cells' histograms."""
    image = pad_to(grey, 4 * _CELL).astype(np.float32)
    places, vectors = [], []
    for octave, limit in enumerate(_DENSE_POINTS):
        image = cv2.pyrDown(image) if octave else image
        if min(image.shape) < 4 * _CELL:
            break
        smooth = image if octave else cv2.GaussianBlur(image, (3, 3), 0)
        cells = orientation_cells(np.asarray(smooth, np.float32), _CELL, 8, True)
        tops, lefts = grid(cells.shape[0] - 4, cells.shape[1] - 4, limit, 1)
        corners, described = _patches(cells, tops.astype(np.intp), lefts.astype(np.intp))
        places.append((corners + np.float32(2)) * (_CELL << octave))
        vectors.append(described)
    return np.concatenate(places), np.concatenate(vectors)


@summing_kernel
def _patches(cells: Floats, tops: Array, lefts: Array) -> Patches:
    corners = np.zeros((len(tops) * len(lefts), 3), np.float32)
    vectors = np.empty((len(corners), 128), np.float32)
    lines = cells.reshape(len(cells), -1)
    for i in range(len(vectors)):
        top, left, vector = tops[i // len(lefts)], lefts[i % len(lefts)], vectors[i]
        corners[i, 0], corners[i, 1] = left, top
        for row in range(4):
            source, target = lines[top + row, 8 * left :], vector[32 * row :]
            for j in range(32):
                target[j] = source[j]
        squares = np.float32(0)
        for j in range(len(vector)):
            squares += vector[j] * vector[j]
        length, total = np.sqrt(squares), np.float32(1e-20)
        for j in range(len(vector)):
            vector[j] = min(vector[j], _CLIP * length)
            total += vector[j]
        # Faint patches fade towards zero, so that noise is not blown up into structure.
        scale = min(length / _NOISE_LENGTH, np.float32(1)) ** 2 / total
        for j in range(len(vector)):
            vector[j] = np.sqrt(vector[j] * scale)
    return corners, vectors
