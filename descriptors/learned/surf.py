"""Speeded-up robust features (Bay, Ess, Tuytelaars and Van Gool, 2008).

SURF may still be under patent, which an independent implementation does not avoid. Only the
descriptors that exist to reproduce published methods use it.

A point is a row of x, y, scale and angle. Pixel centres are at whole coordinates, and the angle is
in radians, clockwise from the right. Every box sum is truncated to 32 bits, so that it is right
even where the integral image of a large picture has overflowed.
"""

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import inlined, kernel, summing_kernel
from ..shape.orientations import turns

THRESHOLD = 4e-4
"""The least determinant of the Hessian that makes a point, for grey levels from 0 to 1."""

_OCTAVES = 4
_SECTORS = 72
# The offsets, in units of a point's scale, at which its orientation is sampled.
_DISC = np.mgrid[-6:7, -6:7][::-1].reshape(2, -1)
_DISC = np.ascontiguousarray(_DISC[:, (_DISC**2).sum(axis=0) <= 36], np.float32)
_DISC_WEIGHTS = np.exp(-(_DISC**2).sum(axis=0) / np.float32(2 * 2.5**2))
# The 20×20 samples of a descriptor, with the 25 of each cell together.
_SQUARE = np.indices((20, 20), np.float32)[::-1] - np.float32(9.5)
_SQUARE = _SQUARE.reshape(2, 4, 5, 4, 5).swapaxes(2, 3).reshape(2, 400).copy()
_SQUARE_WEIGHTS = np.exp(-(_SQUARE**2).sum(axis=0) / np.float32(2 * 3.3**2))


def integral(grey: Bytes) -> Array:
    """Return the (rows + 1, columns + 1) int32 integral image that the other functions take."""
    return cv2.integral(grey, sdepth=cv2.CV_32S)


def detect(
    sums: Array, limit: int = 1000, threshold: float = THRESHOLD, upright: bool = False
) -> Floats:
    """Return up to `limit` blobs, strongest first, each at its dominant angle unless `upright`."""
    found = np.concatenate([_octave_peaks(sums, octave, threshold) for octave in range(_OCTAVES)])
    points = found[np.argsort(-found[:, 3], kind="stable")[:limit]]
    if upright:
        points[:, 3] = 0
    else:
        _orient(sums, points)
    return points


def upright_points(xs: Array, ys: Array, scale: float) -> Floats:
    """Return points of one scale and no rotation. `xs` and `ys` are broadcast together."""
    points = np.zeros((*np.broadcast_shapes(xs.shape, ys.shape), 4), np.float32)
    points[..., 0], points[..., 1], points[..., 2] = xs, ys, scale
    return points.reshape(-1, 4)


@summing_kernel
def describe_points(sums: Array, points: Floats, min_contrast: float) -> Floats:
    """Return Σdu, Σdv, Σ|du|, Σ|dv| for each of 4×4 cells round each point, at unit length.

    Where the grey level changes by less than about `min_contrast` from one sample to the next, the
    vector fades towards zero instead.
    """
    vectors = np.empty((len(points), 64), np.float32)
    dx, dy, places = np.empty(400, np.float32), np.empty(400, np.float32), np.empty(400, np.int64)
    for i in range(len(points)):
        vector, half = vectors[i], max(1, round(points[i, 2]))
        cos, sin = np.cos(points[i, 3]), np.sin(points[i, 3])
        _haar(sums, points[i], cos, sin, half, _SQUARE, _SQUARE_WEIGHTS, places, dx, dy)
        squares = np.float32(1e-20)
        for cell in range(16):
            u = v = size_u = size_v = np.float32(0)
            across, down = dx[25 * cell :], dy[25 * cell :]
            for j in range(25):
                du, dv = across[j] * cos + down[j] * sin, down[j] * cos - across[j] * sin
                u, v, size_u, size_v = u + du, v + dv, size_u + abs(du), size_v + abs(dv)
            vector[4 * cell], vector[4 * cell + 1] = u, v
            vector[4 * cell + 2], vector[4 * cell + 3] = size_u, size_v
            squares += u * u + v * v + size_u * size_u + size_v * size_v
        # A gradient of one grey level per sample gives a vector of length about 70·half².
        scale = np.float32(1 / max(np.sqrt(squares), 70 * min_contrast * half * half))
        for j in range(64):
            vector[j] *= scale
    return vectors


