"""Separable filters that downsample by two, in polyphase form.

The picture is first split into four planes, by the parity of row and column. Each pass of a filter
is then one long loop over contiguous numbers, which vectorises. A filter of n taps leaves the last
(n − 1) // 2 rows and columns of its result invalid.
"""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel, summing_kernel

Taps = tuple[np.float32, ...]
"""A filter's weights. As a tuple, their number is known when compiling and their loop unrolls."""


@kernel
def polyphase_split(image: Array) -> Floats:
    """Return a (2, 2, rows // 2, columns // 2) array whose [i, j] is image[i::2, j::2]."""
    planes = np.empty((2, 2, image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for row in range(2 * planes.shape[2]):
        line, even, odd = image[row], planes[row % 2, 0, row // 2], planes[row % 2, 1, row // 2]
        for x in range(len(even)):
            even[x], odd[x] = line[2 * x], line[2 * x + 1]
    return planes


@kernel
def filter_columns(planes: Floats, taps: Taps) -> Floats:
    """Filter the four planes of `polyphase_split` vertically, giving two planes."""
    return _correlate(planes.reshape(-1), taps, planes.shape[3]).reshape(planes.shape[1:])


@kernel
def filter_rows(planes: Floats, taps: Taps) -> Floats:
    """Filter the two planes of `filter_columns` horizontally, giving the downsampled result."""
    return _correlate(planes.reshape(-1), taps, 1).reshape(planes.shape[1:])


@summing_kernel
def mean_abs_and_std(band: Floats, margin: int) -> tuple[float, float]:
    """Return mean(|x|) and std(x), leaving out the last `margin` rows and columns."""
    rows, columns = band.shape[0] - margin, band.shape[1] - margin
    # Subtracting one of the values first avoids cancellation in float32 when the variance is small
    # and the mean is large.
    origin = band[0, 0]
    absolute = total = squares = 0.0
    for row in range(rows):
        line = band[row]
        line_abs = line_total = line_squares = np.float32(0)
        for x in range(columns):
            offset = line[x] - origin
            line_abs += abs(line[x])
            line_total += offset
            line_squares += offset * offset
        absolute, total, squares = (absolute + line_abs, total + line_total, squares + line_squares)
    count = rows * columns
    return absolute / count, np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@summing_kernel
def _correlate(phases: Floats, taps: Taps, stride: int) -> Floats:
    half = len(phases) // 2
    result = np.empty(half, np.float32)
    count = half - (len(taps) - 1) // 2 * stride
    for i in range(count):
        total = np.float32(0)
        for tap in range(len(taps)):
            total += taps[tap] * phases[np.uint64(tap % 2 * half + tap // 2 * stride + i)]
        result[i] = total
    result[count:] = 0
    return result
