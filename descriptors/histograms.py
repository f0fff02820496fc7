"""Counting codes, and turning counts into histograms that sum to 1."""

import numpy as np

from ..core.arrays import Array, Bytes, Floats
from ..core.compiled import kernel


def code_histogram(codes: Bytes) -> Floats:
    """Return the share of each of the 256 values in a 2-D array of bytes."""
    return shares(count_codes(np.ascontiguousarray(codes), codes.shape[1]))


def shares(counts: Array) -> Floats:
    """Flatten counts, of which at least one is not zero, and scale them to sum to 1."""
    return (counts.ravel() / counts.sum(dtype=np.float64)).astype(np.float32)


@kernel
def count_codes(codes: Bytes, columns: int) -> Array:
    """Count each of the 256 values in the first `columns` columns of a C-contiguous array."""
    # Neighbours often share a code. With one counter, each increment would wait for the last.
    counts = np.zeros((8, 256), np.uint32)
    for row in range(len(codes)):
        line = codes[row]
        for group in range(columns // 8):
            for lane in range(8):
                counts[lane, line[np.uint64(8 * group + lane)]] += 1
        for code in line[columns - columns % 8 : columns]:
            counts[0, code] += 1
    totals = counts[0]
    for lane in range(1, 8):
        for code in range(256):
            totals[code] += counts[lane, code]
    return totals