@inlined
def _haar(
    sums: Array,
    point: Floats,
    cos: np.float32,
    sin: np.float32,
    half: int,
    offsets: Floats,
    weights: Floats,
    places: Array,
    dx: Floats,
    dy: Floats,
) -> None:
    """Fill in the weighted Haar responses round a point. A box that leaves the picture gives 0."""
    height, width = sums.shape
    x, y, along, across = point[0], point[1], point[2] * cos, point[2] * sin
    for i in range(len(places)):
        left = np.int32(np.floor(x + offsets[0, i] * along - offsets[1, i] * across)) + 1 - half
        top = np.int32(np.floor(y + offsets[0, i] * across + offsets[1, i] * along)) + 1 - half
        inside = (left >= 0) & (top >= 0) & (left + 2 * half < width) & (top + 2 * half < height)
        places[i] = top * width + left if inside else -1
    flat = sums.reshape(-1)
    right, down = np.uint64(half), np.uint64(half * width)
    for i in range(len(places)):
        dx[i] = dy[i] = 0
        if places[i] >= 0:
            upper = np.uint64(places[i])
            middle, lower = upper + down, upper + down + down
            nw, n, ne = flat[upper], flat[upper + right], flat[upper + right + right]
            sw, s, se = flat[lower], flat[lower + right], flat[lower + right + right]
            w, e = flat[middle], flat[middle + right + right]
            dx[i] = np.float32(np.int32(se - ne + sw - nw - 2 * (s - n))) * weights[i]
            dy[i] = np.float32(np.int32(se - sw + ne - nw - 2 * (e - w))) * weights[i]


