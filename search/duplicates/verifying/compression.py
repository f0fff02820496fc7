"""How much a picture may have been altered by compression.

The measure is a *step*: the mean quantisation step of the lowest frequencies of a JPEG's
brightness. It is 0 for a lossless file, 2 at quality 90, 12 at quality 50 and 30 at quality 20.
"""

import numpy as np

from ....core.arrays import Array, Bytes
from ....core.decoding.formats.jpeg_segments import START_OF_SCAN, segments

UNKNOWN_STEP = 20.0
"""What is assumed of a lossy format that has no such table."""
WORST_STEP = 60.0
DEEP_STEP = -1.0
"""That of a lossless file with more than 8 bits a sample, which is better still."""

_TABLES = 0xDB
_ALWAYS_LOSSLESS = ("PNG", "BMP", "PNM", "TIFF", "RAW")
_PALETTE_PNG = 3
_STEPS = np.arange(3, 64)
_LEAST_BLOCKS, _SAMPLED_BLOCKS = 24, 1000
_WAVES = (np.cos(np.outer(range(8), np.arange(8) + 0.5) * np.pi / 8) / 2).astype(np.float32)
_WAVES[0] /= np.sqrt(2)
_ZIGZAG = sorted(range(64), key=lambda n: (d := n // 8 + n % 8, n if d % 2 else -n))


def stated_step(data: bytes, format: str) -> float:
    """Read the step from a file's header."""
    if format == "JPEG" and (table := jpeg_table(data)) is not None:
        return float(table.ravel()[_ZIGZAG[1:6]].mean())
    if format == "PNG" and data[25] == _PALETTE_PNG:
        return UNKNOWN_STEP
    is_lossless = format in _ALWAYS_LOSSLESS or (format == "WebP" and data[12:16] == b"VP8L")
    return 0.0 if is_lossless else UNKNOWN_STEP


def jpeg_table(data: bytes) -> Array | None:
    """Read a JPEG's steps for brightness, by vertical and horizontal frequency."""
    for marker, start, end in segments(data):
        if marker == _TABLES and end - start > 64:
            table = np.empty(64)
            table[_ZIGZAG] = np.frombuffer(data, ">u2" if data[start] >> 4 else "u1", 64, start + 1)
            return table.clip(1).reshape(8, 8)
        if marker == START_OF_SCAN:
            break
    return None


def quantises_alike(copy: Bytes, source: Bytes, table: Array) -> bool:
    """Whether a JPEG with this table, made from the `source`, would have the pixels of `copy`."""
    own, theirs = (np.rint(_spectra(grey) / table) for grey in (copy, source))
    # Rounding to whole levels would blur the finest steps.
    counted = ((own != 0) | (theirs != 0)) & (table >= 4)
    counted[:, 0, 0] = False
    return bool(counted.sum() >= _LEAST_BLOCKS and np.mean(own[counted] != theirs[counted]) < 0.12)


def evident_step(grey: Bytes) -> float:
    """Find the step of an earlier JPEG that these pixels were decoded from, or else 0.

    Its blocks' coefficients still lie near multiples of that step (Fan and de Queiroz, 2003).
    """
    spectra, found = _spectra(grey), []
    for values in spectra[:, 0, 1], spectra[:, 1, 0]:
        counts = np.bincount(np.rint(2 * np.abs(values)).astype(int).ravel())
        sizes = np.arange(len(counts)) / 2
        counted = counts * (sizes > _STEPS[:, None] / 2)
        near = (counted * np.cos(2 * np.pi * sizes / _STEPS[:, None])).sum(1)
        totals = counted.sum(1)
        found.append(_STEPS[(totals >= _LEAST_BLOCKS) & (near > 0.55 * totals)].max(initial=0))
    return float(min(found))


def _spectra(grey: Bytes) -> Array:
    """The cosine transforms of some of a picture's blocks of 8 × 8, as JPEG computes them."""
    rows, columns = (side // 8 for side in grey.shape)
    blocks = grey[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)
    stride = int(np.sqrt(rows * columns / _SAMPLED_BLOCKS)) + 1
    return _WAVES @ blocks[::stride, ::stride].reshape(-1, 8, 8).astype(np.float32) @ _WAVES.T
