"""A picture's keypoints, each with a signature of 64 bits, and how they are packed for storage."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from .detection import scale_space, strongest_blobs
from .patches import MIRRORED, oriented_histograms

_PROJECTION = np.load(Path(__file__).with_name("projection.npy"))
_DIRECTIONS, _OFFSETS = _PROJECTION[:-1], _PROJECTION[-1]

# A frame is packed into 32 bits: x, y, the logarithm of sigma, and the angle.
_STEPS = np.array([1024, 1024, 64, 64])
_SHIFTS = np.array([0, 10, 20, 26])
_OCTAVES = 8

# Enlarging a small picture finds its finest blobs. Any further, it would find only artefacts.
_GREATEST_ZOOM = 2.5
_LONGEST_SIDE = 4096


def _signs(values: Array) -> Array:
    return np.packbits(values > 0, axis=1, bitorder="little").view("<u8")[:, 0]


MIRROR_BITS = _signs(-(_DIRECTIONS * _DIRECTIONS[MIRRORED]).sum(0)[None])[0]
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
    """How far each bit was from being the other, which is not stored. Shape (keypoints, 64)."""

    def __len__(self) -> int:
        return len(self.frames)

    def packed(self, room: int) -> Bytes:
        """Return bytes with `room` for some keypoints: signatures, frames, size and count."""
        x, y, sigma, angle = self.frames.T
        turns = angle / (2 * np.pi) % 1
        shares = np.c_[x / self.size[0], y / self.size[1], np.log2(sigma) / _OCTAVES, turns]
        steps = np.clip((shares * _STEPS).astype(np.int64), 0, _STEPS - 1)
        packed = np.zeros(packed_size(room), np.uint8)
        signatures, frames, header = _parts(packed)
        signatures[: len(self)], frames[: len(self)] = self.signatures, (steps << _SHIFTS).sum(1)
        header[:] = *self.size, len(self)
        return packed

    @classmethod
    def unpacked(cls, packed: Array) -> "Features":
        """The reverse of `packed`, up to rounding. The bytes may be numbers of any type."""
        signatures, coded, header = _parts(packed.astype(np.uint8))
        width, height, count = header.tolist()
        steps = coded[:count, None] >> _SHIFTS & (_STEPS - 1)
        frames = ((steps + 0.5) * ((width, height, _OCTAVES, 2 * np.pi) / _STEPS)).astype("f4")
        frames[:, 2] = np.exp2(frames[:, 2])
        return cls((width, height), frames, signatures[:count])


def packed_size(room: int) -> int:
    """How many bytes `Features.packed` returns."""
    return 12 * room + 6


def _parts(packed: Bytes) -> tuple[Array, Array, Array]:
    room = len(packed) // 12
    return (
        packed[: 8 * room].view("<u8"),
        packed[8 * room : -6].view("<u4"),
        packed[-6:].view("<u2"),
    )


def find_features(grey: Bytes, area: int, count: int, rival: float = 1) -> Features:
    """Describe the `count` best blobs of a picture, resized towards `area` pixels.

    With `rival` below 1, a blob whose second direction is that strong is described both ways.
    """
    zoom = min(np.sqrt(area / grey.size), _GREATEST_ZOOM, _LONGEST_SIDE / max(grey.shape))
    size = max(round(grey.shape[1] * zoom), 1), max(round(grey.shape[0] * zoom), 1)
    octaves = scale_space(grey, size)
    frames, histograms = oriented_histograms(octaves, *strongest_blobs(octaves, count), rival)
    frames[:, :2] += 0.5  # From the pixels' numbers to their centres.
    values = histograms @ _DIRECTIONS + _OFFSETS
    return Features(size, frames, _signs(values), np.abs(values))
