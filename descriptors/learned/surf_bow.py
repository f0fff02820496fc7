"""A bag of SURF words."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.errors import UsageError, require_range
from . import surf
from .visual_words import Patches, VisualWords, grid

_DENSE_POINTS = {2.0: 700, 4.0: 500}
"""About how many patches are taken at each scale."""
_MIN_CONTRAST = 0.5
"""In grey levels per sample. A fainter patch is mostly noise, and its descriptor fades to zero."""
# Multiplying by this turns a point's x, y and scale into its patch's x, y and half-width.
_POINT_TO_PATCH = np.array([1, 1, 6], np.float32)


@dataclass(frozen=True)
class SurfWords(VisualWords):
    """Which small shapes occur, as a histogram over a learned vocabulary of SURF.

    Each patch is 4×4 cells of Σdx, Σdy, Σ|dx| and Σ|dy| over Haar responses, at unit length (Bay,
    Ess, Tuytelaars and Van Gool, 2008). The vector is the share of patches nearest to each of
    `words` k-means centres. `points=detected` takes the 1,000 strongest blobs of the fast-Hessian
    detector, each at its own scale and angle, as Sharma and Siddiqui (2014) do; `points=dense`
    takes upright patches on a grid. A blob's Hessian must have a determinant above `threshold`, for
    grey from 0 to 1, and `upright=true` leaves its angle at 0. `color=true` adds each patch's mean
    colour. Each word's count is raised to `power` before the shares are taken.

    Choose it to reproduce work that uses SURF. SURF may still be under patent; `sift-bow` does the
    same job, and SIFT's patent has expired.
    """

    threshold: float = surf.THRESHOLD
    upright: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("The threshold of surf-bow", self.threshold, 0, 1)
        if self.points == "dense" and self.threshold != surf.THRESHOLD:
            raise UsageError("The threshold of surf-bow is the detector's. Add points=detected.")

    def patches(self, grey: Bytes) -> Patches:
        sums = surf.integral(grey)
        if self.points == "dense":
            points = dense_points(*grey.shape)
        else:
            points = surf.detect(sums, threshold=float(self.threshold), upright=self.upright)
        return points[:, :3] * _POINT_TO_PATCH, surf.describe_points(sums, points, _MIN_CONTRAST)


def dense_points(rows: int, columns: int) -> Floats:
    """Return the upright points of a grid at each scale."""
    layers = []
    for scale, limit in _DENSE_POINTS.items():
        ys, xs = grid(rows - 1, columns - 1, limit, 2 * scale)
        layers.append(surf.upright_points(xs, ys[:, None], scale))
    return np.concatenate(layers)
