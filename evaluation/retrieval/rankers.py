"""Two ways to rank a block of queries: every image by exact distance, or a search of the store.

Both return positions in the gallery, best first, padded with `NONE`.
"""

from collections.abc import Callable, Sequence
from tempfile import TemporaryFile

import numpy as np

from ...core.arrays import Array, Floats
from ...core.errors import LookalikeError
from ...search.ranking.nearest import rank
from ...search.ranking.scoring import Scorer
from ...search.ranking.selection import smallest
from ...store.base import Filter
from ...store.gallery import Vectors
from .image_labels import NONE, ImageLabels
from .relevance import Relevance
from .reranking import Reranking

_IN_MEMORY = 256 << 20
"""The most bytes of vectors that are held in memory. More go to a temporary file."""
_PAIRS_PER_BLOCK = 1 << 19
_DISTANCES_PER_BLOCK = 1 << 24
_IMAGES_PER_PAGE = 1 << 14


def load_vectors(scorer: Scorer, gallery: ImageLabels, where: Filter | None) -> Vectors:
    """Read the vectors of the whole gallery."""
    shapes = [(len(gallery), part.collection.info.size) for part in scorer.parts]
    large = 4 * sum(rows * size for rows, size in shapes) > _IN_MEMORY
    vectors = [_on_disk(shape) if large else np.empty(shape, np.float32) for shape in shapes]
    loaded = 0
    for page in scorer.scan(where=where):
        positions = gallery.positions(page.keys)
        known = positions != NONE
        loaded += int(known.sum())
        for matrix, found in zip(vectors, page.vectors, strict=True):
            matrix[positions[known]] = found[known]
    _require_all(scorer, loaded, len(gallery))
    return vectors


def fetch_vectors(scorer: Scorer, keys: Sequence[str]) -> Vectors:
    """Read the vectors of a few images."""
    gallery = scorer.fetch(keys)
    _require_all(scorer, len(gallery.keys), len(keys))
    return gallery.vectors


class ExhaustiveRanker:
    """Compares each query with every image, and returns the top `depth`, or all of them."""

    def __init__(
        self,
        scorer: Scorer,
        relevance: Relevance,
        vectors: Vectors,
        depth: int | None,
        reranking: Reranking | None,
    ) -> None:
        self._scorer, self._relevance, self._vectors = scorer, relevance, vectors
        self._count, self._reranking = len(relevance.gallery), reranking
        shortlist = reranking.reranker.depth if reranking else 0
        self._depth = min(depth or self._count, self._count)
        self._length = min(max(self._depth, shortlist), self._count)
        self._gallery_distances = scorer.among(vectors) if self._count <= shortlist else None
        # The distance kernels rearrange the gallery for each block, so a block needs enough queries
        # to amortise that.
        self.block = int(np.clip(_PAIRS_PER_BLOCK // self._count, 16, 128))
        """How many queries to rank at once."""
        if self._length < self._count:  # Only the distances take memory, not the rankings.
            self.block = int(np.clip(_DISTANCES_PER_BLOCK // self._count, 16, 128))
        if self._gallery_distances is not None:
            self.block = shortlist // 2  # Diffusion builds its graph anew for each block.

    def __call__(self, rows: slice, queries: Vectors) -> Array:
        distances = self._distances(rows, queries)
        self._relevance.hide(rows, distances)
        if self._reranking and (between := self._gallery_distances) is not None:
            distances = self._reranking.rerank_gallery(rows, distances, lambda: between)
        rankings = np.empty((len(distances), self._length), np.int32)
        step = max(1, _PAIRS_PER_BLOCK // self._count)
        for start in range(0, len(distances), step):
            rankings[start : start + step] = smallest(distances[start : start + step], self._length)
        lengths = np.count_nonzero(distances < np.inf, axis=1).tolist()
        for row, (ranking, length) in enumerate(zip(rankings, lengths, strict=True)):
            ranking[length:] = NONE
            if self._reranking and self._gallery_distances is None:
                query = [matrix[row : row + 1] for matrix in queries]
                ranking[:length] = self._reranking.rerank_shortlist(
                    rows.start + row, query, ranking[:length], self._vectors_at
                )[: self._length]
        return rankings[:, : self._depth]

    def _distances(self, rows: slice, queries: Vectors) -> Floats:
        own = self._relevance.own[rows]
        if self._gallery_distances is not None and (own != NONE).all():
            return self._gallery_distances[own]
        distances = np.empty((len(own), self._count), np.float32)
        for start in range(0, self._count, _IMAGES_PER_PAGE):
            page = slice(start, start + _IMAGES_PER_PAGE)
            distances[:, page] = self._scorer.pairwise(queries, self._vectors_at(page))
        return distances

    def _vectors_at(self, positions: Array | slice) -> Vectors:
        return [matrix[positions] for matrix in self._vectors]


class SearchRanker:
    """Asks the store for each query's top `depth`, as a search does."""

    def __init__(
        self,
        scorer: Scorer,
        relevance: Relevance,
        filter_for: Callable[[int], Filter | None],
        depth: int,
        reranking: Reranking | None,
    ) -> None:
        """`filter_for` gives the filter that leaves a group out."""
        self._scorer, self._relevance, self._filter_for = scorer, relevance, filter_for
        self._depth, self._reranking = min(depth, len(relevance.gallery)), reranking
        # A distance with no search space reads every vector, once for the whole block.
        self.block = int(np.clip(_PAIRS_PER_BLOCK // self._depth, 1, 512 if scorer.scans else 16))
        """How many queries to rank at once."""

    def __call__(self, rows: slice, queries: Vectors) -> Array:
        relevance = self._relevance
        groups = relevance.queries.groups[rows]
        length = max(self._depth, self._reranking.reranker.depth if self._reranking else 0)
        k = length + (not relevance.include_self)
        rankings = np.full((len(groups), self._depth), NONE, np.int32)
        for group in np.unique(groups).tolist():
            members = np.flatnonzero(groups == group)
            found = rank(self._scorer, [m[members] for m in queries], k, self._filter_for(group))
            for row, hits in zip(members.tolist(), found, strict=True):
                ranking = relevance.gallery.positions(hits.keys)
                ranking = ranking[relevance.admits(rows.start + row, ranking)][:length]
                if self._reranking:
                    query = [matrix[row : row + 1] for matrix in queries]
                    ranking = self._reranking.rerank_shortlist(
                        rows.start + row, query, ranking, self._vectors_at
                    )
                rankings[row, : len(ranking)] = ranking[: self._depth]
        return rankings

    def _vectors_at(self, positions: Array) -> Vectors:
        return fetch_vectors(self._scorer, self._relevance.gallery.keys_at(positions))


def _on_disk(shape: tuple[int, int]) -> Floats:
    with TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))


def _require_all(scorer: Scorer, found: int, wanted: int) -> None:
    if found < wanted:
        raise LookalikeError(
            f"Some images have no vector for {scorer.descriptor}, since indexing is under way or "
            "was cut short. Evaluate again after `lookalike reindex` has finished."
        )
