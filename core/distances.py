"""Every distance, with the space in which Qdrant finds its candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from . import pairwise, spaces, whitening
from .arrays import Array, Floats
from .errors import UsageError, unknown
from .spaces import Space

Values = Literal["histogram", "positive", "signed", "unit"]
"""What a descriptor's vectors hold: parts that each sum to 1, other numbers that are never
negative, any numbers, or any numbers scaled to unit length."""

Pairwise = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Metric:
    """A distance, ready for one descriptor's vectors."""

    compare: Pairwise
    space: Space | None = None
    """Where Qdrant can find its candidates. Without one, a search scans."""
    prepare: Callable[[Floats], Floats] | None = None
    """Applied to both sides before `compare`."""

    def pairwise(self, queries: Array, gallery: Array) -> Floats:
        """Return the (queries, gallery) float32 matrix of distances."""
        sides = [np.require(side, np.float32, ["C", "W"]) for side in (queries, gallery)]
        return self.compare(*(map(self.prepare, sides) if self.prepare else sides))


@dataclass(frozen=True)
class Distance:
    """One line of the table of distances."""

    formula: str
    build: Callable[[Values, Array], Metric]
    """Takes the kind of values, and what `fit` returned."""
    takes_negatives: bool = True
    fit: Callable[[Floats], Array] | None = None


def _fixed(metric: Metric) -> Callable[[Values, Array], Metric]:
    return lambda _values, _fitted: metric


def _euclidean(queries: Floats, gallery: Floats) -> Floats:
    squares = pairwise.squared_differences(queries, gallery)
    return np.sqrt(squares, out=squares)


def _halved(compare: Pairwise) -> Pairwise:
    def half(queries: Floats, gallery: Floats) -> Floats:
        whole = compare(queries, gallery)
        return np.multiply(whole, 0.5, out=whole)

    return half


def _one_from_zero(compare: Pairwise) -> Pairwise:
    """Put a zero vector, which cannot be scaled, at distance 1 from every other vector."""

    def mended(queries: Floats, gallery: Floats) -> Floats:
        distances = compare(queries, gallery)
        zero_queries, zero_gallery = ~queries.any(axis=1), ~gallery.any(axis=1)
        if zero_queries.any() or zero_gallery.any():
            distances[np.not_equal.outer(zero_queries, zero_gallery)] = 1
        return distances

    return mended


# The papers' d1 adds 1 to counts. On histograms that is 1e-5 at a nominal 100,000 pixels.
_HISTOGRAM_EPSILON = 1e-5
# A term of d1 stops at 1, and a difference of logarithms does not. A knee at four times ε/2 makes
# up for that where it matters, in bins that are empty or nearly so.
# It also gives every bin much the same range, so that one scale of 8 bits suits them all.
_HISTOGRAM_LOG = spaces.logarithmic(2 * _HISTOGRAM_EPSILON, quantize=True)


def _d1(values: Values, _fitted: Array) -> Metric:
    if values != "histogram":
        return Metric(partial(pairwise.relative_differences, epsilon=1.0), spaces.logarithmic(0.5))
    compare = partial(pairwise.relative_differences, epsilon=_HISTOGRAM_EPSILON)
    return Metric(compare, _HISTOGRAM_LOG)


def _canberra(values: Values, _fitted: Array) -> Metric:
    # The logarithmic space tracks Canberra only where its knee is small beside the values.
    space = _HISTOGRAM_LOG if values == "histogram" else None
    return Metric(partial(pairwise.relative_differences, epsilon=0.0), space)


def _braycurtis(values: Values, _fitted: Array) -> Metric:
    def compare(queries: Floats, gallery: Floats) -> Floats:
        differences = pairwise.absolute_differences(queries, gallery)
        totals = np.add.outer(queries.sum(axis=1) + np.float32(1e-30), gallery.sum(axis=1))
        return np.divide(differences, totals, out=differences)

    return Metric(compare, spaces.MANHATTAN_OF_COUNTS if values == "histogram" else None)


def _manhattan(values: Values, _fitted: Array) -> Metric:
    space = spaces.MANHATTAN if values == "signed" else spaces.MANHATTAN_OF_COUNTS
    return Metric(pairwise.absolute_differences, space)


