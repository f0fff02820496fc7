"""Zero-shot classification: each picture gets the label whose text embedding is nearest."""

from collections.abc import Iterable, Iterator, Sequence

from ...core.chunks import chunks
from ...core.errors import UsageError
from ...core.threads import in_parallel
from ...descriptors.specs import split_names
from ...search import Text
from ...search.queries import Query, query_name, query_vectors
from ...search.ranking.scoring import Scorer
from ...store.gallery import Vectors

_BATCH = 16


class ZeroShotClassifier:
    """Compares pictures with the names of labels, under descriptors that understand text."""

    def __init__(self, scorer: Scorer, labels: str | Iterable[str]) -> None:
        self._scorer, self._labels = scorer, list(dict.fromkeys(split_names(labels)))
        if len(self._labels) < 2:
            raise UsageError('Give two or more labels to choose among, as in "cat,dog".')
        self._names = query_vectors(scorer, list(map(Text.of_label, self._labels)))

    def of_pictures(self, images: Sequence[Query]) -> Iterator[tuple[str, str]]:
        """Yield each image's name and label."""
        batches = list(chunks(images, _BATCH))
        found = in_parallel(lambda some: self._nearest(query_vectors(self._scorer, some)), batches)
        for batch, labels in zip(batches, found, strict=True):
            yield from zip(map(query_name, batch), labels, strict=True)

    def of_index(self) -> Iterator[tuple[str, str]]:
        """Yield the id and label of every indexed image, from its stored vectors."""
        for page in self._scorer.scan():
            entries = self._scorer.index.fetch(page.keys)
            for key, label in zip(page.keys, self._nearest(page.vectors), strict=True):
                if key in entries:
                    yield entries[key].id, label

    def _nearest(self, pictures: Vectors) -> list[str]:
        distances = self._scorer.pairwise(self._names, pictures)
        return [self._labels[row] for row in distances.argmin(axis=0).tolist()]
