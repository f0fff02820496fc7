"""Geometric verification: whether one picture lies in another, and where."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from ...core.arrays import Array, Floats
from ...descriptors.local.features import Features
from .pairs import Pairs, agreeing_pairs
from .views import View

LEAST_EVIDENCE = 7
"""No match rests on fewer pairs of keypoints, each counted by its weight."""

_TOLERANCE = 0.012  # How far from its expected place an inlier may be, in diagonals of the image.
_ROUNDS = 100
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


@dataclass(frozen=True)
class Overlap:
    """The part that a query shares with an indexed image."""

    inliers: int
    distance: float
    """1 / (1 + the inliers), each counted by how distinctive and how alike its keypoints are."""
    mirrored: bool
    in_query: Array
    """Four corners, as (x, y) in shares of the query's width and height."""
    in_image: Array
    """The same corners in the image, clockwise from the top left."""


def verify(view: View, image: Features) -> Overlap | None:
    """Return what a view of a query shares with an image, or None if that may be chance."""
    return verify_pairs(view, image, *agreeing_pairs(view.features, image))


def verify_pairs(view: View, image: Features, pairs: Pairs, mirrored: bool) -> Overlap | None:
    """The second half of `verify`, for a caller that has the agreeing pairs already."""
    if pairs.weights.sum() < LEAST_EVIDENCE:
        return None
    here, there = image.frames[pairs.in_image], view.features.frames[pairs.in_query]
    fitted = _ransac(there[:, :2].copy(), here[:, :2].copy(), image.size, mirrored)
    if fitted is None:
        return None
    to_image, inliers = fitted
    to_query = view.to_shares @ np.linalg.inv(to_image)
    shared = _within_query(_SQUARE * image.size, to_query)
    if len(shared) < 3:
        return None
    expected = _inside(image.frames, shared)
    whole_query = cv2.contourArea(_mapped(shared, to_query)) > 0.8
    if pairs.weights[inliers].sum() < _evidence_needed(expected.sum(), whole_query):
        return None
    # Where most of the common frame has no inliers, the two pictures share only an object.
    box = _bounds(here[inliers], image.size)
    if 2 * _inside(image.frames[expected], box).sum() < expected.sum():
        shared = _within_query(box, to_query)
    corners = _four_corners(shared)
    return Overlap(
        int(inliers.sum()),
        1 / (1 + float(pairs.weights[inliers] @ (1 - pairs.distances[inliers] / 24))),
        mirrored,
        _mapped(corners, to_query).clip(0, 1),
        (corners / image.size).clip(0, 1),
    )


def _evidence_needed(expected: int, whole_query: bool) -> float:
    """Similar objects and captions in one font reach about 10, and more with more keypoints.

    A query that lies wholly in a small part of the image, as a logo does, has few keypoints there
    to agree with. It may do with less if a good share of those `expected` do agree.
    """
    usual = 11 + 0.025 * expected
    return min(usual, max(LEAST_EVIDENCE, 0.3 * expected)) if whole_query else usual


def _ransac(
    there: Floats, here: Floats, size: tuple[int, int], mirrored: bool
) -> tuple[Array, Array] | None:
    """Fit a map from query to image: affine, or a homography if that explains clearly more."""
    tolerance = _TOLERANCE * float(np.hypot(*size))
    affine, inliers = cv2.estimateAffine2D(there, here, None, cv2.RANSAC, tolerance, _ROUNDS)
    if affine is None:
        return None
    fits = [(np.vstack([affine, [0, 0, 1]]), inliers.ravel() > 0)]
    if inliers.sum() < len(inliers) - 1:
        homography, more = cv2.findHomography(there, here, cv2.RANSAC, tolerance, None, _ROUNDS)
        if homography is not None and more.sum() > inliers.sum() + 1:
            fits.insert(0, (homography, more.ravel() > 0))
    return next((fit for fit in fits if _plausible(fit[0], size, mirrored)), None)


def _plausible(to_image: Array, size: tuple[int, int], mirrored: bool) -> bool:
    """Whether a camera could see the image so: not folded, and not squeezed to a sliver."""
    if np.linalg.cond(to_image) > 1e12:
        return False
    corners = _mapped(_SQUARE * size, np.linalg.inv(to_image))
    stretches = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1) / np.tile(size, 2)
    area = cv2.contourArea(corners, oriented=True) / np.prod(size) * (-1 if mirrored else 1)
    return bool(cv2.isContourConvex(corners * 1024) and area > stretches.max() ** 2 / 6)


def _mapped(points: Array, homography: Array) -> Floats:
    return np.asarray(cv2.perspectiveTransform(points[None].astype(np.float32), homography)[0])


def _within_query(polygon: Array, to_query: Array) -> Floats:
    """Cut a convex polygon of the image down to the part that the query shows."""
    _, common = cv2.intersectConvexConvex(_mapped(polygon, to_query) * 1024, _SQUARE * 1024)
    if common is None:
        return np.empty((0, 2), np.float32)
    return _mapped(common.reshape(-1, 2) / 1024, np.linalg.inv(to_query))


def _inside(frames: Floats, polygon: Floats) -> Array:
    """Which keypoints lie in a convex polygon."""
    edges, offsets = np.roll(polygon, -1, 0) - polygon, frames[:, None, :2] - polygon
    sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
    return (sides.min(1) >= -1) | (sides.max(1) <= 1)


def _bounds(frames: Floats, size: tuple[int, int]) -> Floats:
    """The upright rectangle around some blobs."""
    reach = 1.5 * frames[:, 2:3]
    low = np.maximum((frames[:, :2] - reach).min(0), 0)
    high = np.minimum((frames[:, :2] + reach).max(0), size)
    return (low + _SQUARE * (high - low)).astype(np.float32)


def _four_corners(polygon: Floats) -> Floats:
    """The largest quadrilateral of a convex polygon's corners, clockwise from the top left."""
    polygon = polygon if len(polygon) > 3 else polygon[[0, 1, 2, 2]]
    choices = (polygon[list(chosen)] for chosen in combinations(range(len(polygon)), 4))
    corners = max(choices, key=cv2.contourArea)
    corners = corners if cv2.contourArea(corners, oriented=True) > 0 else corners[::-1]
    return np.roll(corners, -corners.sum(1).argmin(), 0)
