"""The ground truth: which gallery images are relevant to each query, and which are excluded.

A *row* is a position among the queries, and a *position* is one in the gallery. A query's own image
is excluded from its results unless `include_self`, and so is every image of its group.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...core.arrays import Array
from .image_labels import NONE, ImageLabels


@dataclass(frozen=True)
class Judged:
    """What a qrels file calls relevant to one query."""

    positions: Array
    absent: list[str]
    """The names of relevant images that are not among those ranked."""


@dataclass(frozen=True)
class Relevance:
    """An image is relevant if it shares a label with the query, unless there are judgments."""

    queries: ImageLabels
    gallery: ImageLabels
    include_self: bool
    judged: list[Judged] | None = None

    @cached_property
    def own(self) -> Array:
        """Each query's position in the gallery, or `NONE`."""
        return self.gallery.positions(self.queries.keys)

    def take(self, rows: Array) -> Self:
        """Keep some of the queries."""
        judged = self.judged and [self.judged[row] for row in rows.tolist()]
        return replace(self, queries=self.queries.take(rows), judged=judged)

    def hide(self, rows: slice, distances: Array) -> None:
        """Set the distances of each query's excluded images to infinity, in place."""
        if not self.include_self:
            indexed = np.flatnonzero(self.own[rows] != NONE)
            distances[indexed, self.own[rows][indexed]] = np.inf
        for row, group in enumerate(self.queries.groups[rows].tolist()):
            if group != NONE:
                distances[row, self.gallery.groups == group] = np.inf

    def admits(self, row: int, positions: Array) -> Array:
        """Return a mask of the positions that are not excluded from one query's results."""
        admitted = positions != NONE
        if not self.include_self:
            admitted &= positions != self.own[row]
        if (group := self.queries.groups[row]) != NONE:
            admitted &= self.gallery.groups[positions] != group
        return admitted

    def judge(self, rows: slice, rankings: Array) -> Array:
        """Whether the image at each rank is relevant. Short rankings are padded with `NONE`."""
        if self.judged is not None:
            pairs = zip(rankings, self.judged[rows], strict=True)
            return np.array([np.isin(ranking, each.positions) for ranking, each in pairs])
        if self._several_labels:
            pairs = zip(rankings, self.queries.label_sets[rows].tolist(), strict=True)
            sets = self.gallery.label_sets
            return np.array([self._overlaps(own)[sets[at]] & (at != NONE) for at, own in pairs])
        return self.labels_at(rankings) == self.queries.labels[rows, None]

    def labels_at(self, rankings: Array) -> Array:
        """The first label of the image at each rank."""
        return self._padded_labels.take(rankings)

    def wanted(self, row: int) -> Array:
        """The positions of the images that are relevant to one query."""
        if self.judged is not None:
            positions = self.judged[row].positions
        else:
            overlaps = self._overlaps(self.queries.label_sets[row])
            positions = np.flatnonzero(overlaps[self.gallery.label_sets])
        return positions[self.admits(row, positions)]

    @cached_property
    def counts(self) -> Array:
        """How many images are relevant to each query."""
        if self.judged is not None:
            counts = (len(self.wanted(row)) + len(j.absent) for row, j in enumerate(self.judged))
            return np.fromiter(counts, int)
        if self._several_labels:
            return self._counts_of_several_labels()
        queries, gallery, own = self.queries, self.gallery, self.own
        grouped = queries.groups != NONE
        counts = _occurrences(queries.labels, gallery.labels)
        if grouped.any():
            counts -= grouped * _occurrences(_label_and_group(queries), _label_and_group(gallery))
        if not self.include_self:
            counted = (own != NONE) & (gallery.labels[own] == queries.labels)
            counts -= counted & ~(grouped & (gallery.groups[own] == queries.groups))
        return np.where(queries.labels == NONE, 0, counts)

    def _counts_of_several_labels(self) -> Array:
        queries, gallery = self.queries, self.gallery
        sizes = np.bincount(gallery.label_sets, minlength=len(gallery.sets))
        members, counts = _positions_by_value(gallery.groups), np.zeros(len(queries), int)
        for label_set, rows in _positions_by_value(queries.label_sets).items():
            overlaps = self._overlaps(label_set)
            counts[rows] = sizes[overlaps].sum()
            for row in rows:
                own, group = self.own[row], queries.groups[row]
                hidden = set(members.get(group, ())) if group != NONE else set()
                if own != NONE and not self.include_self:
                    hidden.add(own)
                counts[row] -= np.count_nonzero(overlaps[gallery.label_sets[list(hidden)]])
        return counts

    def _overlaps(self, label_set: int) -> Array:
        """For every set of labels, whether it shares a label with this one."""
        sets, holding = self._sets
        overlaps = np.zeros(len(sets), bool)
        for label in sets[label_set]:
            overlaps[holding[label]] = True
        return overlaps

    @cached_property
    def _sets(self) -> tuple[list[frozenset[int]], dict[int, Array]]:
        """The sets of labels, and for each label the positions of the sets that hold it."""
        holding = defaultdict(list)
        for labels, position in self.gallery.sets.items():
            for label in labels:
                holding[label].append(position)
        return list(self.gallery.sets), {label: np.array(at) for label, at in holding.items()}

    @cached_property
    def _several_labels(self) -> bool:
        """Where no image has several, comparing the codes of labels is quicker."""
        return any(len(labels) > 1 for labels in self.gallery.sets)

    @cached_property
    def _padded_labels(self) -> Array:
        # `NONE`, as an index, reads the last element.
        return np.append(self.gallery.labels, np.int32(NONE))


def _positions_by_value(values: Array) -> dict[int, list[int]]:
    positions = defaultdict(list)
    for position, value in enumerate(values.tolist()):
        positions[value].append(position)
    return positions


def _label_and_group(images: ImageLabels) -> Array:
    return (images.labels.astype(np.int64) << 32) + images.groups


def _occurrences(values: Array, among: Array) -> Array:
    ordered = np.sort(among)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
