"""The labelled images that a classifier works on, and their division into folds."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.entries import Entry
from ...core.errors import LookalikeError, require_range
from ...search.ranking.scoring import Scorer
from ...store.gallery import Vectors
from ..retrieval.image_labels import group_of

SAMPLE = 8000
MAX_SAMPLE = 30_000


@dataclass(frozen=True)
class LabelledSet:
    """An index's labelled images, shuffled with a fixed seed."""

    entries: list[Entry]
    vectors: Vectors
    labels: list[str]
    """The distinct labels, sorted."""
    classes: Array
    """For each entry, the index of its label in `labels`."""
    notes: list[str]
    """Sentences for the user about the images that were left out."""


def load_labelled(scorer: Scorer, sample: int) -> LabelledSet:
    """Read the images that have exactly one label, up to `sample` of them.

    The scan is in order of key, and keys are hashes, so the first images are a random sample.
    """
    require_range("The sample", sample, 2, MAX_SAMPLE)
    entries: list[Entry] = []
    pages: list[Vectors] = []
    several = 0
    for gallery in scorer.scan():
        found = scorer.index.fetch(gallery.keys)
        rows = [
            row
            for row, key in enumerate(gallery.keys)
            if key in found and len(found[key].labels) == 1
        ]
        several += sum(bool(entry.more_labels) for entry in found.values())
        entries += (found[gallery.keys[row]] for row in rows)
        pages.append([matrix[rows] for matrix in gallery.vectors])
        if len(entries) > sample:
            break
    total, notes = scorer.index.count(), []
    if len(entries) > sample:
        del entries[sample:]
        notes.append(f"Uses a seeded sample of {sample:,} of the {total:,} indexed images.")
    elif len(entries) + several < total:
        notes.append(f"Images left out for having no label: {total - len(entries) - several:,}.")
    if several:
        notes.append(f"Images left out for having several labels: {several:,}.")

    labels = sorted({str(entry.label) for entry in entries})
    if len(labels) < 2:
        found = f"every image is labelled {labels[0]!r}" if labels else "no image has a label"
        found += (
            f", apart from {several:,} with several, which have no one class" if several else ""
        )
        raise LookalikeError(
            f"Classifying needs two or more labels, but {found}. Index a folder with a subfolder "
            "for each class, or a table with a label column."
        )
    # Shuffled from the order of the ids, not of the keys, which change when a folder moves.
    by_id = sorted(range(len(entries)), key=lambda row: entries[row].id)
    order = np.random.default_rng(0).permutation(by_id)
    entries = [entries[row] for row in order]
    numbers = {label: number for number, label in enumerate(labels)}
    classes = np.array([numbers[str(entry.label)] for entry in entries])
    vectors = [np.concatenate(matrices)[order] for matrices in zip(*pages, strict=True)]
    return LabelledSet(entries, vectors, labels, classes, notes)


def number_groups(entries: list[Entry], key: str | None) -> Array:
    """Number the groups in order of appearance. An image without the key is a group of its own."""
    if key is None:
        return np.arange(len(entries))
    # A tile's id is its image's, followed by its region.
    names = (
        (e.id.partition("#xywh=")[0],) if (group := group_of(e, key)) is None else group
        for e in entries
    )
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def can_test(classes: Array, groups: Array) -> Array:
    """For each class, whether it has at least two groups: one to train on and one to test."""
    return np.bincount(np.unique([classes, groups], axis=1)[0]) > 1


def assign_folds(classes: Array, groups: Array, folds: int) -> Array:
    """Return each image's fold for stratified group k-fold cross-validation.

    The groups are sorted by class and assigned to the folds round-robin. A group of several classes
    counts as that of its first image. Unlike scikit-learn's splitters, this accepts a set in which
    every class has fewer members than there are folds.

    >>> assign_folds(np.array([0, 1, 0, 1, 1]), np.array([0, 1, 2, 3, 3]), folds=2)
    array([0, 0, 1, 1, 1])
    """
    _, firsts = np.unique(groups, return_index=True)
    positions = np.argsort(np.argsort(classes[firsts], kind="stable"))
    return positions[groups] % folds
