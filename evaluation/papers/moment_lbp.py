"""Moment-based LBP against moments, LBP and HOG, on objects that have been moved."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from ...core.arrays import Array, Bytes
from ...core.decoding import decode
from ...core.entries import Entry
from ...core.errors import ImageError, LookalikeError, ReadError
from ...core.progress import Progress
from ...descriptors.shape.invariants import Family
from ..classification import classify
from ..figures import Chart, bar_chart, confusion_chart
from ..report import Section
from ..tables import Table
from .data_sets import COIL_20, ORL
from .moves import MOVES, OBJECT_SIDE, SCALES, SHIFT, SIDE, placed
from .study import Claim, Findings, Paper, beats, in_every_case
from .trial import Trial

log = logging.getLogger("lookalike")

_FAMILIES = get_args(Family)
_PROPOSED = [f"moment-lbp:family={family}" for family in _FAMILIES]
_MOMENTS = [f"moments:family={family}" for family in _FAMILIES]
_RIVALS = {"lbp": "LBP", "hog": "HOG", "hog-lbp": "HOG-LBP", "lbp-hf": "LBP-HF"}
_SPECS = [*_PROPOSED, *_MOMENTS, *_RIVALS]

_KNOWN_PER_CLASS = 8
_QUERIES = 600
_SMALL_LOSS = 0.05
_MOST_CLASSES = 120

Accuracy = Mapping[str, Mapping[str, float]]
"""By move, then by descriptor."""


def _run(trial: Trial) -> Findings:
    known, unknown = _split(trial.images)
    labels = sorted(trial.class_sizes)
    numbers = {label: number for number, label in enumerate(labels)}
    queries = list(_read(unknown))
    if not queries:
        raise LookalikeError(f"No class in {trial.data} has a second image to use as a query.")
    gallery, count = trial.scratch / "gallery", 0
    for count, (label, grey) in enumerate(_read(known), 1):
        # Folders are named by number, since a label can be any text.
        _save(placed(grey), gallery / str(numbers[label]) / f"{count}.png")
    truth = np.array([numbers[label] for label, _ in queries])
    found = _recognise(trial, gallery, [grey for _, grey in queries])
    accuracy = {m: {s: float(np.mean(found[m, s] == truth)) for s in _SPECS} for m in MOVES}

    table = Table(
        "results",
        "Share of queries recognised",
        ["descriptor", "family", *MOVES],
        [
            [*spec.partition(":family=")[::2], *(accuracy[m][spec] for m in MOVES)]
            for spec in _SPECS
        ],
        "The available text of the paper stops before its figures, its data sets and its "
        "definition of the momentgram, so moment-lbp and this protocol are reconstructions.",
        shaded=True,
    )
    series = {move: list(accuracy[move].values()) for move in ("plain", "all three")}
    chart = bar_chart("accuracy", "Plain and moved queries", _SPECS, series, "Share recognised")
    protocol = {
        "Images": f"Grey, at most {OBJECT_SIDE} pixels a side, on a black square of {SIDE}.",
        "Gallery": f"{count:,} plain images: a seeded half of each class, or {_KNOWN_PER_CLASS} "
        "if that is fewer.",
        "Queries": f"{len(queries):,} of the other images. Each takes the label of its nearest in "
        "the gallery, by the descriptor's own distance.",
        "Moves": f"Seeded: any angle, a scale from {SCALES[0]} to {SCALES[1]}, and a shift of up "
        f"to {SHIFT} pixels on each axis.",
    }
    moved = accuracy["all three"]
    best = [max(specs, key=lambda spec: moved[spec]) for specs in (_PROPOSED, _MOMENTS)]
    confusions = (_confusion(spec, labels, truth, found["all three", spec]) for spec in best)
    text = "The best family of each kind, on queries with all three moves."
    details = [Section("Confusion", [*confusions], text)] if len(labels) <= _MOST_CLASSES else []
    return Findings(protocol, table, _claims(accuracy), [chart], details)


def _recognise(trial: Trial, gallery: Path, queries: list[Bytes]) -> dict[tuple[str, str], Array]:
    """Return the queries' predicted classes, by move and descriptor."""
    found = {}
    with trial.indexed(_SPECS, gallery) as searcher, Progress(trial.progress) as bar:
        bar.stage("Recognising", len(MOVES) * len(_SPECS) * len(queries))
        for move, steps in MOVES.items():
            pictures = [placed(grey, steps, seed) for seed, grey in enumerate(queries)]
            for spec in _SPECS:
                predictions = classify(searcher, pictures, descriptor=spec, classifier="knn")
                found[move, spec] = np.array([int(each.label) for each in predictions])
                bar.advance(len(queries))
    return found


def _confusion(spec: str, labels: list[str], truth: Array, predicted: Array) -> Chart:
    counts = np.zeros((len(labels), len(labels)), np.int32)
    np.add.at(counts, (truth, predicted), 1)
    name = f"confusion-{spec.partition(':')[0]}"
    return confusion_chart(name, spec, labels, counts, "Predicted class", "True class")


def _split(images: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    classes = defaultdict(list)
    for image in images:
        classes[image.label].append(image)
    random, known, others = np.random.default_rng(0), [], []
    for members in classes.values():
        random.shuffle(members)
        count = min(_KNOWN_PER_CLASS, (len(members) + 1) // 2)
        known += members[:count]
        others += members[count:]
    random.shuffle(others)
    return known, others[:_QUERIES]


def _read(images: Iterable[Entry]) -> Iterator[tuple[str, Bytes]]:
    for image in images:
        try:
            yield str(image.label), decode(image.uri, OBJECT_SIDE).grey
        except (ImageError, ReadError) as error:
            log.warning(f"Skipped {image.uri}: {error}.")


def _save(picture: Bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, compress_level=1)


def _claims(accuracy: Accuracy) -> list[Claim]:
    plain, moved = accuracy["plain"], accuracy["all three"]
    families = list(zip(_FAMILIES, _PROPOSED, _MOMENTS, strict=True))
    steady = {family: plain[spec] - moved[spec] <= _SMALL_LOSS for family, spec, _ in families}
    claims = [in_every_case(f"Moves cost moment-lbp at most {_SMALL_LOSS}", steady, "families")]
    for state, scores in (("Plain", plain), ("Moved", moved)):
        ahead = {family: scores[spec] > scores[moments] for family, spec, moments in families}
        claims.append(in_every_case(f"{state}, it beats its own moments", ahead, "families"))
        best = max(_PROPOSED, key=lambda spec: scores[spec])
        claims += [
            beats(f"{state}, its best family beats {name}", scores, [best], [rival])
            for rival, name in _RIVALS.items()
        ]
    return claims


PAPER = Paper(
    "Moment-Based Local Binary Patterns: A Novel Descriptor for Invariant Pattern Recognition "
    "Applications",
    "Papakostas, Koulouriotis, Karakasis and Tourassis, 2013",
    [COIL_20, ORL],
    _run,
)
