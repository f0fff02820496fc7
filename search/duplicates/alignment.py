"""Comparing thumbnails once a light crop has been undone."""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import inlined, kernel, summing_kernel
from ...descriptors.shape.thumbnail import SIDE

_STEPS = 6
_SETTLED = 1e-3
"""A step that moves the edges by less than this many pixels is the last."""
# How far a crop's edge may move. It lies within its original, whereas a picture that is merely
# shifted is another shot, or another piece of a repeating pattern.
_OUTWARDS, _INWARDS = 0.2 * SIDE, 0.005 * SIDE
# The detail of a thumbnail, in squared steps between neighbours, below which it counts as blank.
_FAINT = 0.01
_ALONG = np.arange(SIDE) / (SIDE - 1)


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
    edges, terms = np.zeros(4), np.zeros((7, SIDE, SIDE))
    turned, warped, inside = np.empty((SIDE, SIDE)), np.empty((SIDE, SIDE)), np.empty((2, SIDE))
    least = np.inf
    for step in range(1, _STEPS + 1):
        _resample(moving, edges[0], edges[1], turned, inside[0])
        _resample(turned, edges[2], edges[3], warped, inside[1])
        least = min(least, _mismatch(fixed, warped, inside))
        if not least or step == _STEPS:
            break
        _fill_terms(fixed, warped, inside, terms)
        if _move_edges(terms.reshape(7, -1), edges) < _SETTLED:
            break
    return least


@kernel
def _resample(image: Array, top: float, bottom: float, turned: Array, inside: Array) -> None:
    """Move the top and bottom edges, and transpose. `inside` is 1 for a row that stays in view."""
    for line in range(SIDE):
        place = line + (1 - _ALONG[line]) * top + _ALONG[line] * bottom
        inside[line] = -0.25 <= place <= SIDE - 0.75
        first = int(np.floor(place))
        t = place - first
        above, upper = _clamped(first - 1), _clamped(first)
        lower, below = _clamped(first + 1), _clamped(first + 2)
        # Catmull and Rom's cubic: a straight line would blur a picture more as it moves.
        for x in range(SIDE):
            a, b, c, d = image[above, x], image[upper, x], image[lower, x], image[below, x]
            bend = 2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)
            turned[x, line] = b + t / 2 * (c - a + t * bend)


@inlined
def _clamped(line: int) -> np.uint64:
    return np.uint64(min(max(line, 0), SIDE - 1))


@summing_kernel
def _mismatch(fixed: Array, warped: Array, inside: Array) -> float:
    own = other = shared = 0.0
    for y in range(SIDE - 1):
        for x in range(SIDE - 1):
            seen = inside[0, y] * inside[0, y + 1] * inside[1, x] * inside[1, x + 1]
            a, b = fixed[y + 1, x] - fixed[y, x], fixed[y, x + 1] - fixed[y, x]
            c, d = warped[y + 1, x] - warped[y, x], warped[y, x + 1] - warped[y, x]
            own += seen * (a * a + b * b)
            other += seen * (c * c + d * d)
            shared += seen * (a * c + b * d)
    return max(1 - (shared + _FAINT) / np.sqrt((own + _FAINT) * (other + _FAINT)), 0.0)


@kernel
def _fill_terms(fixed: Array, warped: Array, inside: Array, terms: Array) -> None:
    """How each pixel changes with the four edges, a gain and an offset, and how it has to."""
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            seen = inside[0, y] * inside[1, x]
            down = warped[y + 1, x] - warped[y - 1, x] + fixed[y + 1, x] - fixed[y - 1, x]
            right = warped[y, x + 1] - warped[y, x - 1] + fixed[y, x + 1] - fixed[y, x - 1]
            down, right = seen * down / 4, seen * right / 4
            terms[0, y, x], terms[1, y, x] = down * (1 - _ALONG[y]), down * _ALONG[y]
            terms[2, y, x], terms[3, y, x] = right * (1 - _ALONG[x]), right * _ALONG[x]
            terms[4, y, x], terms[5, y, x] = seen * warped[y, x], seen
            terms[6, y, x] = seen * (fixed[y, x] - warped[y, x])


@summing_kernel
def _move_edges(terms: Array, edges: Array) -> float:
    """Solve by least squares, and return the furthest that an edge has moved."""
    equations = np.empty((7, 7))
    for i in range(6):
        for j in range(i, 7):
            total = 0.0
            for pixel in range(SIDE * SIDE):
                total += terms[i, pixel] * terms[j, pixel]
            equations[i, j] = equations[j, i] = total
    # Gauss-Jordan. The added 1e-4 holds still an edge that nothing in the picture pins down.
    for i in range(6):
        pivot = equations[i, i] + 1e-4
        for j in range(7):
            equations[i, j] /= pivot
        for row in range(6):
            factor = equations[row, i] * (row != i)
            for j in range(7):
                equations[row, j] -= factor * equations[i, j]
    furthest = 0.0
    for i in range(4):
        sign = 1 if i % 2 else -1
        edge = sign * min(max(sign * (edges[i] + equations[i, 6]), -_INWARDS), _OUTWARDS)
        furthest, edges[i] = max(furthest, abs(edge - edges[i])), edge
    return furthest