@kernel
def _orient(sums: Array, points: Floats) -> None:
    """Set each angle to that of the longest sum of responses within a sector of 60°."""
    count, one, zero = len(_DISC_WEIGHTS), np.float32(1), np.float32(0)
    dx, dy = np.empty(count, np.float32), np.empty(count, np.float32)
    places, sectors = np.empty(count, np.int64), np.empty((_SECTORS, 2))
    for point in points:
        _haar(sums, point, one, zero, round(2 * point[2]), _DISC, _DISC_WEIGHTS, places, dx, dy)
        for i in range(count):
            places[i] = np.int32(turns(dx[i], dy[i]) * np.float32(_SECTORS) + np.float32(0.5))
        sectors[:] = 0
        for i in range(count):
            sectors[places[i] % _SECTORS, 0] += dx[i]
            sectors[places[i] % _SECTORS, 1] += dy[i]
        x, y, best_x, best_y = 0.0, 0.0, 0.0, 0.0
        for last in range(_SECTORS + _SECTORS // 6):
            x, y = x + sectors[last % _SECTORS, 0], y + sectors[last % _SECTORS, 1]
            first = last - _SECTORS // 6
            if first >= 0:
                x, y = x - sectors[first, 0], y - sectors[first, 1]
                if x * x + y * y > best_x * best_x + best_y * best_y:
                    best_x, best_y = x, y
        point[3] = np.arctan2(best_y, best_x)


@kernel
def _octave_peaks(sums: Array, octave: int, threshold: float) -> Floats:
    """Return x, y, scale and response of each maximum in an octave's two middle layers."""
    rows, columns, step = sums.shape[0] - 1, sums.shape[1] - 1, 1 << octave
    responses = np.zeros((4, (rows - 1) // step + 1, (columns - 1) // step + 1), np.float32)
    for layer in range(4):
        _determinants(sums, 2 * step * (layer + 1) + 1, step, responses[layer])
    peaks = []
    for layer in (1, 2):
        margin = 3 * step * (layer + 2) + 1 + step
        first = (margin + step - 1) // step
        for row in range(first, (rows - 1 - margin) // step + 1):
            line = responses[layer, row, first - 1 :]
            for i in range((columns - 1 - margin) // step + 1 - first):
                value = line[np.uint64(i + 1)]
                if value <= max(threshold, line[i], line[np.uint64(i + 2)]):
                    continue
                column = first + i
                cube = responses[layer - 1 : layer + 2, row - 1 : row + 2, column - 1 : column + 2]
                if _is_peak(cube):
                    ds, dy, dx = _peak_offset(cube)
                    if abs(ds) <= 1 and abs(dy) <= 1 and abs(dx) <= 1:
                        scale = 0.4 * (2 * step * (layer + 1 + ds) + 1)
                        peaks.append(((column + dx) * step, (row + dy) * step, scale, value))
    found = np.empty((len(peaks), 4), np.float32)
    for i in range(len(peaks)):
        found[i, 0], found[i, 1], found[i, 2], found[i, 3] = peaks[i]
    return found


@kernel
def _determinants(sums: Array, lobe: int, step: int, responses: Floats) -> None:
    """Fill in Dxx·Dyy − (0.9·Dxy)² every `step` pixels, wherever a filter of 3·`lobe` fits."""
    height, width = sums.shape
    reach, inner = 3 * lobe // 2, lobe // 2
    if min(height, width) <= 3 * lobe:
        return
    # Each box filter is separable, so it is applied vertically and then horizontally, in loops that
    # vectorise.
    xx, yy, xy = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(width, np.int32)
    line = np.empty(width - 3 * lobe, np.float32)
    unit = np.float32(1 / (255 * 9 * lobe * lobe) ** 2)
    first = (reach + step - 1) // step
    for row in range(first, (height - 2 - reach) // step + 1):
        y = row * step
        for x in range(width):
            xx[x] = sums[y + lobe, x] - sums[y - lobe + 1, x]
        for x in range(width):
            middle = sums[y + inner + 1, x] - sums[y - inner, x]
            yy[x] = sums[y + reach + 1, x] - sums[y - reach, x] - 3 * middle
        for x in range(width):
            xy[x] = sums[y + lobe + 1, x] - sums[y + 1, x] - sums[y, x] + sums[y - lobe, x]
        xx1, xx2, xx3 = xx[lobe:], xx[2 * lobe :], xx[3 * lobe :]
        yy0, yy1 = yy[reach - lobe + 1 :], yy[reach + lobe :]
        xy0, xy1, xy2, xy3 = xy[reach - lobe :], xy[reach:], xy[reach + 1 :], xy[reach + lobe + 1 :]
        for x in range(len(line)):
            dxx = np.float32(np.int32(xx3[x] - xx[x] - 3 * (xx2[x] - xx1[x])))
            dyy = np.float32(np.int32(yy1[x] - yy0[x]))
            dxy = np.float32(np.int32(xy3[x] - xy2[x] - xy1[x] + xy0[x]))
            line[x] = (dxx * dyy - np.float32(0.81) * dxy * dxy) * unit
        kept, target = line[first * step - reach :: step], responses[row, first:]
        for x in range(len(kept)):
            target[x] = kept[x]


@inlined
def _is_peak(cube: Floats) -> bool:
    for layer in (1, 0, 2):
        for row in range(3):
            for column in range(3):
                if cube[layer, row, column] >= cube[1, 1, 1] and (layer, row, column) != (1, 1, 1):
                    return False
    return True


@kernel
def _peak_offset(c: Floats) -> tuple[float, float, float]:
    """Return the offset to the top of the quadratic through a 3×3×3 cube; not finite if none."""
    twice = 2.0 * c[1, 1, 1]
    s, y, x = c[0, 1, 1] - c[2, 1, 1], c[1, 0, 1] - c[1, 2, 1], c[1, 1, 0] - c[1, 1, 2]
    ss = c[0, 1, 1] + c[2, 1, 1] - twice
    yy = c[1, 0, 1] + c[1, 2, 1] - twice
    xx = c[1, 1, 0] + c[1, 1, 2] - twice
    sy = (c[2, 2, 1] - c[2, 0, 1] - c[0, 2, 1] + c[0, 0, 1]) / 4
    sx = (c[2, 1, 2] - c[2, 1, 0] - c[0, 1, 2] + c[0, 1, 0]) / 4
    yx = (c[1, 2, 2] - c[1, 2, 0] - c[1, 0, 2] + c[1, 0, 0]) / 4
    # The symmetric Hessian's inverse, by cofactors.
    k_ss, k_yy, k_xx = yy * xx - yx * yx, ss * xx - sx * sx, ss * yy - sy * sy
    k_sy, k_sx, k_yx = sx * yx - sy * xx, sy * yx - sx * yy, sy * sx - ss * yx
    divisor = 2 * (ss * k_ss + sy * k_sy + sx * k_sx)
    return (
        (k_ss * s + k_sy * y + k_sx * x) / divisor,
        (k_sy * s + k_yy * y + k_yx * x) / divisor,
        (k_sx * s + k_yx * y + k_xx * x) / divisor,
    )
