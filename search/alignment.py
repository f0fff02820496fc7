"""Comparing thumbnails once a light crop has been undone."""

import numpy as np

from ..core.arrays import Array, Floats
from ..core.compiled import kernel
from ..descriptors.shape.thumbnail import SIDE

_STEPS = 6
# How far a crop's edge may move. It lies within its original, whereas a picture that is merely
# shifted is another shot, or another piece of a repeating pattern.
_OUTWARDS, _INWARDS = 0.2 * SIDE, 0.005 * SIDE
# The detail of a thumbnail, in squared steps between neighbours, below which it counts as blank.
_FAINT = 0.01


@kernel
def aligned_differences(thumbnail: Floats, others: Floats) -> Floats:
    """Return how far each of some thumbnails is from being a copy of one: 0 if it is one.

    Each pair is aligned by moving the four edges of one (Lucas and Kanade, 1981). What remains is
    1 − the correlation of their gradients, which unrelated pictures share far less than they do
    light and dark, plus the squared difference of their tones.
    """
    differences = np.empty(len(others), np.float32)
    shades = thumbnail[: SIDE * SIDE].astype(np.float64).reshape(SIDE, SIDE)
    for i in range(len(others)):
        other = others[i]
        pattern = other[: SIDE * SIDE].astype(np.float64).reshape(SIDE, SIDE)
        tones = 0.0
        for j in range(SIDE * SIDE, len(other)):
            tones += (thumbnail[j] - other[j]) ** 2
        # Either one may be the crop, which is the one that moves.
        differences[i] = tones + min(
            _least_mismatch(shades, pattern), _least_mismatch(pattern, shades)
        )
    return differences


@kernel
def _least_mismatch(fixed: Array, moving: Array) -> float:
    edges = np.zeros(4)
    warped, inside = np.empty((SIDE, SIDE)), np.empty((2, SIDE), np.bool_)
    least = np.inf
    for _ in range(_STEPS):
        _warp(moving, edges, warped, inside)
        least = min(least, _mismatch(fixed, warped, inside))
        if not least:
            break
        _step(fixed, warped, inside, edges)
    return least


@kernel
def _warp(image: Array, edges: Array, warped: Array, inside: Array) -> None:
    """Resample with the top, bottom, left and right edges moved, noting what stays in view."""
    turned = np.empty((SIDE, SIDE))
    warped[:] = image
    for axis in range(2):
        for line in range(SIDE):
            along = line / (SIDE - 1)
            place = line + (1 - along) * edges[2 * axis] + along * edges[2 * axis + 1]
            inside[axis, line] = -0.25 <= place <= SIDE - 0.75
            first = int(np.floor(place))
            t = place - first
            # Catmull and Rom's cubic: a straight line would blur a picture more as it moves.
            a, b = warped[_clamped(first - 1)], warped[_clamped(first)]
            c, d = warped[_clamped(first + 1)], warped[_clamped(first + 2)]
            for x in range(SIDE):
                bend = 2 * a[x] - 5 * b[x] + 4 * c[x] - d[x] + t * (3 * (b[x] - c[x]) + d[x] - a[x])
                turned[x, line] = b[x] + t / 2 * (c[x] - a[x] + t * bend)
        warped[:] = turned


@kernel
def _clamped(line: int) -> int:
    return min(max(line, 0), SIDE - 1)


@kernel
def _mismatch(fixed: Array, warped: Array, inside: Array) -> float:
    own = other = shared = _FAINT
    for y in range(SIDE - 1):
        for x in range(SIDE - 1):
            if inside[0, y] & inside[0, y + 1] & inside[1, x] & inside[1, x + 1]:
                a, b = fixed[y + 1, x] - fixed[y, x], fixed[y, x + 1] - fixed[y, x]
                c, d = warped[y + 1, x] - warped[y, x], warped[y, x + 1] - warped[y, x]
                own += a * a + b * b
                other += c * c + d * d
                shared += a * c + b * d
    return max(1 - shared / np.sqrt(own * other), 0.0)


@kernel
def _step(fixed: Array, warped: Array, inside: Array, edges: Array) -> None:
    """Move the edges by least squares, fitting a gain and an offset along with them."""
    equations, terms = np.zeros((6, 7)), np.ones(7)
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            if inside[0, y] & inside[1, x]:
                down = (warped[y + 1, x] - warped[y - 1, x] + fixed[y + 1, x] - fixed[y - 1, x]) / 4
                right = (
                    warped[y, x + 1] - warped[y, x - 1] + fixed[y, x + 1] - fixed[y, x - 1]
                ) / 4
                v, u = y / (SIDE - 1), x / (SIDE - 1)
                terms[0], terms[1] = down * (1 - v), down * v
                terms[2], terms[3] = right * (1 - u), right * u
                terms[4], terms[6] = warped[y, x], fixed[y, x] - warped[y, x]
                for i in range(6):
                    for j in range(7):
                        equations[i, j] += terms[i] * terms[j]
    # Gauss-Jordan. The added 1e-4 holds still an edge that nothing in the picture pins down.
    for i in range(6):
        pivot = equations[i, i] + 1e-4
        for j in range(7):
            equations[i, j] /= pivot
        for row in range(6):
            factor = equations[row, i] * (row != i)
            for j in range(7):
                equations[row, j] -= factor * equations[i, j]
    for i in range(4):
        sign = 1 if i % 2 else -1
        edges[i] = sign * min(max(sign * (edges[i] + equations[i, 6]), -_INWARDS), _OUTWARDS)
