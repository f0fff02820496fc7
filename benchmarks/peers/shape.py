"""The shape descriptors as other libraries compute them.

OpenCV 5 has no HOG. None of the libraries has Fourier descriptors, the momentgram or the other
orthogonal moments.
"""

from collections.abc import Callable

import cv2
import mahotas
import numpy as np
from skimage import feature, measure

from lookalike.descriptors.shape.frame import find_frame


def _window(pixels):
    return cv2.resize(pixels.grey, (64, 64), interpolation=cv2.INTER_AREA)


def _hog(window):
    return feature.hog(window, orientations=9, pixels_per_cell=(8, 8), cells_per_block=(2, 2))


def _hog_lbp(pixels):
    window = _window(pixels)
    codes = feature.local_binary_pattern(window, 8, 1, "nri_uniform").astype(np.intp)
    cells = codes.reshape(4, 16, 4, 16).swapaxes(1, 2).reshape(16, 256)
    counts = np.bincount((cells + 59 * np.arange(16)[:, None]).ravel(), minlength=16 * 59)
    return np.concatenate([_hog(window), np.sqrt(counts / 256)])


def _skimage_hu(pixels):
    return measure.moments_hu(measure.moments_normalized(measure.moments_central(pixels.grey)))


def _mahotas_zernike(pixels):
    """The same 49 moduli, over the same disc."""
    frame = find_frame(pixels.grey)
    centre = frame.centre.imag, frame.centre.real
    return mahotas.features.zernike_moments(pixels.grey, abs(frame.axis), degree=12, cm=centre)


PEERS: dict[str, dict[str, Callable]] = {
    "hog": {"scikit-image": lambda pixels: _hog(_window(pixels))},
    "hog-lbp": {"scikit-image": _hog_lbp},
    "hu": {
        "OpenCV": lambda pixels: cv2.HuMoments(cv2.moments(pixels.grey)),
        "scikit-image": _skimage_hu,
    },
    "moments": {"mahotas": _mahotas_zernike},
}
