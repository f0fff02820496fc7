"""From a query's keypoints to the indexed images that are verified to share a part with it."""

from collections.abc import Sequence

from ...core.chunks import chunks
from ...core.entries import Entry
from ...core.errors import UsageError
from ...descriptors.local.features import Features
from ...descriptors.local.words import query_words
from ...descriptors.table import KEYPOINTS
from ...store.base import Filter
from ...store.index import Index
from .geometry import LEAST_EVIDENCE, Overlap, verify
from .views import View

_WORDS = 4000
"""How many visual words a view asks for. Qdrant's time grows with this and with the index."""

CANDIDATES = 80
"""How many images are verified for a view, besides two for each hit that is wanted."""

_FETCHED_TOGETHER = 128


class Matcher:
    """Reads an index's keypoints. No image file is opened."""

    def __init__(self, index: Index) -> None:
        if KEYPOINTS not in index.descriptors:
            raise UsageError(
                f"The index has no {KEYPOINTS}, which matching needs. Add them with "
                f"`lookalike reindex --descriptors {KEYPOINTS}`."
            )
        self.index = index
        self._collection = index.collection(KEYPOINTS)

    def features(self, keys: Sequence[str]) -> dict[str, Features]:
        """Return the stored keypoints of those of the images that exist."""
        points = self._collection.fetch(keys)
        return dict(zip(points.keys, map(Features.unpacked, points.vectors), strict=True))

    def stored_view(self, entry: Entry) -> View:
        """Return an indexed image as a query."""
        features = self.features([entry.key]).get(entry.key)
        if features is None:
            raise UsageError(f"{entry.id} is no longer in the index.")
        return View.of(features)

    def candidates(self, view: View, count: int, where: Filter | None) -> list[str]:
        """Return the `count` images that share most visual words with a view."""
        if len(view.features) < LEAST_EVIDENCE:
            return []
        words, weights = query_words(view.features, _WORDS)
        name = self._collection.info.name
        limit = min(count, CANDIDATES + self._collection.count)
        return self.index.store.sharing_words(name, words, weights, limit, where).keys

    def overlaps(
        self, views: Sequence[View], k: int, where: Filter | None, spare: int = CANDIDATES
    ) -> dict[str, Overlap]:
        """Return the `k` best verified images by key, best first, of 2k + `spare` candidates."""
        found = [
            (key, overlap)
            for view in views
            for keys in chunks(self.candidates(view, spare + 2 * k, where), _FETCHED_TOGETHER)
            for key, features in self.features(keys).items()
            if (overlap := verify(view, features))
        ]
        best: dict[str, Overlap] = {}
        for key, overlap in sorted(found, key=lambda pair: (pair[1].distance, pair[0])):
            if len(best) < k:
                best.setdefault(key, overlap)
        return best
