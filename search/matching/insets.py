"""Finding the pictures on a page or a screen, whose text would otherwise take every keypoint."""

import cv2
import numpy as np

from ...core.arrays import Array, Bytes
from ...core.entries import Region

_MOST = 6
_SMALLEST = 32
_WINDOW = 13  # In pixels of the page at half its size: taller than a line of text.


def insets(grey: Bytes) -> list[tuple[Region, Bytes]]:
    """Return the place and pixels of each part that is solidly unlike the paper, largest first.

    Paper is any grey level that a twentieth of all pixels have. Text leaves much of it showing,
    and a photograph seldom has any.
    """
    halved = np.ascontiguousarray(grey[::2, ::2])
    shares = cv2.calcHist([halved], [0], None, [256], [0, 256]).ravel() / halved.size
    if shares.max() < 0.1:
        return []
    # Compression scatters the paper's level near the letters.
    paper = np.convolve(shares > 0.05, np.ones(17), "same") > 0
    ink = cv2.LUT(halved, np.where(paper, 0, 255).astype(np.uint8))
    solid = (cv2.blur(ink, (_WINDOW, _WINDOW)) > 0.8 * 255).astype(np.uint8)
    solid = cv2.dilate(solid, np.ones((_WINDOW, _WINDOW), np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hulls = [
        hull
        for hull in (2 * cv2.convexHull(contour) for contour in contours)
        if min(cv2.boundingRect(hull)[2:]) >= _SMALLEST and cv2.contourArea(hull) < 0.6 * grey.size
    ]
    return [_cut_out(grey, h) for h in sorted(hulls, key=cv2.contourArea, reverse=True)[:_MOST]]


def _cut_out(grey: Bytes, hull: Array) -> tuple[Region, Bytes]:
    """Keep a margin, for parts of the picture as pale as the paper, but blur away its text."""
    left, top, width, height = cv2.boundingRect(hull)
    margin = max(width, height) // 10
    right, bottom = left + width + margin, top + height + margin
    left, top = max(left - margin, 0), max(top - margin, 0)
    part = grey[top:bottom, left:right]
    inside = cv2.fillConvexPoly(np.zeros_like(part), hull - (left, top), 1)
    softened = cv2.blur(cv2.blur(part, (2 * _WINDOW,) * 2), (2 * _WINDOW,) * 2)
    return (left, top, part.shape[1], part.shape[0]), np.where(inside, part, softened)
