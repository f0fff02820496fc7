"""A query as it is matched: whole, by the pictures set into it, and as if seen from the side."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes
from ...descriptors.local.features import Features, find_features
from ...descriptors.resizing import resized
from .insets import insets

QUERY_SIDE = 1920
"""A query is decoded up to this size, since what is sought may be a small part of it."""

# Pixels and keypoints. A query gets more of both than an indexed image, for the same reason.
_WHOLE = 400_000, 1000
_INSET = 150_000, 500
_SQUEEZED = 300_000, 700
_RIVAL = 0.75
_SQUEEZE = 0.72  # What a slant of 44° does.


@dataclass(frozen=True)
class View:
    """The keypoints of a query, or of something made from it."""

    features: Features
    to_shares: Array
    """The 3 × 3 matrix that takes their coordinates to shares of the query's width and height."""

    @classmethod
    def of(cls, features: Features, placement: Array | None = None) -> "View":
        """`placement` takes shares of the picture that was described to shares of the query."""
        to_own_shares = np.diag(1 / np.array([*features.size, 1]))
        return cls(features, to_own_shares if placement is None else placement @ to_own_shares)


def views_of(grey: Bytes) -> list[View]:
    """Describe the whole of a query, and then each picture that is set into it."""
    return [View.of(find_features(grey, *_WHOLE, _RIVAL)), *inset_views(grey)]


def inset_views(grey: Bytes) -> list[View]:
    """Describe each picture that is set into a page."""
    (rows, columns), views = grey.shape, []
    for region, part in insets(grey):
        left, top, width, height = np.divide(region, (columns, rows, columns, rows))
        placement = np.array([[width, 0, left], [0, height, top], [0, 0, 1]])
        views.append(View.of(find_features(part, *_INSET, _RIVAL), placement))
    return views


def squeezed_views(grey: Bytes) -> list[View]:
    """Describe a query squeezed in four directions, one of which undoes most of a slant.

    Keypoints allow for turning and scaling, but lose their words when stretched by over a third.
    """
    zoom = min(1, np.sqrt(_SQUEEZED[0] / grey.size))
    grey = resized(grey, *(max(round(side * zoom), 1) for side in grey.shape))
    size, views = np.array(grey.shape[::-1]), []
    for angle in np.radians([0, 45, 90, 135]):
        direction = np.array([np.cos(angle), np.sin(angle)])
        squeeze = np.eye(3)
        squeeze[:2, :2] -= (1 - _SQUEEZE) * np.outer(direction, direction)
        squeeze[:2, 2] = (size - squeeze[:2, :2] @ size) / 2
        picture = cv2.warpAffine(grey, squeeze[:2], size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        to_pixels = np.diag([*size, 1])
        placement = np.linalg.inv(squeeze @ to_pixels) @ to_pixels
        views.append(
            View.of(find_features(np.asarray(picture, np.uint8), *_SQUEEZED, _RIVAL), placement)
        )
    return views
