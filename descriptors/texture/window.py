"""The 3×3 window that local patterns share.

    I6 I7 I8
    I5 Ic I1      code = Σ bit_i · 2^(i−1)
    I4 I3 I2

A pattern's kernel runs over the picture as one long row, so that its loop vectorises whatever the
width. It returns (patterns, rows − 2, columns) codes. The last two columns, whose windows wrap
round the edge, mean nothing.
"""

from collections.abc import Callable

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ..histograms import count_codes


def pad_to(image: Array, side: int) -> Array:
    """Repeat the edges of a picture that has fewer than `side` rows or columns."""
    if min(image.shape) >= side:
        return image
    missing = [max(0, side - length) for length in image.shape]
    padded = np.pad(image, [(count // 2, count - count // 2) for count in missing], "edge")
    # Numba treats read-only arrays as another type. Matching the flag avoids a second compilation.
    padded.flags.writeable = image.flags.writeable
    return padded


def pattern_histograms(patterns: Callable[[Array], Bytes], image: Array) -> Floats:
    """Return the normalised 256-bin histograms of a kernel's patterns, concatenated."""
    return _histograms(patterns(pad_to(image, 3)))


@kernel
def windows(image: Array) -> tuple[Array, ...]:
    """Return Ic, I1, …, I8 of every window, as nine flat views of a C-contiguous picture."""
    width = image.shape[1]
    flat = image.reshape(-1)
    top, middle, bottom = flat, flat[width:], flat[2 * width :]
    count = len(bottom) - 2
    return (
        middle[1 : count + 1],
        middle[2:],
        bottom[2:],
        bottom[1:],
        bottom[0:],
        middle[0:],
        top[0:],
        top[1:],
        top[2:],
    )


@kernel
def empty_codes(image: Array, patterns: int) -> tuple[Bytes, Bytes]:
    """Allocate a kernel's result. Return it, and a view of it with one flat row per pattern."""
    codes = np.empty((patterns, image.shape[0] - 2, image.shape[1]), np.uint8)
    return codes, codes.reshape(patterns, -1)


@kernel
def pack(
    b1: bool, b2: bool, b3: bool, b4: bool, b5: bool, b6: bool, b7: bool, b8: bool
) -> np.uint8:
    """Pack eight bits into a code. It is a uint8, so that the caller's SIMD loop works on bytes."""
    return np.uint8(b1 | b2 << 1 | b3 << 2 | b4 << 3 | b5 << 4 | b6 << 5 | b7 << 6 | b8 << 7)


@kernel
def _histograms(codes: Bytes) -> Floats:
    patterns, rows, columns = codes.shape
    histograms = np.empty(256 * patterns, np.float32)
    for pattern in range(patterns):
        counts = count_codes(codes[pattern], columns - 2)
        for code in range(256):
            histograms[256 * pattern + code] = counts[code] / (rows * (columns - 2))
    return histograms
