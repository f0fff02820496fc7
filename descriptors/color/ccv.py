"""Colour coherence vectors."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import Descriptor
from ..histograms import l1_normalised
from .palette import COLORS, quantise


@dataclass(frozen=True)
class CCV(Descriptor):
    """Which colours are present, with large patches and scattered specks counted apart.

    The picture is averaged over 3×3 pixels and cut to 4×4×4 RGB colours. A pixel is coherent if its
    8-connected region of one colour covers at least the share `area` of the picture. The vector is
    the share of pixels that are coherent, for each colour, and then the share that are not (Pass,
    Zabih and Miller, 1996).

    Choose it in place of `rgb` to tell one red wall from many red flowers.
    """

    area: float = 0.01

    def __post_init__(self) -> None:
        require_range("The area of ccv", self.area, 0, 1)

    @property
    def size(self) -> int:
        return 2 * COLORS

    def describe(self, pixels: Pixels) -> Floats:
        colors = quantise(np.asarray(cv2.blur(pixels.rgb, (3, 3)), np.uint8))
        return l1_normalised(_coherence(colors, float(self.area * colors.size)))


@kernel
def _coherence(colors: Bytes, min_area: float) -> Array:
    """Count each colour's pixels in regions of at least `min_area`, and then in smaller ones."""
    # Connected components are found on horizontal runs of one colour, which are far fewer than the
    # pixels.
    flat, starts = colors.reshape(-1), _run_starts(colors)
    parents = _connect_runs(flat, starts, colors.shape[1])
    areas = np.zeros(len(parents), np.int64)
    counts = np.zeros((2, COLORS), np.int64)
    # A parent precedes its children, so a backward pass has summed a run's subtree on reaching it.
    for run in range(len(parents) - 1, -1, -1):
        area = areas[run] + starts[run + 1] - starts[run]
        if parents[run] == run:
            counts[int(area < min_area), flat[starts[run]]] += area
        else:
            areas[parents[run]] += area
    return counts


@kernel
def _run_starts(colors: Bytes) -> Array:
    """Return where each run begins in the flattened picture, and then the picture's size."""
    rows, columns = colors.shape
    starts = np.empty(colors.size + 1, np.uint32)
    count = 0
    for row in range(rows):
        line, previous = colors[row], np.uint8(COLORS)
        for x in range(columns):
            # Branch-free, since run ends are unpredictable: the slot is overwritten until one
            # starts.
            starts[np.uint64(count)] = row * columns + x
            count += line[x] != previous
            previous = line[x]
    starts[count] = colors.size
    return starts[: count + 1]


@kernel
def _connect_runs(flat: Bytes, starts: Array, columns: int) -> Array:
    """Union-find over 8-connected runs of equal colour.

    Return each run's parent: an earlier run of its region, or itself if it is the first.
    """
    parents = np.empty(len(starts) - 1, np.uint32)
    first = row_start = 0
    for run in range(len(parents)):
        start, end = starts[run], starts[run + 1]
        if start == row_start + columns:
            row_start = start
        parents[run] = root = run
        # The pixels of the row above that touch this run, corners included.
        left, right = max(start - 1, row_start) - columns, min(end + 1 - columns, row_start)
        while starts[first + 1] <= left:
            first += 1
        above = first
        while row_start and starts[above] < right:
            if flat[starts[above]] == flat[start]:
                other = above
                while parents[other] != other:
                    parents[other] = parents[parents[other]]
                    other = parents[other]
                parents[max(root, other)] = min(root, other)
                root = min(root, other)
            above += 1
    return parents
