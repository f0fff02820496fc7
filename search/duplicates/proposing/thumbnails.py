"""Suspects by their thumbnails: those that agree once a symmetry and a light crop are undone."""

import numpy as np

from ....core.arrays import Array, Floats
from ....core.chunks import chunks
from ....core.compiled import inlined, kernel, summing_kernel
from ....core.threads import in_parallel
from ....descriptors.shape.thumbnail import SIDE
from ..normal_equations import solve_in_place
from ..placement import FLIPPED_X, FLIPPED_Y, SYMMETRIES, TRANSPOSED, oriented
from .neighbours import nearest_pairs
from .suspects import Suspects

_FREQUENCIES = 6
_LEAST_COSINE = 0.8
_MOST_MISMATCH = 0.03
_HOPELESS = 0.25
"""A pair that still mismatches by this much after two steps is given up."""
_FULL_SCALE = 32_000
"""Shades are kept as 16-bit integers, which halves the memory of a large index."""

_STEPS = 6
_SETTLED = 1e-2
"""A step that moves the edges by less than this many pixels is the last."""
# How far a crop's edge may move. It lies within its original, whereas a picture that is merely
# shifted is another shot, or another piece of a repeating pattern.
_OUTWARDS, _INWARDS = 0.2 * SIDE, 0.005 * SIDE
# The detail of a thumbnail, in squared steps between neighbours, below which it counts as blank.
_FAINT = 0.01
_ALONG = np.arange(SIDE) / (SIDE - 1)


def compact(vectors: Floats) -> tuple[Array, Floats]:
    """Return what `suspects` needs of some thumbnails: their shades and their signatures.

    A signature is the lowest frequencies of the picture's middle, which a frame or a crop changes
    least, and then the colour of a picture that is blank.
    """
    shades = vectors[:, : SIDE * SIDE].reshape(-1, SIDE, SIDE)
    places, frequencies = (np.arange(SIDE) + 0.5) / SIDE, np.arange(_FREQUENCIES)
    window = np.sin(np.pi * places.clip(1 / SIDE, 1 - 1 / SIDE)) - np.sin(np.pi / SIDE)
    waves = (np.cos(np.pi * frequencies[:, None] * places) * window).astype(np.float32)
    middle = shades @ waves[0] @ waves[0] / waves[0].sum() ** 2
    spectra = waves @ (shades - middle[:, None, None]) @ waves.T
    # Photographs have far more of the lowest frequencies, which alone tell few of them apart.
    spectra *= np.hypot(frequencies[:, None], frequencies) ** 0.75
    tones = vectors[:, SIDE * SIDE :]
    blank = (1 - np.square(shades).sum((1, 2))).clip(0)[:, None] ** 2
    colours = 4 * blank * np.column_stack([tones, np.ones(len(tones), np.float32)])
    signatures = np.hstack([spectra.reshape(len(vectors), -1), colours])
    return np.rint(shades * _FULL_SCALE).astype(np.int16), signatures


def suspects(shades: Array, signatures: Floats) -> Suspects:
    """Pair each picture with those of its nearest few whose thumbnails can be aligned with it."""
    firsts, seconds, symmetries = nearest_pairs(signatures, _symmetries(signatures), _LEAST_COSINE)
    orders = np.array([oriented(np.arange(SIDE**2).reshape(SIDE, SIDE), s) for s in SYMMETRIES])
    boxes, mismatches = np.empty((len(firsts), 4)), np.empty(len(firsts))

    def align(rows: list[int]) -> None:
        laid = shades[seconds[rows]].reshape(len(rows), -1)
        laid = np.take_along_axis(laid, orders.reshape(8, -1)[symmetries[rows]], 1)
        boxes[rows], mismatches[rows] = _aligned(
            shades[firsts[rows]] / _FULL_SCALE, laid.reshape(-1, SIDE, SIDE) / _FULL_SCALE
        )

    list(in_parallel(align, chunks(range(len(firsts)), 1024)))
    found = Suspects(firsts, seconds, symmetries, boxes)
    return found.chosen(mismatches <= _MOST_MISMATCH)


