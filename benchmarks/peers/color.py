"""The colour descriptors as other libraries compute them.

`hsv`, `rgb` and `color-moments` count with OpenCV themselves, so they can only draw level with it.
No library has coherence vectors as such, but two can label the regions, which is most of the work.
None has the correlogram, chromaticity moments or MPEG-7's colour layout.
"""

from collections.abc import Callable

import cv2
import numpy as np
from skimage import measure


def _opencv_histogram(image, bins, first_top):
    counts = cv2.calcHist([image], [0, 1, 2], None, bins, [0, first_top, 0, 256, 0, 256])
    return counts.ravel() / counts.sum()


def _opencv_hsv(pixels):
    return _opencv_histogram(cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2HSV), [16, 4, 4], 180)


def _colors(pixels):
    red, green, blue = cv2.split(cv2.blur(pixels.rgb, (3, 3)) >> 6)
    return red << 4 | green << 2 | blue


def _skimage_ccv(pixels):
    colors = _colors(pixels)
    regions = measure.label(colors, background=-1, connectivity=2)
    scattered = (np.bincount(regions.ravel()) < 0.01 * colors.size).view(np.uint8)
    return np.bincount((colors | scattered[regions] << 6).ravel(), minlength=128) / colors.size


def _opencv_ccv(pixels):
    colors, counts = _colors(pixels), np.zeros((2, 64))
    for color in np.flatnonzero(cv2.calcHist([colors], [0], None, [64], [0, 64])):
        stats = cv2.connectedComponentsWithStats((colors == color).view(np.uint8))[2]
        areas = stats[1:, cv2.CC_STAT_AREA]
        counts[:, color] = np.bincount(areas < 0.01 * colors.size, areas, 2)
    return counts.ravel() / colors.size


PEERS: dict[str, dict[str, Callable]] = {
    "hsv": {"OpenCV": _opencv_hsv},
    "rgb": {"OpenCV": lambda pixels: _opencv_histogram(pixels.rgb, [8, 8, 8], 256)},
    "ccv": {"scikit-image": _skimage_ccv, "OpenCV": _opencv_ccv},
}
