"""What bags of visual words share, whichever local descriptor they count."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from ...core.arrays import Array, Bytes, Floats, State
from ...core.compiled import kernel
from ...core.errors import require_range, unknown
from ...core.pixels import Pixels
from ..base import FittedDescriptor
from ..histograms import l1_normalised
from .codebook import kmeans, nearest_words, sample_rows

Points = Literal["detected", "dense"]

Patches = tuple[Floats, Floats]
"""Each patch's x, y and half-width in pixels, and its descriptor, of at most unit length."""

_PATCHES_PER_IMAGE = 200
"""How many of each sampled image's patches the codebook is fitted on."""
# Brightness, red against green, and yellow against blue. The weights make a clear change of hue
# count about as much as a change of structure.
_OPPONENT_COLORS = np.array([[1, 1, 1], [4, -4, 0], [2, 2, -4]], np.float32).T / np.float32(3 * 255)


@dataclass(frozen=True)
class VisualWords(FittedDescriptor):
    """The share of a picture's patches that is nearest to each word of a k-means codebook."""

    sample_size = 300

    points: Points = "dense"
    color: bool = False
    words: int = 512
    power: float = 1.0

    def __post_init__(self) -> None:
        if self.points not in get_args(Points):
            raise unknown("kind of points", self.points, get_args(Points))
        require_range("The number of words", self.words, 2, 4096)
        require_range("The power of the counts", self.power, 0, 1)

    @property
    def size(self) -> int:
        return self.words

    @abstractmethod
    def patches(self, grey: Bytes) -> Patches:
        """Find and describe the patches that `points` asks for. There may be none."""

    def features(self, pixels: Pixels) -> Floats:
        """Return one row for each patch, and at least one."""
        places, vectors = self.patches(pixels.grey)
        if not len(vectors):
            # A picture without detail is one blank patch.
            rows, columns = pixels.shape
            places = np.array([[columns / 2, rows / 2, max(rows, columns)]], np.float32)
            vectors = np.zeros((1, vectors.shape[1]), np.float32)
        if self.color:
            colors = _mean_colors(cv2.integral(pixels.rgb), places)
            return np.hstack([vectors, colors @ _OPPONENT_COLORS], dtype=np.float32)
        return vectors

    def gather(self, pixels: Pixels) -> Array:
        return sample_rows(self.features(pixels), _PATCHES_PER_IMAGE).astype(np.float16)

    def fit(self, gathered: Sequence[Array]) -> State:
        vectors = sample_rows(np.concatenate(gathered), _PATCHES_PER_IMAGE * self.sample_size)
        # A larger codebook has fewer vectors to each word, and settles in fewer rounds.
        return {"codebook": kmeans(vectors, self.words, rounds=12 if self.words <= 1024 else 5)}

    def describe(self, pixels: Pixels) -> Floats:
        return self.histogram(nearest_words(self.features(pixels), self.state["codebook"]))

    def histogram(self, nearest: Array) -> Floats:
        """Return the vector of a picture, given the nearest word to each of its patches."""
        counts = np.bincount(nearest, minlength=self.words)
        # A word that does not occur stays at 0 even for the power 0, which records presence alone.
        return l1_normalised(np.where(counts, counts ** float(self.power), 0))


def grid(rows: float, columns: float, limit: int, min_step: float) -> tuple[Array, Array]:
    """Return the y and the x of a centred grid of about `limit` points over 0…rows, 0…columns.

    The points are no closer than `min_step`. The limit bounds the cost of a picture of any size.
    """
    step = max(min_step, (rows * columns / limit) ** 0.5, max(rows, columns) / limit)
    ys, xs = (np.arange(side % step / 2, side + 1e-6, step) for side in (rows, columns))
    return ys, xs


@kernel
def _mean_colors(sums: Array, places: Floats) -> Floats:
    """Average the central half of each patch, from the (rows + 1, columns + 1, 3) integral."""
    rows, columns = sums.shape[0] - 1, sums.shape[1] - 1
    colors = np.empty((len(places), 3), np.float32)
    for i in range(len(places)):
        x, y = min(int(places[i, 0]), columns - 1), min(int(places[i, 1]), rows - 1)
        reach = int(min(places[i, 2] / 2, 1000))
        left, right = max(x - reach, 0), min(x + reach + 1, columns)
        top, bottom = max(y - reach, 0), min(y + reach + 1, rows)
        for c in range(3):
            # The integral image of a large picture overflows. Truncating to 32 bits undoes that.
            total = np.int32(
                sums[bottom, right, c]
                - sums[bottom, left, c]
                - sums[top, right, c]
                + sums[top, left, c]
            )
            colors[i, c] = total / ((right - left) * (bottom - top))
    return colors