def in_every_symmetry(vector: Floats) -> Floats:
    """Return the thumbnails that a picture would have in each of the eight symmetries."""
    shades, tones = vector[: SIDE * SIDE].reshape(SIDE, SIDE), vector[SIDE * SIDE :]
    return np.array([np.append(oriented(shades, symmetry), tones) for symmetry in SYMMETRIES])


def _symmetries(signatures: Floats) -> Floats:
    """For each symmetry, the matrix that does to a signature what it does to the picture."""
    count, signs = _FREQUENCIES**2, (-1.0) ** np.arange(_FREQUENCIES)
    matrices = np.tile(np.eye(signatures.shape[1], dtype=np.float32), (len(SYMMETRIES), 1, 1))
    for symmetry, matrix in enumerate(matrices):
        units = np.eye(count).reshape(count, _FREQUENCIES, _FREQUENCIES)
        units = units.swapaxes(1, 2) if symmetry & TRANSPOSED else units
        units = units * (signs if symmetry & FLIPPED_X else 1)
        units = units * (signs[:, None] if symmetry & FLIPPED_Y else 1)
        matrix[:count, :count] = units.reshape(count, count)
    return matrices


@kernel
def _aligned(firsts: Array, seconds: Array) -> tuple[Array, Array]:
    """Return the box that each first thumbnail covers in its second, and what mismatch remains.

    Each pair is aligned by moving the four edges of one (Lucas and Kanade, 1981). The mismatch is
    1 − the correlation of their gradients, which unrelated pictures share far less than they do
    light and dark.
    """
    boxes, mismatches = np.empty((len(firsts), 4)), np.empty(len(firsts))
    for i in range(len(firsts)):
        # Either one may be the crop, which is the one that moves.
        forward, outer = _least_mismatch(firsts[i], seconds[i])
        backward, inner = _least_mismatch(seconds[i], firsts[i])
        mismatches[i] = min(forward, backward)
        edges = outer if forward <= backward else inner
        for axis in range(2):
            start, end = edges[2 - 2 * axis], edges[3 - 2 * axis]
            length = 1 + (end - start) / (SIDE - 1)
            low = (start + 0.5 - length / 2) / SIDE
            if forward > backward:
                low, length = -low / length, 1 / length
            boxes[i, axis], boxes[i, axis + 2] = low, low + length
    return boxes, mismatches


@kernel
def _least_mismatch(fixed: Array, moving: Array) -> tuple[float, Array]:
    """Return the mismatch, and the pixels by which the top, bottom, left and right edges moved."""
    edges, terms = np.zeros(4), np.zeros((7, SIDE, SIDE))
    turned, warped, inside = np.empty((SIDE, SIDE)), np.empty((SIDE, SIDE)), np.empty((2, SIDE))
    least = np.inf
    for step in range(1, _STEPS + 1):
        _resample(moving, edges[0], edges[1], turned, inside[0])
        _resample(turned, edges[2], edges[3], warped, inside[1])
        least = min(least, _mismatch(fixed, warped, inside))
        if not least or step == _STEPS or (step > 2 and least > _HOPELESS):
            break
        _fill_terms(fixed, warped, inside, terms)
        if _move_edges(terms.reshape(7, -1), edges) < _SETTLED:
            break
    return least, edges


@kernel
def _resample(image: Array, top: float, bottom: float, turned: Array, inside: Array) -> None:
    """Move the top and bottom edges, and transpose. `inside` is 1 for a row that stays in view.

    The outermost rows never count, since a thin frame changes them.
    """
    for line in range(SIDE):
        place = line + (1 - _ALONG[line]) * top + _ALONG[line] * bottom
        inside[line] = 0 < line < SIDE - 1 and 0.75 <= place <= SIDE - 1.75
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
    solve_in_place(equations, (1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4))
    furthest = 0.0
    for i in range(4):
        sign = 1 if i % 2 else -1
        edge = sign * min(max(sign * (edges[i] + equations[i, 6]), -_INWARDS), _OUTWARDS)
        furthest, edges[i] = max(furthest, abs(edge - edges[i])), edge
    return furthest
