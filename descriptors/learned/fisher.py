"""A Fisher vector of colour, texture and position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats, State
from ...core.compiled import kernel
from ...core.errors import require_range
from ...core.pixels import Pixels
from ..base import FittedDescriptor
from ..texture.covariance import MEASUREMENTS, cell_measurements
from .codebook import kmeans, nearest_words, sample_rows

_SIDE = 256
_CELLS_PER_IMAGE = 150


@dataclass(frozen=True)
class Fisher(FittedDescriptor):
    """How a picture's patches of colour and texture depart from the collection's usual ones.

    The cells that `covariance` measures, here at 256×256, are decorrelated and each given to the
    nearest of `words` k-means centres. With u a cell's offset from its centre in standard
    deviations, and p the centre's share of all cells, the vector holds Σ u / √p and
    Σ (u² − 1) / √(2p) for each centre, square-rooted and scaled to unit length (Perronnin, Sánchez
    and Mensink, 2010, with hard assignment).

    Choose it beside `covariance`, as the set `best` does, for scenes made of several materials.
    """

    values = "unit"
    distances = ("cosine",)
    sample_size = 300

    words: int = 16

    def __post_init__(self) -> None:
        require_range("The words of fisher", self.words, 1, 256)

    @property
    def size(self) -> int:
        return 2 * self.words * MEASUREMENTS

    def gather(self, pixels: Pixels) -> Array:
        return sample_rows(cell_measurements(pixels, _SIDE).T, _CELLS_PER_IMAGE)

    def fit(self, gathered: Sequence[Array]) -> State:
        cells = np.concatenate(gathered)
        variances, axes = np.linalg.eigh(np.cov(cells.T))
        # Partial whitening, by the fourth root of the variance. Full whitening would amplify noise.
        projection = (axes / (variances + 0.01 * variances[-1]) ** 0.25).astype(np.float32)
        points = cells @ projection
        codebook = kmeans(points, self.words)
        nearest = nearest_words(points, codebook)
        counts = np.bincount(nearest, minlength=len(codebook)).clip(1)[:, None]
        squares = np.zeros(codebook.shape)
        np.add.at(squares, nearest, (points - codebook[nearest]) ** 2)
        # The added floor avoids dividing by zero for a constant feature, such as chroma in grey.
        spreads = np.sqrt(squares / counts) + 0.05 * points.var(axis=0).mean() ** 0.5
        return {
            "projection": projection,
            "codebook": codebook,
            "spreads": spreads.astype(np.float32),
            "shares": (counts / len(points)).astype(np.float32),
        }

    def describe(self, pixels: Pixels) -> Array:
        codebook = self.state["codebook"]
        points = cell_measurements(pixels, _SIDE).T @ self.state["projection"]
        sums = _gradients(points, nearest_words(points, codebook), codebook, self.state["spreads"])
        # A small sample can give fewer than `words` centres. The missing ones stay zero.
        vector = np.zeros((2, self.words, MEASUREMENTS), np.float32)
        vector[:, : len(codebook)] = sums / np.sqrt(self.state["shares"])
        vector = np.sign(vector) * np.sqrt(np.abs(vector))
        return vector.ravel() / np.linalg.norm(vector)


@kernel
def _gradients(points: Floats, nearest: Array, codebook: Floats, spreads: Floats) -> Array:
    """Return Σ u and Σ (u² − 1) / √2 for each centre, with u as in `Fisher`."""
    sums = np.zeros((2, len(codebook), points.shape[1]))
    for i in range(len(points)):
        word = nearest[i]
        for j in range(points.shape[1]):
            offset = (points[i, j] - codebook[word, j]) / spreads[word, j]
            sums[0, word, j] += offset
            sums[1, word, j] += (offset * offset - 1) * 0.5**0.5
    return sums
