"""The command that classifies."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..console import print_json, print_table, say, warn
from ..options import NAME, STORE, Json, Name, Store

if TYPE_CHECKING:
    from ...evaluation.classification.classifying import CrossValidation

_WIDEST_MATRIX = 20


def classify(
    images: Annotated[
        list[str] | None,
        Argument(metavar="[IMAGE]...", help="Images to label: files, folders, URLs or ids."),
    ] = None,
    labels: Annotated[
        str | None,
        Option(metavar="A,B", help="Choose among these by their words, with no training."),
    ] = None,
    descriptor: Annotated[
        str | None,
        Option("--descriptor", "--descriptors", metavar="A,B", help="By default all, fused."),
    ] = None,
    classifier: Annotated[str, Option(metavar="svm|bayes|knn", help="How to learn.")] = "svm",
    distance: Annotated[
        str | None, Option(metavar="NAME", help="For svm and knn. By default, the descriptor's.")
    ] = None,
    group_by: Annotated[
        str | None,
        Option(metavar="KEY", help="Keep images that share this key, such as folder, in one fold."),
    ] = None,
    folds: Annotated[int, Option(metavar="N", help="Folds of the cross-validation.")] = 10,
    k: Annotated[int, Option("-k", metavar="N", help="Neighbours that vote, for knn.")] = 1,
    sample: Annotated[int, Option(metavar="N", help="The most indexed images to use.")] = 8000,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Predict the labels of images, or without any, cross-validate on the index.

    With --labels and no images, every indexed image is labelled.
    """
    from ...evaluation.classification import classifying
    from ...search import Searcher

    options: dict[str, Any] = {"classifier": classifier, "distance": distance, "k": k}
    options |= {"descriptor": descriptor, "sample": sample}
    with Searcher(store, name) as searcher:
        if not images and labels is None:
            scores = classifying.cross_validate(searcher, group_by=group_by, folds=folds, **options)
            for note in scores.notes:
                warn(note)
            return print_json(scores.to_json()) if as_json else _print_scores(scores)
        if group_by:
            warn("--group-by applies only to cross-validation. Every group is learned from.")
        predictions = classifying.classify(searcher, images or None, labels=labels, **options)
    if not as_json:
        return print_table(["label", "image"], [[each.label, each.query] for each in predictions])
    for prediction in predictions:
        print_json(prediction.to_json())
    return None


def _print_scores(scores: "CrossValidation") -> None:
    say(scores.protocol)
    say(f"Accuracy: {scores.accuracy:.3f}")
    say()
    per_class, rows = scores.per_class, []
    for number, (label, counts) in enumerate(zip(scores.labels, scores.confusion, strict=True)):
        wrong = counts.copy()
        wrong[number] = 0
        rival = scores.labels[wrong.argmax()] if wrong.any() else None
        rows.append([label, int(counts.sum()), per_class.get(label), rival])
    print_table(["class", "tested", "accuracy", "most often taken for"], rows)
    say()
    if len(scores.labels) > _WIDEST_MATRIX:
        warn("The confusion matrix is too wide to print. --json has it.")
        return
    matrix = zip(scores.labels, scores.confusion.tolist(), strict=True)
    print_table(["true \\ predicted", *scores.labels], [[label, *row] for label, row in matrix])
