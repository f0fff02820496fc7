"""Separable filters that are evaluated at every second row and column.

The picture is first dealt into four planes, by the parity of row and column. Each pass of a filter
is then one long loop over adjacent numbers, which vectorises. A filter of n taps leaves the last
(n − 1) // 2 rows and columns of its result meaningless.
"""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel, summing_kernel

Taps = tuple[np.float32, ...]
"""A filter's weights. As a tuple, their number is known when compiling and their loop unrolls."""


@kernel
def deal(image: Array) -> Floats:
    """Return the (2, 2, rows // 2, columns // 2) planes of a picture."""
    planes = np.empty((2, 2, image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for row in range(2 * planes.shape[2]):
        line, even, odd = image[row], planes[row % 2, 0, row // 2], planes[row % 2, 1, row // 2]
        for x in range(len(even)):
            even[x], odd[x] = line[2 * x], line[2 * x + 1]
    return planes


@kernel
def filter_down(planes: Floats, taps: Taps) -> Floats:
    """Correlate the columns of what `deal` returned, leaving two planes."""
    return _correlate(planes.reshape(-1), taps, planes.shape[3]).reshape(planes.shape[1:])


@kernel
def filter_across(planes: Floats, taps: Taps) -> Floats:
    """Correlate the rows of what `filter_down` returned, leaving one plane."""
    return _correlate(planes.reshape(-1), taps, 1).reshape(planes.shape[1:])


@summing_kernel
def size_and_spread(band: Floats, margin: int) -> tuple[float, float]:
    """Return the mean magnitude and standard deviation, without the last rows and columns."""
    rows, columns = band.shape[0] - margin, band.shape[1] - margin
    # Measured from one of the values, a small spread round a large mean survives float32.
    origin = band[0, 0]
    size = total = squares = 0.0
    for row in range(rows):
        line = band[row]
        line_size = line_total = line_squares = np.float32(0)
        for x in range(columns):
            offset = line[x] - origin
            line_size += abs(line[x])
            line_total += offset
            line_squares += offset * offset
        size, total, squares = size + line_size, total + line_total, squares + line_squares
    count = rows * columns
    return size / count, np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@summing_kernel
def _correlate(halves: Floats, taps: Taps, stride: int) -> Floats:
    half = len(halves) // 2
    result = np.empty(half, np.float32)
    count = half - (len(taps) - 1) // 2 * stride
    for i in range(count):
        total = np.float32(0)
        for tap in range(len(taps)):
            total += taps[tap] * halves[np.uint64(tap % 2 * half + tap // 2 * stride + i)]
        result[i] = total
    result[count:] = 0
    return result
