"""A bag of SURF words for kinds of object, with and without an SVM."""

from collections.abc import Mapping

from ..classification.classifying import CrossValidation, cross_validate
from ..reports.figures import bar_chart, confusion_chart
from ..reports.report import Facts, Section
from ..reports.score_report import score_sections
from ..reports.tables import Table
from ..retrieval.evaluating import evaluate
from .data_sets import ETH_80
from .study import Claim, Findings, Paper, beats, in_every_case, reaches
from .trial import Trial

_THRESHOLD = 4e-6
_WORDS = 2048
# The commonest choice of the training folds of ETH-80, in `python -m benchmarks papers.surf_svm`.
_SPEC = f"surf-bow:points=detected:words={_WORDS}:threshold={_THRESHOLD}"
_CLASSIFIERS = {"knn": "1-NN", "svm": "SVM"}
_ALL = "total"
# The paper's accuracy for each class, without the SVM and with it.
_TABLE_1 = {
    "apple": (0.7268, 0.7340),
    "car": (0.8024, 0.8235),
    "cow": (0.7512, 0.7610),
    "cup": (0.7390, 0.7758),
    "dog": (0.7878, 0.7638),
    "horse": (0.7390, 0.7420),
    "pear": (0.7146, 0.8040),
    "tomato": (0.7780, 0.7890),
}
_TOTALS = (0.7549, 0.7741)
_MOST_CLASSES_CHARTED = 40


def _run(trial: Trial) -> Findings:
    # Two or more folders to a class are taken to hold one object each, as in ETH-80.
    folders = {(image.label, image.metadata.get("folder")) for image in trial.images}
    group_by = "folder" if len(folders) >= 2 * len(trial.class_sizes) else None
    splits = {"": group_by, "random split ": None} if group_by else {"": None}
    with trial.indexed([_SPEC]) as searcher:
        runs = {
            prefix + name: cross_validate(searcher, classifier=classifier, group_by=key)
            for prefix, key in splits.items()
            for classifier, name in _CLASSIFIERS.items()
        }
        retrieval = evaluate(searcher, group_by=group_by, progress=trial.progress)
    first = next(iter(runs.values()))
    apart = "Each object's folder stays within one fold, except in the random split of the views."
    protocol = {
        "Method": f"A histogram of {_WORDS:,} SURF words, at oriented points that are detected "
        f"with a threshold of {_THRESHOLD}. The codebook is fitted once, without labels. The "
        "nearest neighbour and the SVM's kernel use chi-square.",
        "Options": f"{_SPEC}, as chosen within the training folds of ETH-80.",
        "Folds": f"{first.folds}, over {first.images:,} images. "
        + (apart if group_by else "With no folder for each object, its views can be in several."),
    }
    if first.notes:
        protocol["Notes"] = " ".join(first.notes)
    shown = list(first.per_class) if len(first.labels) <= _MOST_CLASSES_CHARTED else []
    series = {n: [*(run.per_class[c] for c in shown), run.accuracy] for n, run in runs.items()}
    chart = bar_chart("accuracy", "Accuracy", [*shown, _ALL], series, "Accuracy")
    text = "The sections from here on score the same histograms as a search, with no classifier."

    def details() -> list[Section]:
        return [
            *([_confusion(runs)] if shown else []),
            Section("Retrieval", [Facts(retrieval.protocol.describe())], text),
            *score_sections(retrieval),
        ]

    own_set = bool(trial.data_set)
    return Findings(protocol, _table(runs, own_set), _claims(runs, own_set), [chart], details)


def _table(runs: Mapping[str, CrossValidation], own_set: bool) -> Table:
    labels = list(next(iter(runs.values())).per_class)
    published = {label: _TABLE_1.get(label.lower()) for label in labels if own_set}
    rows = [
        [
            label,
            *(published.get(label) or (None, None)),
            *(r.per_class[label] for r in runs.values()),
        ]
        for label in labels
    ]
    rows.append([_ALL, *_TOTALS, *(run.accuracy for run in runs.values())])
    return Table(
        "results",
        "Accuracy (the paper's Table 1)",
        ["class", "paper no SVM", "paper SVM", *runs],
        rows,
        "The paper does not say what it classifies with in place of the SVM, or how it splits the "
        "images. A random split tests on other views of the objects that were learned.",
        shaded=True,
    )


def _claims(runs: Mapping[str, CrossValidation], own_set: bool) -> list[Claim]:
    totals = {name: run.accuracy for name, run in runs.items()}
    without, with_svm = names = tuple(_CLASSIFIERS.values())
    claims = [beats("The SVM raises the accuracy", totals, [with_svm], [without])]
    if not own_set:
        return claims
    before, after = (runs[name].per_class for name in names)
    as_printed = {c: (after[c] > before[c]) == (c.lower() != "dog") for c in before}
    return [
        reaches(
            "The totals of Table 1 are reached", totals, dict(zip(names, _TOTALS, strict=True))
        ),
        *claims,
        in_every_case("It helps every class but the dog", as_printed, "classes"),
    ]


def _confusion(runs: Mapping[str, CrossValidation]) -> Section:
    charts = [
        confusion_chart(
            f"confusion-{name.replace(' ', '-').lower()}",
            name[0].upper() + name[1:],
            run.labels,
            run.confusion,
            "Predicted class",
            "True class",
        )
        for name, run in runs.items()
    ]
    return Section("Predictions", charts)


PAPER = Paper(
    "Image Retrieval Using Speeded Up Robust Feature: An Effort to Improvement",
    "Sharma and Siddiqui, 2014",
    [ETH_80],
    _run,
)
