"""One short vector for each image, whose Euclidean distances stand for the index's fused ones."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..core.arrays import Array, Floats
from ..core.progress import Progress
from ..search.ranking.scoring import Scorer
from ..store.gallery import Vectors
from ..store.index import Index
from ..store.records import image_of
from .dataset import NONE, Dataset

_COMPONENTS = 128
_SAMPLE = 1024
_FARTHEST = 1e4


def embed(data: Dataset, progress: Progress, descriptors: list[str] | None = None) -> Array:
    """Return a row of 16-bit floats for each image: NaN if the index lacks its vectors.

    The descriptors are weighted as in a search, joined, and reduced to their principal components.
    A last value is the length of what those leave out. A tiled image is the mean of its tiles.
    """
    if not data.index.ranking_descriptors:
        return np.full((len(data), 1), np.nan, np.float16)
    scorer = Scorer(data.index, descriptors)
    progress.stage("Reading the vectors", len(data))
    pages, first = _pages(data, scorer), []
    for page in pages:
        first.append(page)
        if sum(len(rows) for rows, _ in first) >= _SAMPLE:
            break
    points = np.zeros((len(data), _COMPONENTS + 1), np.float16)
    seen = np.zeros(len(data), bool)
    if first:
        # Keys are hashes, so the first rows are a random sample.
        parts = zip(*(vectors for _, vectors in first), strict=True)
        project = _Projection([np.concatenate(part)[:_SAMPLE] for part in parts], scorer)
        for (rows, tiles), vectors in ((each.T, vectors) for each, vectors in chain(first, pages)):
            if data.index.settings.tile:
                np.add.at(points, rows, project(vectors) / tiles[:, None])
            else:
                points[rows] = project(vectors)
            progress.advance(len(set(rows[~seen[rows]].tolist())))
            seen[rows] = True
    points[~seen] = np.nan
    return points


def beside_networks(index: Index) -> list[str]:
    """The other descriptors that a search uses, if it uses a network too."""
    used = [spec for spec in index.ranking_descriptors if index.catalog.live.weights[spec]]
    others = [spec for spec in used if not index.collection(spec).descriptor.neural]
    return others if others != used else []


def squared_distances(some: Floats, others: Floats) -> Floats:
    """Return the (some, others) matrix."""
    squares = some @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", some, some)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


def blocks(rows: Array, size: int = 4096) -> list[Array]:
    """Cut rows into blocks whose distances to a sample fit in a few megabytes."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class _Projection:
    def __init__(self, sample: Vectors, scorer: Scorer) -> None:
        self._means = [part.mean(axis=0) for part in sample]
        self._scales = [
            np.float32((part.share / (matrix.var(axis=0, dtype=float).sum() or 1)) ** 0.5)
            for part, matrix in zip(scorer.parts, sample, strict=True)
        ]
        axes = np.linalg.svd(self._joined(sample), full_matrices=False).Vh[:_COMPONENTS]
        self._axes = np.pad(axes, ((0, _COMPONENTS - len(axes)), (0, 0))).T

    def __call__(self, vectors: Vectors) -> Floats:
        joined = self._joined(vectors)
        kept = joined @ self._axes
        rest = np.linalg.norm(joined - kept @ self._axes.T, axis=1)
        return np.column_stack([kept, rest]).clip(-_FARTHEST, _FARTHEST)

    def _joined(self, vectors: Vectors) -> Floats:
        parts = zip(vectors, self._means, self._scales, strict=True)
        return np.hstack([(matrix - mean) * scale for matrix, mean, scale in parts])


def _pages(data: Dataset, scorer: Scorer) -> Iterator[tuple[Array, Vectors]]:
    """Yield each point's row and its image's number of tiles, and its vectors in search space."""
    for page in scorer.scan(["tile"] if data.index.settings.tile else False, data.where):
        if not page.keys:
            continue
        payloads = page.payloads or [{}] * len(page.keys)
        images, tiles = zip(*map(image_of, page.keys, payloads), strict=True)
        rows = data.rows(images)
        vectors = [
            part.metric.space.forward(matrix) if part.metric.space else matrix
            for part, matrix in zip(scorer.parts, page.vectors, strict=True)
        ]
        if (known := rows != NONE).any():
            yield np.column_stack([rows, tiles])[known], [matrix[known] for matrix in vectors]
