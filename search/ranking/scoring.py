"""The distance that one search ranks by: one descriptor's, or several fused."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.arrays import Array, Floats
from ...core.distances import Metric
from ...core.errors import UsageError
from ...core.threads import in_parallel
from ...descriptors.specs import understands_text
from ...descriptors.table import MEANING
from ...descriptors.weights import usual_weights
from ...store.base import Fields, Filter
from ...store.collection import Collection
from ...store.gallery import Gallery, Vectors, fetch_gallery, scan_galleries
from ...store.index import Index
from .statistics import Statistics, measure_statistics

Weights = Sequence[float] | Mapping[str, float]

_BLOCK = 128


@dataclass(frozen=True)
class Part:
    """One descriptor's term in a scorer's weighted sum of distances."""

    collection: Collection
    distance: str
    metric: Metric
    share: float
    """Its weight. The weights of a scorer's parts sum to 1."""
    factor: float
    """The multiplier of its distances: `share / spread`, or 1 if it is the only part."""
    statistics: Callable[[], Statistics]
    ceiling: float = math.inf
    """The most that this term can be."""

    def estimate(self, scores: Array) -> Array:
        """Estimate this term from Qdrant's distances, as `factor · scale · scores ^ power`."""
        statistics = self.statistics()
        return np.minimum(self.factor * statistics.scale * scores**statistics.power, self.ceiling)


class Scorer:
    """Computes exact distances between images, under one descriptor or several fused.

        fused(a, b) = Σᵢ shareᵢ · dᵢ(a, b) / spreadᵢ

    `spreadᵢ` is the standard deviation of descriptor i's distances within a fixed sample of the
    index, so that none counts for more because of its units. A single descriptor is not rescaled.

    Beside `meaning`, and unless weights are given, a classical descriptor's dᵢ / spreadᵢ is capped
    at 1. Close in colour and texture is a sign of the same object, but degrees of far are only
    noise to a network's ranking.
    """

    def __init__(
        self,
        index: Index,
        descriptors: str | Iterable[str] | None = None,
        distance: str | None = None,
        weights: Weights | None = None,
        for_text: bool = False,
    ) -> None:
        """With `for_text`, only the descriptors that understand text take part."""
        self.index = index
        shares = _shares(index, descriptors, weights)
        if for_text:
            shares = _understanding_text(index, shares)
        capped = weights is None and any(spec.partition(":")[0] == MEANING for spec in shares)
        self.parts: list[Part] = []
        for spec, share in shares.items():
            collection = index.collection(spec)
            name = distance or collection.info.distances[0]
            metric = collection.metric(name)
            measure = partial(measure_statistics, collection, metric)
            statistics = partial(index.remember, ("statistics", spec, name), measure)
            factor = share / statistics().spread if len(shares) > 1 else 1.0
            ceiling = share if capped and not collection.descriptor.neural else math.inf
            self.parts.append(Part(collection, name, metric, share, factor, statistics, ceiling))

    @property
    def descriptor(self) -> str:
        """The descriptors' specs, joined by `+`."""
        return "+".join(part.collection.spec for part in self.parts)

    @property
    def distance(self) -> str:
        """The distances' names, joined by `+` where they differ."""
        return "+".join(dict.fromkeys(part.distance for part in self.parts))

    @property
    def scans(self) -> bool:
        """Whether some distance has no stored space, so that Qdrant cannot find candidates."""
        return not all(part.metric.space for part in self.parts)

    @property
    def neural(self) -> bool:
        """Whether every descriptor is a learned embedding."""
        return all(part.collection.descriptor.neural for part in self.parts)

    def for_text(self) -> "Scorer":
        """Return a scorer of only those of its descriptors that understand text."""
        shares = {part.collection.spec: part.share for part in self.parts}
        return Scorer(self.index, list(shares), weights=shares, for_text=True)

    def pairwise(self, queries: Vectors, gallery: Vectors) -> Floats:
        """Return the (queries, gallery) matrix of distances."""
        total = None
        for part, some, others in zip(self.parts, queries, gallery, strict=True):
            distances = part.metric.pairwise(some, others)
            if part.factor != 1:
                distances *= np.float32(part.factor)
            if part.ceiling < math.inf:
                np.minimum(distances, np.float32(part.ceiling), out=distances)
            total = distances if total is None else np.add(total, distances, out=total)
        assert total is not None
        return total

    def among(self, vectors: Vectors) -> Floats:
        """Return `pairwise(vectors, vectors)`, computing each pair once, on every core."""
        count = len(vectors[0])
        starts = range(0, count, _BLOCK)

        def strip(start: int) -> Floats:
            later = [matrix[start:] for matrix in vectors]
            return self.pairwise(later, [matrix[:_BLOCK] for matrix in later])

        distances = np.empty((count, count), np.float32)
        for start, found in zip(starts, in_parallel(strip, starts), strict=True):
            distances[start:, start : start + _BLOCK] = found
            distances[start : start + _BLOCK, start:] = found.T
        return distances

    def fetch(self, keys: Sequence[str]) -> Gallery:
        """Return those of the images that every part has, in the order given."""
        return fetch_gallery([part.collection for part in self.parts], keys)

    def scan(self, fields: Fields = False, where: Filter | None = None) -> Iterator[Gallery]:
        """Yield the images that every part has, in order of key, a page at a time."""
        return scan_galleries([part.collection for part in self.parts], fields, where)


def _shares(
    index: Index, descriptors: str | Iterable[str] | None, weights: Weights | None
) -> dict[str, float]:
    """Return each descriptor's weight, normalised to sum to 1, leaving out those of weight 0."""
    specs = index.specs(descriptors)
    by_spec = index.catalog.live.weights if descriptors is None else usual_weights(specs)
    usual = [by_spec[spec] for spec in specs]
    if isinstance(weights, Mapping):
        named = {spec: weight for name, weight in weights.items() for spec in index.specs([name])}
        if unknown := named.keys() - set(specs):
            raise UsageError(f"There is a weight for {min(unknown)}, which is not being searched.")
        weights = [named.get(spec, weight) for spec, weight in zip(specs, usual, strict=True)]
    given = np.asarray(usual if weights is None else weights, float)
    if given.shape != (len(specs),):
        raise UsageError(f"Give one weight for each of {', '.join(specs)}, not {given.size}.")
    if not (np.isfinite(given).all() and given.min() >= 0 and given.max() > 0):
        raise UsageError("Weights cannot be negative, and at least one must be above 0.")
    given = given / given.max()
    return {spec: w / given.sum() for spec, w in zip(specs, given.tolist(), strict=True) if w}


def _understanding_text(index: Index, shares: Mapping[str, float]) -> dict[str, float]:
    text_shares = {spec: share for spec, share in shares.items() if understands_text(spec)}
    if text_shares:
        return {spec: share / sum(text_shares.values()) for spec, share in text_shares.items()}
    if others := list(filter(understands_text, index.descriptors)):
        raise UsageError(
            f"Text means nothing to {', '.join(shares)}. Search with {others[0]} as well, at a "
            "weight above 0."
        )
    raise UsageError(
        "The index has no descriptor that understands text. Add one with "
        "`lookalike reindex --descriptors meaning`, which needs the extra `meaning`."
    )
