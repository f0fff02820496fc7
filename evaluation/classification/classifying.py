"""Classifying by an index's labels: cross-validated accuracy, and the labels of new images."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.chunks import chunks
from ...core.errors import LookalikeError, UsageError, require_range
from ...core.names import natural_order
from ...core.threads import in_parallel
from ...search import Searcher
from ...search.queries import Query, query_name, query_vectors, with_folders_opened
from ...search.ranking.scoring import Scorer
from ...store.index import Index
from ..retrieval.task import metadata_key
from .classifiers import Examples, Training, require_classifier, train
from .labelled_sets import SAMPLE, LabelledSet, assign_folds, can_test, load_labelled, number_groups
from .zero_shot import ZeroShotClassifier

log = logging.getLogger("lookalike")

FOLDS = 10

_BATCH = 64


@dataclass(frozen=True)
class CrossValidation:
    """The result of `cross_validate`: how well a classifier labels held-out images.

    Attributes:
        descriptor, distance, classifier, folds, group_by: The settings that were used.
        labels: The classes, in the order of the rows and columns of `confusion`.

    Example:
        `result = cross_validate(searcher); print(result.accuracy, result.per_class)`
    """

    descriptor: str
    distance: str | None
    """None for naive Bayes, which uses none."""
    classifier: str
    folds: int
    group_by: str | None
    labels: list[str]
    confusion: Array = field(repr=False, compare=False)
    """Counts of images, with a row for each true label and a column for each predicted one."""
    notes: list[str]
    """Caveats to show with the accuracy, such as that it was measured on a sample."""

    @property
    def images(self) -> int:
        """How many were tested."""
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        """The fraction of the tested images that were labelled correctly."""
        return int(self.confusion.trace()) / self.images

    @property
    def per_class(self) -> dict[str, float]:
        """The accuracy within each class that could be tested."""
        rows = zip(self.labels, self.confusion.diagonal(), self.confusion.sum(axis=1), strict=True)
        return {label: float(right / count) for label, right, count in rows if count}

    @property
    def protocol(self) -> str:
        """One sentence on how the accuracy was measured."""
        distance = f" under {self.distance}" if self.distance else ""
        grouped = f", each {self.group_by} kept within one fold" if self.group_by else ""
        return (
            f"{self.classifier} on {self.descriptor}{distance}: {self.folds}-fold cross-validation "
            f"of {self.images:,} images in {len(self.per_class):,} classes{grouped}."
        )

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        scores = {"accuracy": self.accuracy, "per_class": self.per_class, "images": self.images}
        return scores | vars(self) | {"confusion": self.confusion.tolist()}


@dataclass(frozen=True)
class Prediction:
    """The label that `classify` gives to one image.

    Attributes:
        query: The image's path or id.
        label: The predicted label.

    Example:
        `{each.query: each.label for each in classify(searcher, "new-photos")}`
    """

    query: str
    label: str

    def to_json(self) -> dict[str, str]:
        """The form that the command line prints."""
        return dict(vars(self))


def cross_validate(
    searcher: Searcher,
    descriptor: str | Iterable[str] | None = None,
    *,
    classifier: str = "svm",
    distance: str | None = None,
    group_by: str | None = None,
    folds: int = FOLDS,
    k: int = 1,
    sample: int = SAMPLE,
) -> CrossValidation:
    """Predict each labelled image from the other folds, and count how often that is right.

    Args:
        searcher: The index to use.
        descriptor: Fused if several. By default, all that the index has.
        classifier: `svm`, `bayes` or `knn`.
        distance: For the SVM's kernel and for kNN. By default, each descriptor's own.
        group_by: A metadata key, such as `folder`, whose equal values stay in one fold. In a tiled
            index it is by default `image`.
        folds: Fewer are used if there are fewer groups.
        k: How many neighbours vote.
        sample: The most images to use. Memory grows with its square.

    Example:
        `cross_validate(Searcher("store"), classifier="knn", k=5).accuracy`
    """
    require_range("The number of folds", folds, 2)
    index = searcher.snapshot()
    if group_by == "label":
        raise UsageError("With each label kept within one fold, no tested label is ever learned.")
    group_by = metadata_key(index, group_by) if group_by else None
    examples, labelled = _load(index, descriptor, classifier, distance, k, sample)
    classes, scorer = labelled.classes, examples.scorer
    group_by, groups, notes = _grouped(labelled, group_by, bool(index.settings.tile))
    tested = can_test(classes, groups)[classes]
    assigned = assign_folds(classes, groups, folds)
    used = np.unique(assigned[tested])

    confusion = np.zeros((len(labelled.labels),) * 2, np.int32)
    for fold in used:
        training, held_out = (
            np.flatnonzero(assigned != fold),
            np.flatnonzero(tested & (assigned == fold)),
        )
        predict = train(classifier, Training(examples, training, classes[training], k))
        np.add.at(confusion, (classes[held_out], predict(examples.select(held_out))), 1)
    return CrossValidation(
        scorer.descriptor,
        None if classifier == "bayes" else scorer.distance,
        classifier,
        len(used),
        group_by,
        labelled.labels,
        confusion,
        labelled.notes + notes,
    )


def classify(
    searcher: Searcher,
    images: Query | Iterable[Query] | None = None,
    *,
    labels: str | Iterable[str] | None = None,
    descriptor: str | Iterable[str] | None = None,
    classifier: str = "svm",
    distance: str | None = None,
    k: int = 1,
    sample: int = SAMPLE,
) -> list[Prediction]:
    """Predict the label of each image, having learned from the index's labelled images.

    Args:
        searcher: The index to use.
        images: Pictures, folders of them, or indexed images. With `labels`, they may be left out,
            and every indexed image is then labelled.
        labels: Names to choose among by their words alone, with no training. This needs a
            descriptor that understands text, such as `meaning`.

    The other options are those of `cross_validate`.

    Example:
        `classify(searcher, "pet.jpg", labels=["cat", "dog"])[0].label`
    """
    queries = None if images is None else with_folders_opened(images)
    if labels is not None:
        scorer = Scorer(searcher.snapshot(), descriptor, distance, for_text=True)
        zero_shot = ZeroShotClassifier(scorer, labels)
        if queries is not None:
            return list(starmap(Prediction, zero_shot.of_pictures(queries)))
        by_id = sorted(zero_shot.of_index(), key=lambda pair: natural_order(pair[0]))
        return list(starmap(Prediction, by_id))
    if queries is None:
        raise UsageError("Give images to label, or labels to choose among for the indexed ones.")
    examples, labelled = _load(searcher.snapshot(), descriptor, classifier, distance, k, sample)
    for note in labelled.notes:
        log.warning(note)
    batches = chunks(queries, _BATCH)
    everything = np.arange(len(labelled.classes))
    predict = train(classifier, Training(examples, everything, labelled.classes, k))
    found = in_parallel(lambda batch: predict(query_vectors(examples.scorer, batch)), batches)
    predicted = (labelled.labels[number] for numbers in found for number in numbers)
    return list(map(Prediction, map(query_name, queries), predicted))


def _load(
    index: Index,
    descriptor: str | Iterable[str] | None,
    classifier: str,
    distance: str | None,
    k: int,
    sample: int,
) -> tuple[Examples, LabelledSet]:
    require_classifier(classifier)
    require_range("k", k, 1)
    scorer = Scorer(index, descriptor, distance)
    labelled = load_labelled(scorer, sample)
    return Examples(scorer, labelled.vectors), labelled


def _grouped(
    labelled: LabelledSet, group_by: str | None, tiled: bool
) -> tuple[str | None, Array, list[str]]:
    """Return the key that images are grouped by, each image's group, and caveats to report."""
    notes = []
    if tiled and group_by is None:
        if can_test(labelled.classes, number_groups(labelled.entries, "image")).sum() > 1:
            group_by = "image"
        else:
            notes.append(
                "The classes have too few images to keep each image's tiles in one fold. Tiles of "
                "one image are both learned and tested, so expect less on new images."
            )
    groups = number_groups(labelled.entries, group_by)
    enough, unit = can_test(labelled.classes, groups), group_by or "image"
    untestable = [
        label for label, has_two in zip(labelled.labels, enough, strict=True) if not has_two
    ]
    names = ", ".join(untestable[:5]) + (
        f" and {len(untestable) - 5:,} more" if len(untestable) > 5 else ""
    )
    if enough.sum() < 2:
        raise LookalikeError(
            f"Cross-validation needs two classes with more than one {unit} each, but there is "
            f"only one {unit} in {names}."
        )
    if untestable:
        notes.append(f"Not tested, for having only one {unit}: {names}.")
    return group_by, groups, notes
