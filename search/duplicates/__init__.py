"""Grouping near-duplicates: each image asks the index for its nearest few, and checks them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from ...core.arrays import Floats
from ...core.chunks import chunks
from ...core.errors import require_range
from ...core.progress import Progress
from ...core.threads import in_parallel
from ...store.base import Filter
from ...store.filters import Where
from ...store.gallery import Gallery, Vectors, each_row
from ...store.index import Index
from ..hits import Hit, Hits
from ..ranking import Ranking, best, rank
from ..scoring import Scorer
from .alignment import aligned_differences

log = logging.getLogger("lookalike")

THUMBNAIL = "thumbnail"

# Constants, not statistics of the collection, which may hold nothing but copies.
_ALIGNED_THRESHOLD = 0.02
_CLASSICAL_THRESHOLD = 0.025
_NEURAL_THRESHOLD = 0.12

_NEIGHBOURS = 6
_BREADTH = 32
_WIDER = 4
_BATCH = 128


def find_duplicates(
    index: Index,
    descriptors: str | Iterable[str] | None,
    threshold: float | None,
    where: Where | None,
    bar: Progress,
) -> list[Hits]:
    """Return the groups, largest first. Each hit is within `threshold` of its group's first.

    With no descriptors named, an index that has thumbnails is judged by them alone.
    """
    index.require_whole()
    if threshold is not None:
        require_range("The threshold", threshold, 0, 1)
    if descriptors is None and THUMBNAIL in index.descriptors:
        descriptors = [THUMBNAIL]
    elif descriptors is None:
        log.warning(
            "This index has no thumbnails, so only very close copies are found. Add them with "
            "`lookalike reindex --descriptors thumbnail`."
        )
    scorer = Scorer(index, descriptors)
    copies = _Copies(scorer, threshold, index.filter(where))
    grouped: set[str] = set()
    groups = []
    bar.stage("Comparing", index.count(copies.where))
    for page in scorer.scan(where=copies.where):
        for suspects in in_parallel(copies.suspects, list(_batches(page, grouped))):
            for key in suspects:
                if key not in grouped and len((group := copies.group(key, grouped)).keys) > 1:
                    grouped.update(group.keys)
                    groups.append(_hits(index, group))
        bar.advance(len(page.keys))
    return sorted((hits for hits in groups if len(hits) > 1), key=lambda g: (-len(g), g.query))


class _Copies:
    """Finds the copies of indexed images."""

    def __init__(self, scorer: Scorer, threshold: float | None, where: Filter | None) -> None:
        self._scorer, self.where = scorer, where
        self._first = Scorer(scorer.index, [scorer.parts[0].collection.spec])
        self._aligns = scorer.descriptor == THUMBNAIL
        usual = _NEURAL_THRESHOLD if scorer.neural else _CLASSICAL_THRESHOLD
        usual = _ALIGNED_THRESHOLD if self._aligns else usual
        self._threshold = usual if threshold is None else threshold

    def suspects(self, images: Gallery) -> list[str]:
        """Return those of the images that have a copy among their nearest few."""
        nearest = self._nearest(images.vectors[0], _NEIGHBOURS)
        others = [
            [key for key in keys if key != own]
            for own, keys in zip(images.keys, nearest, strict=True)
        ]
        found = self._scorer.fetch(list({key for keys in others for key in keys}))
        rows = {key: row for row, key in enumerate(found.keys)}
        suspects = []
        for own, image, keys in zip(images.keys, each_row(images.vectors), others, strict=True):
            present = [rows[key] for key in keys if key in rows]
            differences = self._differences(image, [matrix[present] for matrix in found.vectors])
            if (differences <= self._threshold).any():
                suspects.append(own)
        return suspects

    def group(self, key: str, taken: set[str]) -> Ranking:
        """Gather an image's copies around the most typical of them, leaving out those taken."""
        group, vectors = self._around(key, taken)
        if len(group.keys) < 2:
            return group
        mean = [matrix.mean(axis=0, keepdims=True) for matrix in vectors]
        typical = best(group.keys, self._scorer.pairwise(mean, vectors)[0], 1).keys[0]
        # Two crops are copies only of their original, which may be the other one of a pair.
        centre = group.keys[1] if len(group.keys) == 2 else typical
        moved = group if centre == key else self._around(centre, taken)[0]
        return moved if key in moved.keys and len(moved.keys) >= len(group.keys) else group

    def _around(self, key: str, taken: set[str]) -> tuple[Ranking, Vectors]:
        """Return an image and then its copies, looking further for as long as they keep coming."""
        own = self._scorer.fetch([key])
        if not own.keys:
            return Ranking([], np.empty(0, np.float32)), own.vectors
        limit = _WIDER * _NEIGHBOURS
        while True:
            nearest = self._nearest(own.vectors[0], limit)[0]
            found = self._scorer.fetch([key, *(other for other in nearest if other != key)])
            differences = self._differences(own.vectors, found.vectors)
            free = np.array([other not in taken for other in found.keys], bool)
            close = free & (differences <= self._threshold)
            if len(nearest) < limit or not close[limit // 2 :].any():
                break
            limit *= _WIDER
        vectors = [matrix[close] for matrix in found.vectors]
        return Ranking(list(compress(found.keys, close)), differences[close]), vectors

    def _nearest(self, vectors: Floats, limit: int) -> Sequence[list[str]]:
        """A copy is near by every descriptor, so the first alone is asked."""
        [part] = self._first.parts
        if not part.metric.space:
            return [ranking.keys for ranking in rank(self._first, [vectors], limit, self.where)]
        answers = part.collection.nearest(part.metric.space, vectors, limit, _BREADTH, self.where)
        return [points.keys for points in answers]

    def _differences(self, image: Vectors, others: Vectors) -> Floats:
        if self._aligns:
            return aligned_differences(image[0][0], others[0])
        return np.mean(list(map(_relative_differences, image, others)), axis=0)


def _relative_differences(vector: Floats, others: Floats) -> Floats:
    """Σ |a − b| / Σ (|a| + |b|), which runs from 0 to 1 whatever a descriptor's units."""
    sizes = np.abs(others).sum(axis=1) + np.abs(vector).sum() + np.float32(1e-30)
    return np.abs(others - vector).sum(axis=1) / sizes


def _batches(page: Gallery, grouped: set[str]) -> Iterator[Gallery]:
    wanted = [row for row, key in enumerate(page.keys) if key not in grouped]
    for rows in chunks(wanted, _BATCH):
        yield Gallery([page.keys[row] for row in rows], [m[rows] for m in page.vectors], [])


def _hits(index: Index, group: Ranking) -> Hits:
    entries = index.fetch(group.keys)
    hits = [
        Hit.of(entries[key], distance)
        for key, distance in zip(group.keys, group.distances.tolist(), strict=True)
        if key in entries
    ]
    hits[1:] = sorted(hits[1:], key=lambda hit: (hit.distance, hit.id))
    return Hits(hits, hits[0].id if hits else "")
