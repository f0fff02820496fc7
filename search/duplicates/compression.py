"""How much a picture may have been altered by compression.

The measure is a *step*: the mean quantisation step of the lowest frequencies of a JPEG's
brightness. It is 0 for a lossless file, 2 at quality 90, 12 at quality 50 and 30 at quality 20.
"""

import numpy as np

from ...core.arrays import Bytes
from ...core.decoding.formats.jpeg_segments import START_OF_SCAN, segments

UNKNOWN_STEP = 20.0
"""What is assumed of a lossy format that has no such table."""

_TABLES = 0xDB
_ALWAYS_LOSSLESS = ("PNG", "BMP", "PNM", "TIFF", "RAW")
_PALETTE_PNG = 3
_STEPS = np.arange(3, 64)
_LEAST_BLOCKS = 24


def stated_step(data: bytes, format: str) -> float:
    """Read the step from a file's header."""
    if format == "JPEG":
        for marker, start, _ in segments(data):
            if marker == _TABLES:
                kind = ">u2" if data[start] >> 4 else "u1"
                return float(np.frombuffer(data, kind, 6, start + 1)[1:].mean())
            if marker == START_OF_SCAN:
                break
    if format == "PNG" and data[25] == _PALETTE_PNG:
        return UNKNOWN_STEP
    is_lossless = format in _ALWAYS_LOSSLESS or (format == "WebP" and data[12:16] == b"VP8L")
    return 0.0 if is_lossless else UNKNOWN_STEP


def evident_step(grey: Bytes) -> float:
    """Find the step of an earlier JPEG that these pixels were decoded from, or else 0.

    Its blocks' coefficients still lie near multiples of that step (Fan and de Queiroz, 2003).
    """
    rows, columns = (min(side, 1024) // 8 for side in grey.shape)
    blocks = grey[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).astype(np.float32)
    wave = np.cos((np.arange(8) + 0.5) * np.pi / 8) / np.sqrt(32)
    found = []
    for values in (blocks.sum(1) @ wave, blocks.sum(3).swapaxes(1, 2) @ wave):
        counts = np.bincount(np.rint(2 * np.abs(values)).astype(int).ravel())
        sizes = np.arange(len(counts)) / 2
        counted = counts * (sizes > _STEPS[:, None] / 2)
        near = (counted * np.cos(2 * np.pi * sizes / _STEPS[:, None])).sum(1)
        totals = counted.sum(1)
        found.append(_STEPS[(totals >= _LEAST_BLOCKS) & (near > 0.55 * totals)].max(initial=0))
    return float(min(found))
