"""The local descriptors behind the bags of words, as other libraries extract them.

A peer stops at the local descriptors, while ours go on to find their words and count them. Dense
peers describe the same points as ours. OpenCV's wheels have no SURF, and no library has `qcvq`.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from mahotas.features import surf

from lookalike.descriptors.learned.sift_bow import dense_sift
from lookalike.descriptors.learned.surf_bow import dense_points


@cache
def _sift_keypoints(shape):
    places, _ = dense_sift(np.zeros(shape, np.uint8))
    # OpenCV's patch is six times a keypoint's size across.
    return [cv2.KeyPoint(x, y, half_width / 3, 0) for x, y, half_width in places.tolist()]


@cache
def _surf_points(shape):
    x, y, scale, _ = dense_points(*shape).T.astype(np.float64)
    return np.column_stack([y, x, scale, np.ones((len(x), 2))])


def _opencv_dense(pixels):
    return cv2.SIFT.create().compute(pixels.grey, _sift_keypoints(pixels.shape))[1]


def _opencv_detected(pixels):
    return cv2.SIFT.create(1000).detectAndCompute(pixels.grey, None)[1]


def _mahotas_dense(pixels):
    # It skips the points near the border, and finds an angle for the others.
    return surf.descriptors(pixels.grey, _surf_points(pixels.shape), descriptor_only=True)


def _mahotas_detected(pixels):
    return surf.surf(pixels.grey, max_points=1000, descriptor_only=True)


PEERS: dict[str, dict[str, Callable]] = {
    "sift-bow": {"OpenCV": _opencv_dense},
    "sift-bow:points=detected": {"OpenCV": _opencv_detected},
    "surf-bow": {"mahotas": _mahotas_dense},
    "surf-bow:points=detected": {"mahotas": _mahotas_detected},
}
