"""Quadtree segmentation into smooth blocks and detailed 4×4 blocks, with edge templates."""

import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel

SIDES = (16, 8, 4)
DETAILED = len(SIDES)


def _templates() -> Floats:
    y, x = np.indices((4, 4)).reshape(2, 16)
    edges = [(x, (1, 2, 3)), (y, (1, 2, 3)), (x + y, (2, 3, 4, 5)), (x - y, (-1, 0, 1, 2))]
    bright = np.array([position >= start for position, starts in edges for start in starts])
    return np.where(np.vstack([bright, ~bright]), 1, -1).astype(np.float32)


TEMPLATES = _templates()
"""28 straight edges through a 4×4 block, as rows of +1 for bright and −1 for dark."""


@kernel
def split(grey: Bytes, threshold: float) -> Array:
    """Return the top, left, side and kind of each leaf of a picture of whole 16×16 tiles.

    A block is cut in four while the variance of its grey levels, from 0 to 1, is over `threshold`.
    A smooth leaf's kind is its side's place in `SIDES`; a 4×4 one that is not smooth is `DETAILED`.
    """
    leaves = np.empty((grey.size // 16, 4), np.int32)
    pending = [
        (top, left, 0) for top in range(0, len(grey), 16) for left in range(0, grey.shape[1], 16)
    ]
    count = 0
    while pending:
        top, left, depth = pending.pop()
        side = SIDES[depth]
        smooth = _variance(grey[top : top + side, left : left + side]) <= threshold * 255**2
        if smooth or side == SIDES[-1]:
            leaf = leaves[count]
            leaf[0], leaf[1], leaf[2], leaf[3] = top, left, side, depth if smooth else DETAILED
            count += 1
        else:
            for quarter in range(4):
                down, across = quarter // 2 * side // 2, quarter % 2 * side // 2
                pending.append((top + down, left + across, depth + 1))
    return leaves[:count]


@kernel
def thumbnails(image: Bytes, leaves: Array) -> Floats:
    """Average each leaf of a (rows, columns, channels) picture to one row of 4×4×channels."""
    channels = image.shape[2]
    blocks = np.zeros((len(leaves), 4, 4, channels), np.float32)
    for i in range(len(leaves)):
        top, left, side = leaves[i, 0], leaves[i, 1], leaves[i, 2]
        halvings = side // 8
        share = np.float32(16 / side**2)
        for y in range(side):
            for x in range(side):
                for c in range(channels):
                    blocks[i, y >> halvings, x >> halvings, c] += (
                        share * image[top + y, left + x, c]
                    )
    return blocks.reshape(len(leaves), 16 * channels)


def nearest_templates(blocks: Floats) -> Array:
    """Binarise rows of 16 grey levels at their mean; return the template that differs least."""
    bright = blocks >= blocks.mean(axis=1, keepdims=True)
    # This product is the number of pixels that agree with each template, minus 8.
    return ((bright - np.float32(0.5)) @ TEMPLATES.T).argmax(axis=1)


@kernel
def _variance(block: Bytes) -> float:
    total = squares = 0
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            level = np.int64(block[row, column])
            total, squares = total + level, squares + level * level
    return (squares * block.size - total * total) / block.size**2
