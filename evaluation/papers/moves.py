"""Objects on a black background, turned, scaled and shifted at random."""

from collections.abc import Collection

import cv2
import numpy as np

from ...core.arrays import Bytes

OBJECT_SIDE = 128
SIDE = 256
"""The side of the background, which is so large that no move takes part of an object off it."""
SCALES = (0.7, 1.2)
SHIFT = 18

MOVES = {
    "plain": (),
    "rotated": ("rotate",),
    "scaled": ("scale",),
    "shifted": ("shift",),
    "all three": ("rotate", "scale", "shift"),
}


def placed(grey: Bytes, moves: Collection[str] = (), seed: int = 0) -> Bytes:
    """Put a picture of at most `OBJECT_SIDE` on the background, and apply the named moves.

    A seed gives the same angle, scale and shift whichever of the moves are applied.
    """
    random = np.random.default_rng(seed)
    degrees, scale = random.uniform(0, 360), random.uniform(*SCALES)
    # The shift is in whole pixels, so that a picture that is plain or only shifted is not blurred.
    shift = random.integers(-SHIFT, SHIFT + 1, 2)
    centre = grey.shape[1] // 2, grey.shape[0] // 2
    matrix = cv2.getRotationMatrix2D(
        centre, degrees if "rotate" in moves else 0, scale if "scale" in moves else 1
    )
    matrix[:, 2] += np.subtract(SIDE // 2, centre) + (shift if "shift" in moves else 0)
    return np.asarray(cv2.warpAffine(grey, matrix, (SIDE, SIDE)), np.uint8)