def _intersection(values: Values, _fitted: Array) -> Metric:
    # For vectors that sum to 1, 1 − Σ min(a, b) is half their Manhattan distance.
    space = spaces.MANHATTAN_OF_COUNTS if values == "histogram" else None
    return Metric(_one_from_zero(_halved(pairwise.absolute_differences)), space, _unit_sum)


def _cosine(values: Values, _fitted: Array) -> Metric:
    # ½‖a − b‖² keeps its precision for near neighbours, where 1 − a·b cancels.
    compare = _one_from_zero(_halved(pairwise.squared_differences))
    space = spaces.EUCLID if values == "unit" else Space("unit", "euclid", _unit_length, None)
    return Metric(compare, space, _unit_length)


def _whitened(space: str) -> Callable[[Values, Array], Metric]:
    def build(_values: Values, fitted: Array) -> Metric:
        forward = partial(whitening.whiten, whitening=fitted)
        return Metric(_euclidean, Space(space, "euclid", forward, None), forward)

    return build


def _unit_sum(vectors: Floats) -> Floats:
    totals = vectors.sum(axis=1, keepdims=True)
    return vectors / np.where(totals > 0, totals, 1).astype(np.float32)


def _unit_length(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1).astype(np.float32)


DISTANCES = {
    "chi2": Distance(
        "½ Σ (a−b)² / (a+b)",
        _fixed(Metric(_halved(pairwise.relative_squared_differences), spaces.ROOT)),
        takes_negatives=False,
    ),
    "d1": Distance("Σ |a−b| / (ε+a+b)", _d1, takes_negatives=False),
    "euclidean": Distance("√Σ (a−b)²", _fixed(Metric(_euclidean, spaces.EUCLID))),
    "manhattan": Distance("Σ |a−b|", _manhattan),
    "chebyshev": Distance("max |a−b|", _fixed(Metric(pairwise.largest_difference))),
    "canberra": Distance("Σ |a−b| / (|a|+|b|)", _canberra),
    "braycurtis": Distance("Σ |a−b| / Σ (a+b)", _braycurtis, takes_negatives=False),
    "squared-chord": Distance(
        "Σ (√a−√b)²",
        _fixed(Metric(pairwise.squared_differences, spaces.ROOT, np.sqrt)),
        takes_negatives=False,
    ),
    "squared-chi2": Distance(
        "Σ (a−b)² / (a+b)",
        _fixed(Metric(pairwise.relative_squared_differences, spaces.ROOT)),
        takes_negatives=False,
    ),
    "seuclidean": Distance(
        "√Σ (a−b)² / σ²", _whitened("standardised"), fit=whitening.fit_standardising
    ),
    "mahalanobis": Distance(
        "√((a−b)ᵀ S⁻¹ (a−b))", _whitened("decorrelated"), fit=whitening.fit_decorrelating
    ),
    "intersection": Distance(
        "1 − Σ min(a, b), each scaled to sum to 1", _intersection, takes_negatives=False
    ),
    "cosine": Distance("1 − a·b / (‖a‖ ‖b‖)", _cosine),
}


def find_distance(name: str) -> Distance:
    """Look a distance up by name."""
    if name not in DISTANCES:
        raise unknown("distance", name, DISTANCES)
    return DISTANCES[name]


def suitable_distances(values: Values) -> list[str]:
    """The names of the distances that are defined for this kind of vector."""
    positive = values in ("histogram", "positive")
    return [name for name, distance in DISTANCES.items() if positive or distance.takes_negatives]


def require_suitable(name: str, values: Values, descriptor: str) -> None:
    """Refuse a distance that is unknown, or undefined for a descriptor's vectors."""
    find_distance(name)
    if name not in (suitable := suitable_distances(values)):
        raise UsageError(
            f"The distance {name} does not suit {descriptor}, whose vectors can be negative. "
            f"Choose other --descriptors, or a distance from: {', '.join(suitable)}."
        )


def build_metric(name: str, values: Values, fitted: Array | None = None) -> Metric:
    """Ready a distance for one kind of vector. `fitted` is what its `fit` returned, if it has one.

    >>> build_metric("manhattan", "signed").pairwise(np.array([[0, 0]]), np.array([[1, -2]]))
    array([[3.]], dtype=float32)
    """
    return find_distance(name).build(values, np.empty(0) if fitted is None else fitted)
