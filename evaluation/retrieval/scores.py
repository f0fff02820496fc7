"""The figures of an evaluation: for each query, for each row, and between rows."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.entries import Entry
from ...core.errors import unknown
from ...core.names import natural_order
from .image_labels import NONE
from .measures import Measures
from .protocol import Protocol
from .significance import holm, interval, paired_test

CURVES = ("precision", "recall", "f_score")
"""The measures that have a value at each cut-off."""

TOP = 10
"""How many of each query's hits are kept, for examples and the confusion matrix."""


@dataclass(frozen=True)
class Example:
    """A query with its first hits."""

    query: Entry
    average_precision: float
    hits: list[Entry]
    relevant: list[bool]


@dataclass(frozen=True)
class Means:
    """The measures, averaged over some queries. The mappings go by cut-off."""

    queries: int
    map: float
    mean_precision_1_to_10: float | None
    """The mean of P@1 to P@10, which some papers call mAP. None at a depth below 10."""
    precision: dict[int, float]
    recall: dict[int, float]
    f_score: dict[int, float]

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        means = {name: getattr(self, name) for name in Means.__annotations__}
        return means | {name: {str(k): v for k, v in means[name].items()} for name in CURVES}


@dataclass(frozen=True)
class PerQuery:
    """What each query scored. Every row of an evaluation has the same queries, in one order."""

    measures: Measures
    cutoffs: Sequence[int]
    """Those that were asked for, and the usual ones."""
    classes: list[str]
    labels: Array
    """Each query's place in `classes`, or -1."""
    hit_labels: Array
    """Likewise for its first ten hits."""

    def __getitem__(self, measure: str) -> Array:
        """Return one of `map`, `mean_precision_1_to_10`, `precision@10`, `recall@10` and so on."""
        if measure == "map":
            return self.measures.average_precision
        if measure == "mean_precision_1_to_10" and 10 in self.cutoffs:
            return (self.measures.found[:, :10] / np.arange(1, 11)).mean(axis=1)
        curves = {f"{name}@{k}": (name, k) for name in CURVES for k in self.cutoffs}
        if measure not in curves:
            raise unknown("measure", measure, ["map", *curves])
        name, k = curves[measure]
        found, relevant = self.measures.found[:, self.cutoffs.index(k)], self.measures.relevant
        if name == "precision":
            return found / float(k)
        return found / relevant if name == "recall" else 2 * found / (relevant + float(k))

    def means(self, at: Sequence[int], groups: Array | None = None) -> list[Means]:
        """Average over all queries, or within each of the groups numbered from 0."""
        members = np.zeros(len(self.labels), int) if groups is None else groups
        counts = np.bincount(members)

        def mean(measure: str) -> list[float]:
            return (np.bincount(members, self[measure]) / counts).tolist()

        def curves(name: str) -> list[dict[int, float]]:
            rows = zip(*(mean(f"{name}@{k}") for k in at), strict=True)
            return [dict(zip(at, row, strict=True)) for row in rows]

        first_ten = mean("mean_precision_1_to_10") if 10 in self.cutoffs else [None] * len(counts)
        all_curves = map(curves, CURVES)
        return list(map(Means, counts.tolist(), mean("map"), first_ten, *all_curves))


@dataclass(frozen=True, eq=False)
class Score(Means):
    """One descriptor under one distance."""

    descriptor: str
    distance: str
    per_query: PerQuery = field(repr=False)
    best: list[Example] = field(repr=False)
    worst: list[Example] = field(repr=False)

    @property
    def name(self) -> str:
        """The descriptor and the distance."""
        return f"{self.descriptor} · {self.distance}"

    @cached_property
    def per_class(self) -> dict[str, Means]:
        """The means over each label's queries, in order of label."""
        codes, groups = np.unique(self.per_query.labels, return_inverse=True)
        means = self.per_query.means(list(self.precision), groups)
        classes = self.per_query.classes
        named = {classes[int(c)]: each for c, each in zip(codes, means, strict=True) if c != NONE}
        return {label: named[label] for label in sorted(named, key=natural_order)}

    def interval(self, measure: str = "map") -> tuple[float, float]:
        """The 95% confidence interval of a measure, such as `map` or `precision@10`."""
        return interval(self.per_query[measure])

    def to_json(self) -> dict[str, Any]:
        means = super().to_json()
        names = [name for name in ("map", "mean_precision_1_to_10") if means[name] is not None]
        intervals: dict[str, Any] = {name: list(self.interval(name)) for name in names}
        for name in CURVES:
            intervals[name] = {k: list(self.interval(f"{name}@{k}")) for k in means[name]}
        return {
            "descriptor": self.descriptor,
            "distance": self.distance,
            **means,
            "intervals": intervals,
            "per_class": {label: each.to_json() for label, each in self.per_class.items()},
        }


@dataclass(frozen=True)
class Comparison:
    """A paired t-test between two rows, over their queries."""

    better: Score
    worse: Score
    difference: float
    interval: tuple[float, float]
    """The 95% confidence interval of the difference."""
    p_value: float
    """Two-sided, and adjusted by Holm's method for the number of pairs of rows."""


class ScoreRows(list[Score]):
    """One row for each descriptor and distance, and the tests between them."""

    def __init__(self, rows: Iterable[Score], protocol: Protocol) -> None:
        super().__init__(rows)
        self.protocol = protocol

    @property
    def best(self) -> Score:
        """The row with the highest mAP."""
        return max(self, key=lambda row: row.map)

    def compare(self, measure: str = "map") -> list[Comparison]:
        """Test every pair of rows on a measure, such as `map` or `precision@10`."""
        ranked = sorted(self, key=lambda row: -row.per_query[measure].mean())
        pairs = list(combinations(ranked, 2))
        found = [paired_test(a.per_query[measure] - b.per_query[measure]) for a, b in pairs]
        adjusted = holm([test.p_value for test in found])
        return [
            Comparison(better, worse, test.mean, test.interval, p)
            for (better, worse), test, p in zip(pairs, found, adjusted, strict=True)
        ]

    def against_best(self) -> list[float | None]:
        """Each row's p-value for its mAP against the best row's, and None for that row."""
        tests = self.compare()
        found = {id(test.worse): test.p_value for test in tests[: len(self) - 1]}
        return [found.get(id(row)) for row in self]

    def to_json(self) -> list[dict[str, Any]]:
        """The form that the command line prints."""
        protocol = asdict(self.protocol)
        rows = zip(self, self.against_best(), strict=True)
        return [row.to_json() | {"p_value": p, "protocol": protocol} for row, p in rows]
