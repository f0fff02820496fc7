"""The texture descriptors as other libraries compute them.

No library has LTriDP or LNIP, so their peers are plain NumPy and give exactly our vectors. None has
LECoP, or Tamura's or Laws' features. A peer does the same work as ours, with the same settings.
"""

from collections.abc import Callable
from functools import cache

import cv2
import mahotas
import numpy as np
import pywt
from skimage import feature, filters

_RING = [(1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0), (0, 1), (0, 2)]
_ANGLES = np.radians(np.arange(0, 180, 30))
_GLCM_PROPERTIES = ["contrast", "dissimilarity", "homogeneity", "energy"]
_GLCM_PROPERTIES += ["correlation", "mean", "std", "entropy"]


def _shares(codes, size):
    return np.bincount(codes.ravel(), minlength=size) / codes.size


def _skimage_lbp(method, size):
    def histogram(pixels):
        codes = feature.local_binary_pattern(pixels.grey, 8, 1, method)
        return _shares(codes.astype(np.uint8), size)

    return histogram


def _skimage_lbp_hf(pixels):
    histogram = _skimage_lbp("nri_uniform", 59)(pixels)
    return np.append(np.abs(np.fft.rfft(histogram[1:57].reshape(7, 8))), histogram[[0, 57, 58]])


def _window(grey, dtype):
    """Return every window's centre, and its eight neighbours."""
    image, (rows, columns) = grey.astype(dtype), grey.shape
    return image[1:-1, 1:-1], [image[y : y + rows - 2, x : x + columns - 2] for y, x in _RING]


def _histograms(*patterns):
    codes = (sum(bit.view(np.uint8) << i for i, bit in enumerate(bits)) for bits in patterns)
    return np.concatenate([_shares(pattern, 256) for pattern in codes])


def _numpy_ltridp(pixels):
    centre, ring = _window(pixels.grey, np.int32)
    ones, twos, magnitudes = [], [], []
    for i, own in enumerate(ring):
        before, after = ring[i - 1], ring[(i + 1) % 8]
        count = (own < before).astype(np.uint8) + (own < after) + (own < centre)
        ones.append(count == 1)
        twos.append(count == 2)
        from_centre = (before - centre) ** 2 + (after - centre) ** 2
        magnitudes.append(from_centre >= (before - own) ** 2 + (after - own) ** 2)
    return _histograms(ones, twos, magnitudes)


def _numpy_lnip(pixels):
    centre, ring = _window(pixels.grey, np.int16)
    threshold = sum(np.abs(own - centre) for own in ring) / np.float32(8)
    signs, magnitudes = [], []
    for i, own in enumerate(ring):
        touching = [ring[(i + step) % 8] for step in ((-1, 1) if i % 2 else (-2, -1, 1, 2))]
        changes = sum(((s >= own) ^ (s >= centre)).view(np.uint8) for s in touching)
        signs.append(changes >= len(touching) // 2)
        mean = sum(np.abs(s - own) for s in touching) / np.float32(len(touching))
        magnitudes.append(mean >= threshold)
    return _histograms(signs, magnitudes)


def _skimage_glcm(pixels):
    angles = np.arange(4) * np.pi / 4
    matrices = feature.graycomatrix(pixels.grey >> 3, [1], angles, 32, symmetric=True)
    return np.ravel([feature.graycoprops(matrices, name) for name in _GLCM_PROPERTIES])


def _mahotas_glcm(pixels):
    """Haralick's 13 statistics of the same four matrices, where ours has 8."""
    return mahotas.features.haralick(pixels.grey >> 3).ravel()


def _energies(bands):
    return np.ravel([(np.abs(band).mean(), band.std()) for band in bands])


def _pywavelets(pixels):
    smooth, *details = pywt.wavedec2(pixels.grey.astype(np.float32), "db4", "periodization", 3)
    return _energies([smooth, *(band for level in details for band in level)])


def _mahotas_wavelet(pixels):
    smooth, bands = pixels.grey.astype(np.float32), []
    for _ in range(3):
        top, bottom = np.array_split(mahotas.daubechies(smooth, "D8"), 2)
        smooth, across = np.array_split(top, 2, axis=1)
        bands += [across, *np.array_split(bottom, 2, axis=1)]
    return _energies([smooth, *bands])


def _gabor(magnitude):
    """Run one filter function over the same pyramid as ours. A library filters every pixel."""

    def energies(pixels):
        levels = [pixels.grey.astype(np.float32)]
        for _ in range(3):
            levels.append(cv2.pyrDown(levels[-1]))
        return np.ravel([cv2.meanStdDev(magnitude(level, a)) for level in levels for a in _ANGLES])

    return energies


@cache
def _opencv_kernels(angle):
    phases = 0, np.pi / 2
    return [cv2.getGaborKernel((11, 11), 1.6, angle, 1 / 0.35, 1, p, cv2.CV_32F) for p in phases]


def _opencv_magnitude(image, angle):
    return cv2.magnitude(*(cv2.filter2D(image, -1, kernel) for kernel in _opencv_kernels(angle)))


def _skimage_magnitude(image, angle):
    return np.hypot(*filters.gabor(image, 0.35, angle, sigma_x=1.6, sigma_y=1.6))


PEERS: dict[str, dict[str, Callable]] = {
    "lbp": {"scikit-image": _skimage_lbp("default", 256)},
    "ltridp": {"NumPy": _numpy_ltridp},
    "lnip": {"NumPy": _numpy_lnip},
    "lbp-uniform": {"scikit-image": _skimage_lbp("nri_uniform", 59)},
    "lbp-ri": {
        "scikit-image": _skimage_lbp("ror", 256),
        "mahotas": lambda pixels: mahotas.features.lbp(pixels.grey, 1, 8),
    },
    "lbp-hf": {"scikit-image": _skimage_lbp_hf},
    "glcm": {"scikit-image": _skimage_glcm, "mahotas": _mahotas_glcm},
    "wavelet": {"PyWavelets": _pywavelets, "mahotas": _mahotas_wavelet},
    "gabor": {"OpenCV": _gabor(_opencv_magnitude), "scikit-image": _gabor(_skimage_magnitude)},
}
