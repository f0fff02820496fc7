"""How colour, texture and position vary together."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel, summing_kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor

MEASUREMENTS = 18

_CELL = 4
_MAX_ASPECT_RATIO = 4
# Added to every eigenvalue. It keeps the logarithm finite for a feature that is constant, such as a
# grey picture's chroma, and keeps noise in such a feature from dominating.
_REGULARISATION = 1e-3


@dataclass(frozen=True)
class Covariance(Descriptor):
    """Colour and texture together: which kinds of detail come in which colours, and where.

    The picture is scaled to the area of `side` × `side` pixels and cut into cells of 4×4, each
    with the 18 numbers of `cell_measurements`. With x those numbers followed by ½, the vector is
    the upper triangle of the matrix logarithm of mean(x xᵀ) + 0.001·I, which holds both their
    means and their covariances (after Tuzel, Porikli and Meer, 2006, and Arsigny et al., 2006).

    Choose it first, for photographs, objects and textures alike, in colour or grey. It ignores a
    picture's size. Raise `side` where the texture that matters is finer than 1/160 of the picture.
    """

    values = "signed"
    distances = ("manhattan",)

    side: int = 160

    def __post_init__(self) -> None:
        require_range("The side of covariance", self.side, 16, 1024)

    @property
    def size(self) -> int:
        return (MEASUREMENTS + 1) * (MEASUREMENTS + 2) // 2

    def describe(self, pixels: Pixels) -> Floats:
        cells = cell_measurements(pixels, self.side)
        extended = np.vstack([cells, np.full(cells.shape[1], 0.5)])
        return _log_upper_triangle(*np.linalg.eigh(_second_moments(extended)))


def cell_measurements(pixels: Pixels, side: int) -> Floats:
    """Return 18 rows with a column for each cell of the scaled picture.

    0       brightness
    1–3     the two axes of chroma and its strength, compressed so that pale tints count
    4–8     √mean |∂| for the Sobel derivatives x, y, xx, yy and xy of the brightness
    9–13    the same at half the scale
    14, 15  √mean of the length of each chroma's gradient, at half the scale
    16, 17  height in the picture, and distance from its centre
    """
    rows, columns = pixels.shape
    stretch = min(max(columns / rows, 1 / _MAX_ASPECT_RATIO), _MAX_ASPECT_RATIO) ** 0.5
    size = tuple(_CELL * round(side * factor / _CELL) for factor in (stretch, 1 / stretch))
    shrinks = size[0] <= columns and size[1] <= rows
    scaled = cv2.resize(
        pixels.array, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )
    if scaled.ndim == 2:
        scaled = cv2.cvtColor(scaled, cv2.COLOR_GRAY2RGB)
    whole = cv2.cvtColor(scaled, cv2.COLOR_RGB2YCrCb)
    half = cv2.resize(whole, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = [cv2.extractChannel(whole, 0), *cv2.split(half)]
    return _measure(*(cv2.copyMakeBorder(p, 1, 1, 1, 1, cv2.BORDER_REFLECT_101) for p in planes))


@summing_kernel
def _second_moments(rows: Array) -> Array:
    """Return `rows @ rows.T / columns`.

    BLAS would share so small a product among threads, which takes a hundred times as long whenever
    the other cores are busy.
    """
    moments = np.empty((len(rows), len(rows)))
    for i in range(len(rows)):
        for j in range(i + 1):
            first, second, total = rows[i], rows[j], 0.0
            for column in range(len(first)):
                total += first[column] * second[column]
            moments[i, j] = moments[j, i] = total / len(first)
    return moments


@kernel
def _measure(fine: Array, coarse: Array, red: Array, blue: Array) -> Floats:
    """Each plane has a border of one pixel. The last three are at half the scale."""
    rows, columns = (fine.shape[0] - 2) // _CELL, (fine.shape[1] - 2) // _CELL
    cells = np.empty((MEASUREMENTS, rows, columns), np.float32)
    for row in range(rows):
        detail, broad = _cell_means(fine, row, _CELL), _cell_means(coarse, row, _CELL // 2)
        reds, blues = _cell_means(red, row, _CELL // 2), _cell_means(blue, row, _CELL // 2)
        y = (row + 0.5) / rows - 0.5
        for column in range(columns):
            a, b = 2 * (reds[0, column] - 128 / 255), 2 * (blues[0, column] - 128 / 255)
            strength = np.sqrt(np.sqrt(a * a + b * b) + 0.01)
            x = (column + 0.5) / columns - 0.5
            cells[0, row, column] = detail[0, column]
            cells[1, row, column] = a / (2 * strength)
            cells[2, row, column] = b / (2 * strength)
            cells[3, row, column] = strength / 2
            for i in range(5):
                cells[4 + i, row, column] = np.sqrt(detail[1 + i, column] / 2)
                cells[9 + i, row, column] = np.sqrt(broad[1 + i, column] / 2)
            cells[14, row, column] = np.sqrt(reds[6, column])
            cells[15, row, column] = np.sqrt(blues[6, column])
            cells[16, row, column] = y / 2
            cells[17, row, column] = np.sqrt(x * x + y * y) / 2
    return cells.reshape(MEASUREMENTS, -1)


@kernel
def _cell_means(plane: Array, row: int, cell: int) -> Floats:
    """Return 7 rows of means, with a column for each cell in one row of cells.

    They are of the value, of |∂x|, |∂y|, |∂xx|, |∂yy| and |∂xy|, and of the gradient's magnitude.
    """
    width = plane.shape[1] - 2
    sums = np.zeros((7, width), np.float32)
    two = np.float32(2)
    for y in range(row * cell, (row + 1) * cell):
        top, middle, bottom = plane[y], plane[y + 1], plane[y + 2]
        for x in range(width):
            a, b, c = np.float32(top[x]), np.float32(top[x + 1]), np.float32(top[x + 2])
            d, e, f = np.float32(middle[x]), np.float32(middle[x + 1]), np.float32(middle[x + 2])
            g, h, i = np.float32(bottom[x]), np.float32(bottom[x + 1]), np.float32(bottom[x + 2])
            left, centre, right = a + two * d + g, b + two * e + h, c + two * f + i
            upper, level, lower = a + two * b + c, d + two * e + f, g + two * h + i
            dx, dy = right - left, lower - upper
            sums[0, x] += e
            sums[1, x] += abs(dx)
            sums[2, x] += abs(dy)
            sums[3, x] += abs(left - two * centre + right)
            sums[4, x] += abs(upper - two * level + lower)
            sums[5, x] += abs(a - c - g + i)
            sums[6, x] += np.sqrt(dx * dx + dy * dy)
    means = np.zeros((7, width // cell), np.float32)
    share = np.float32(1 / (255 * cell * cell))
    for kind in range(7):
        for offset in range(cell):
            for column in range(width // cell):
                means[kind, column] += sums[kind, column * cell + offset] * share
    return means


@kernel
def _log_upper_triangle(eigenvalues: Array, eigenvectors: Array) -> Floats:
    size = len(eigenvalues)
    logarithms = np.log(eigenvalues + _REGULARISATION)
    triangle = np.empty(size * (size + 1) // 2, np.float32)
    place = 0
    for i in range(size):
        for j in range(i, size):
            total = 0.0
            for k in range(size):
                total += eigenvectors[i, k] * logarithms[k] * eigenvectors[j, k]
            # An off-diagonal entry occurs twice in the matrix. With the factor √2, the Euclidean
            # distance between vectors equals the Frobenius distance between matrices.
            triangle[place] = total if i == j else total * np.sqrt(2)
            place += 1
    return triangle
