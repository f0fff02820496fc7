"""Words as `like` and `unlike`: they turn a query's vector towards them, or away.

Relevance feedback compares its examples with each other, which words do not allow: a model puts
any text much further from every picture than pictures are from one another, and varies its
similarities less. So each vector v is divided by σ(v), the standard deviation of its similarity to
a fixed sample of the index, and a query q becomes

    q/σ(q) + Σ liked/σ(liked) − ½·Σ unliked/σ(unliked),

scaled to length 1. The nearest images to that have the highest sum of standard scores.
"""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Floats
from ...store.gallery import Vectors
from ..queries import Query, query_vectors
from .scoring import Part, Scorer

_UNLIKED = 0.5
"""At a weight of 1, the images least like the unliked example would win, whatever the query."""
_SAMPLE = 256


class Steering:
    """Adds examples to queries, under each of a scorer's descriptors that understands text."""

    def __init__(self, scorer: Scorer, like: Sequence[Query], unlike: Sequence[Query]) -> None:
        self._scorer = scorer
        self._offsets: dict[str, Floats] = {}
        if like or unlike:
            readers = scorer.for_text()
            signs = np.array([1] * len(like) + [-_UNLIKED] * len(unlike), np.float32)
            examples = query_vectors(readers, [*like, *unlike])
            for part, vectors in zip(readers.parts, examples, strict=True):
                self._offsets[part.collection.spec] = signs @ self._standardised(part, vectors)

    def __call__(self, queries: Vectors) -> Vectors:
        """Return the queries' vectors with the examples added."""
        return list(map(self._steered, self._scorer.parts, queries))

    def _steered(self, part: Part, vectors: Floats) -> Floats:
        offset = self._offsets.get(part.collection.spec)
        if offset is None:
            return vectors
        sums = self._standardised(part, vectors) + offset
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        # Examples can cancel a query exactly, and then say nothing of what is wanted.
        return np.divide(sums, lengths, out=vectors.copy(), where=lengths > 1e-3)

    def _standardised(self, part: Part, vectors: Floats) -> Floats:
        collection = part.collection
        sample = self._scorer.index.remember(
            ("steering", collection.spec), lambda: collection.sample(_SAMPLE)
        )
        if len(sample) < 2:
            return vectors
        return vectors / (sample @ vectors.T).std(axis=0).clip(1e-4)[:, None]
