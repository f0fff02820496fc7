"""A picture's keypoints with their binary signatures, and how they are packed for storage.

A signature is 64 bits: the signs of 64 linear projections of the keypoint's SIFT-like histogram.
Signatures are compared by Hamming distance. `training.py` learns the projections.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from .detection import scale_space, strongest_blobs
from .patches import MIRRORED, oriented_histograms

_PROJECTION = np.load(Path(__file__).with_name("projection.npy"))
_DIRECTIONS, _OFFSETS = _PROJECTION[:-1], _PROJECTION[-1]

# A keypoint's frame is quantised to 32 bits: 10 for x, 10 for y, 6 for log₂ sigma, 6 for the angle.
_LEVELS = np.array([1024, 1024, 64, 64])
_SHIFTS = np.array([0, 10, 20, 26])
_OCTAVES = 8

# Enlarging a small picture finds its finest blobs. Any further, it would find only artefacts.
_MAX_ZOOM = 2.5
_LONGEST_SIDE = 4096


def _sign_bits(values: Array) -> Array:
    return np.packbits(values > 0, axis=1, bitorder="little").view("<u8")[:, 0]


MIRROR_BITS = _sign_bits(-(_DIRECTIONS * _DIRECTIONS[MIRRORED]).sum(0)[None])[0]
"""The bits of a signature that change when the picture is mirrored."""


@dataclass(frozen=True)
class Features:
    """Keypoints, best first. Lengths are in the pixels of the picture as resized for detection."""

    size: tuple[int, int]
    """That picture's width and height."""
    frames: Floats
    """Rows of (x, y, sigma, angle). The picture's top left corner is (0, 0)."""
    signatures: Array
    """One uint64 for each. The fewer bits differ, the more alike two keypoints look."""
    margins: Floats | None = None
    """Shape (keypoints, 64): each projection's absolute value. A small one is an unreliable bit.

    Margins are not stored, so they are None for an indexed image.
    """

    def __len__(self) -> int:
        return len(self.frames)

    def packed(self, capacity: int) -> Bytes:
        """Serialise as signatures, frames, size and count, padded to `capacity` keypoints."""
        x, y, sigma, angle = self.frames.T
        turns = angle / (2 * np.pi) % 1
        fractions = np.c_[x / self.size[0], y / self.size[1], np.log2(sigma) / _OCTAVES, turns]
        levels = np.clip((fractions * _LEVELS).astype(np.int64), 0, _LEVELS - 1)
        packed = np.zeros(packed_size(capacity), np.uint8)
        signatures, frames, header = _parts(packed)
        signatures[: len(self)], frames[: len(self)] = (self.signatures, (levels << _SHIFTS).sum(1))
        header[:] = *self.size, len(self)
        return packed

    @classmethod
    def unpacked(cls, packed: Array) -> "Features":
        """The reverse of `packed`, up to rounding. The bytes may be numbers of any type."""
        signatures, coded, header = _parts(packed.astype(np.uint8))
        width, height, count = header.tolist()
        levels = coded[:count, None] >> _SHIFTS & (_LEVELS - 1)
        frames = ((levels + 0.5) * ((width, height, _OCTAVES, 2 * np.pi) / _LEVELS)).astype("f4")
        frames[:, 2] = np.exp2(frames[:, 2])
        return cls((width, height), frames, signatures[:count])


def packed_size(capacity: int) -> int:
    """How many bytes `Features.packed` returns."""
    return 12 * capacity + 6


def _parts(packed: Bytes) -> tuple[Array, Array, Array]:
    capacity = len(packed) // 12
    return (
        packed[: 8 * capacity].view("<u8"),
        packed[8 * capacity : -6].view("<u4"),
        packed[-6:].view("<u2"),
    )


def find_features(grey: Bytes, area: int, count: int, rival: float = 1) -> Features:
    """Detect and describe a picture's keypoints.

    Args:
        grey: The picture, of shape (rows, columns).
        area: The picture is resized towards this many pixels first.
        count: The most blobs to keep.
        rival: A blob gets a second keypoint if its orientation histogram has a second peak higher
            than this fraction of the first (SIFT uses 0.8). At 1, none does.
    """
    zoom = min(np.sqrt(area / grey.size), _MAX_ZOOM, _LONGEST_SIDE / max(grey.shape))
    size = max(round(grey.shape[1] * zoom), 1), max(round(grey.shape[0] * zoom), 1)
    octaves = scale_space(grey, size)
    frames, histograms = oriented_histograms(octaves, *strongest_blobs(octaves, count), rival)
    frames[:, :2] += 0.5  # Pixel i has its centre at i + 0.5.
    values = histograms @ _DIRECTIONS + _OFFSETS
    return Features(size, frames, _sign_bits(values), np.abs(values))
