"""The 64 colours that coherence vectors and correlograms count."""

import numpy as np

from ...core.arrays import Bytes
from ...core.compiled import kernel

COLORS = 64


@kernel
def quantise(rgb: Bytes) -> Bytes:
    """Return each pixel's colour: 16·r + 4·g + b, with every channel cut to four levels."""
    flat = rgb.reshape(-1)
    colors = np.empty(len(flat) // 3, np.uint8)
    for i in range(len(colors)):
        colors[i] = (flat[3 * i] >> 6) << 4 | (flat[3 * i + 1] >> 6) << 2 | flat[3 * i + 2] >> 6
    return colors.reshape(rgb.shape[:2])
