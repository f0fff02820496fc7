"""Counting codes, and turning counts into histograms that sum to 1."""

import numpy as np

from ..core.arrays import Array, Bytes, Floats
from ..core.compiled import inlined, kernel


def code_histogram(codes: Bytes) -> Floats:
    """Return the normalised histogram of the 256 values in a 2-D array of bytes."""
    return l1_normalised(count_codes(np.ascontiguousarray(codes), codes.shape[1]))


def l1_normalised(counts: Array) -> Floats:
    """Flatten counts, of which at least one is not zero, and normalise them to sum to 1.

    >>> l1_normalised(np.array([[1, 3], [0, 4]])).tolist()
    [0.125, 0.375, 0.0, 0.5]
    """
    return (counts.ravel() / counts.sum(dtype=np.float64)).astype(np.float32)


@kernel
def count_codes(codes: Bytes, columns: int) -> Array:
    """Count each of the 256 values in the first `columns` columns of a C-contiguous array."""
    return count_values(codes, columns, 256)


@inlined
def count_values(values: Array, columns: int, size: int) -> Array:
    """Count each unsigned value below `size` in the first `columns` columns, within a kernel."""
    # Adjacent pixels often have the same value, and the processor stalls on consecutive increments
    # of one counter. Eight interleaved histograms avoid that, and are summed at the end.
    counts = np.zeros((8, size), np.uint32)
    for row in range(len(values)):
        line = values[row]
        for group in range(columns // 8):
            for lane in range(8):
                counts[lane, line[np.uint64(8 * group + lane)]] += 1
        for value in line[columns - columns % 8 : columns]:
            counts[0, value] += 1
    totals = counts[0]
    for lane in range(1, 8):
        for value in range(size):
            totals[value] += counts[lane, value]
    return totals
