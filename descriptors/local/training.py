"""How `projection.npy` was made: `python -m lookalike.descriptors.local.training` writes it again.

The projection is learned once, from synthetic scenes, so that it needs no fitting and no
photograph is behind it. Overlapping shapes of all sizes (the "dead leaves" model) have much the
same local statistics as photographs.
"""

from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree

from ...core.arrays import Array, Bytes, Floats
from .detection import scale_space, strongest_blobs
from .patches import HISTOGRAM_SIZE, MIRRORED, oriented_histograms

_SIDE = 320
_BITS = 64


def learn_projection(scenes: int = 500) -> Floats:
    """Return the directions along which different blobs differ most and views of one blob least.

    This is linear discriminant analysis. Each direction is scaled so that two views of a blob
    differ along it by about 1. The last row holds the offsets that centre the results.
    """
    random = np.random.default_rng(0)
    pairs = [matching_histograms(random) for _ in range(scenes)]
    # Adding each pair's mirror image makes every learned direction either symmetric or
    # antisymmetric under mirroring. Mirroring a picture then flips a fixed set of signature bits.
    first, second = (
        np.vstack([*side, *(h[:, MIRRORED] for h in side)]) for side in zip(*pairs, strict=True)
    )
    noise = np.cov((first - second).T)
    noise += 0.1 * np.trace(noise) / HISTOGRAM_SIZE * np.eye(HISTOGRAM_SIZE)
    directions = eigh(np.cov(first.T), noise)[1][:, ::-1][:, :_BITS]
    return np.vstack([directions, -first.mean(0, np.float64) @ directions]).astype(np.float32)


def drawn_scene(random: np.random.Generator, side: int = _SIDE) -> Bytes:
    """A grey square of large shapes, with fainter small ones over them, under uneven light."""
    area = (side / _SIDE) ** 2
    scene = 128 + 0.7 * _shapes(random, side, 25, round(120 * area))
    scene += random.uniform(0.05, 0.4) * _shapes(random, side, 6, round(1500 * area))
    for cells in (4, 12, 40, 100):
        light = random.normal(0, 50 / np.sqrt(cells), (cells, cells))
        scene += cv2.resize(light, (side, side), interpolation=cv2.INTER_CUBIC)
    return np.clip(scene, 0, 255).astype(np.uint8)


def _shapes(random: np.random.Generator, side: int, smallest: float, count: int) -> Array:
    """Overlapping ellipses and rectangles, many of them long and thin, in shades of -128 to 127."""
    canvas = np.full((2 * side, 2 * side), 128, np.uint8)
    # Radii with a density of r⁻³ look alike at every scale.
    radii = np.minimum(smallest / np.sqrt(1 - random.random(count)), side)
    for radius in np.sort(radii)[::-1]:
        centre, axes = random.uniform(0, 2 * side, 2), 2 * radius * random.lognormal(0, 1.1, 2)
        box, shade = (tuple(centre), tuple(axes), random.uniform(0, 180)), random.uniform(0, 255)
        if random.random() < 0.5:
            cv2.ellipse(canvas, box, shade, cv2.FILLED)
        else:
            cv2.fillPoly(canvas, [cv2.boxPoints(box).astype(np.int32)], shade)
    return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA) - 128.0


def matching_histograms(random: np.random.Generator) -> tuple[Floats, Floats]:
    """Histograms of the same blobs in a scene and in a slanted, blurred and noisy view of it."""
    scene, zoom = drawn_scene(random), random.uniform(0.7, 1.3)
    warp = cv2.getRotationMatrix2D((_SIDE / 2, _SIDE / 2), random.uniform(0, 360), zoom)
    warp[:, :2] += random.normal(0, 0.07, (2, 2))
    view = cv2.warpAffine(scene, warp, scene.shape, flags=cv2.INTER_CUBIC) / 255
    view = cv2.GaussianBlur(view, (0, 0), random.uniform(0.3, 1.5)) ** random.uniform(0.6, 1.6)
    view = np.clip(255 * view + random.normal(0, 4, view.shape), 0, 255).astype(np.uint8)
    (frames, histograms), (seen, seen_histograms) = (_features(scene, 300), _features(view, 900))
    gaps, nearest = KDTree(seen[:, :2]).query(frames[:, :2] @ warp[:, :2].T + warp[:, 2])
    nearest = np.asarray(nearest)
    turn = np.arctan2(warp[1, 0] - warp[0, 1], warp[0, 0] + warp[1, 1])
    same = (
        (gaps < 0.8 * zoom * frames[:, 2])
        & (np.abs(np.log(seen[nearest, 2] / (zoom * frames[:, 2]))) < 0.3)
        & (np.cos(seen[nearest, 3] - frames[:, 3] - turn) > np.cos(0.45))
    )
    return histograms[same], seen_histograms[nearest[same]]


def _features(grey: Bytes, count: int) -> tuple[Floats, Floats]:
    octaves = scale_space(grey, (_SIDE, _SIDE))
    return oriented_histograms(octaves, *strongest_blobs(octaves, count), peak_ratio=1)


if __name__ == "__main__":
    np.save(Path(__file__).with_name("projection.npy"), learn_projection())
