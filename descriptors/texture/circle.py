"""Circular local binary patterns, whose bits rotate when the picture does."""

import math

import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import inlined, kernel
from ..histograms import count_codes, l1_normalised
from .window import pack, pad_to

MAX_RADIUS = 16


def circle_histogram(grey: Bytes, radius: int) -> Floats:
    """Return the share of each of the 256 codes of eight points round each pixel.

    The bits are in the order of `window.py`. The four diagonal points are interpolated bilinearly.
    """
    grey = pad_to(grey, 2 * radius + 1)
    return l1_normalised(count_codes(_patterns(grey, radius), grey.shape[1] - 2 * radius))


@inlined
def _diagonal_bit(
    near: int, beside: int, below: int, far: int, centre: int, weights: tuple[np.float32, ...]
) -> bool:
    # Whether the bilinear interpolation of four pixels is at least the centre. Interpolating their
    # integer differences from the centre gives exactly 0 on a flat patch, with no rounding error.
    c = np.float32(centre)
    total = weights[0] * (np.float32(near) - c) + weights[2] * (np.float32(far) - c)
    return bool(total + weights[1] * (np.float32(beside + below) - (c + c)) >= np.float32(0))


@kernel
def _patterns(grey: Bytes, radius: int) -> Bytes:
    rows, width = grey.shape
    flat, middle = grey.reshape(-1), radius * width + radius
    offset = int(radius / math.sqrt(2))
    part = radius / math.sqrt(2) - offset
    weights = (np.float32((1 - part) ** 2), np.float32(part * (1 - part)), np.float32(part**2))
    codes = np.empty((rows - 2 * radius, width), np.uint8)
    line, centres = codes.reshape(-1)[: codes.size - 2 * radius], flat[middle:]
    east, south = flat[middle + radius :], flat[middle + radius * width :]
    west, north = flat[middle - radius :], flat[radius:]
    for x in range(len(line)):
        c = centres[x]
        line[x] = pack(
            east[x] >= c, False, south[x] >= c, False, west[x] >= c, False, north[x] >= c, False
        )
    for bit, down, across in ((2, width, 1), (8, width, -1), (32, -width, -1), (128, -width, 1)):
        start = middle + offset * (down + across)
        near, beside = flat[start:], flat[start + across :]
        below, far = flat[start + down :], flat[start + down + across :]
        for x in range(len(line)):
            line[x] |= bit * _diagonal_bit(
                near[x], beside[x], below[x], far[x], centres[x], weights
            )
    return codes
