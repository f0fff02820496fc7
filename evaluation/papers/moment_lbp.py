"""Moment-based LBP against moments, LBP and HOG, on objects that have been moved."""

import io
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ...core.arrays import Array, Bytes
from ...core.decoding import decode
from ...core.entries import Entry
from ...core.errors import ImageError, LookalikeError, ReadError
from ...core.names import natural_order
from ...core.progress import Progress
from ...descriptors.shape.invariants import Family
from ...search import Searcher
from ..classification.classifying import classify
from ..reports.figures import Chart, bar_chart, confusion_chart
from ..reports.report import Facts, Section
from ..reports.score_report import score_sections
from ..reports.tables import Table
from ..retrieval.evaluating import evaluate
from .data_sets import COIL_20, ORL
from .moves import MOVES, OBJECT_SIDE, SCALES, SHIFT, SIDE, placed
from .study import Claim, Findings, Paper, beats, in_every_case
from .trial import Trial

log = logging.getLogger("lookalike")

_FAMILIES = get_args(Family)
_PROPOSED = [f"moment-lbp:family={family}" for family in _FAMILIES]
_MOMENTS = [f"moments:family={family}" for family in _FAMILIES]
_RIVALS = {"lbp": "LBP", "hog": "HOG", "hog-lbp": "HOG-LBP", "lbp-hf": "LBP-HF"}
_METHODS = [*_PROPOSED, *_MOMENTS, *_RIVALS]
# The best options of moment-lbp on each set, from `python -m benchmarks papers.moment_lbp`.
_OPTIONS_CHOSEN_ON = {
    COIL_20: "momentgram=rebuilt:absolute=true:cells=10:weights=contrast:emphasis=0.5",
    ORL: "momentgram=rebuilt:cells=3:weights=magnitude",
}

_GALLERY_PER_CLASS = 8
_QUERIES = 600
_SMALL_LOSS = 0.05
_MOST_CLASSES = 120

Accuracy = Mapping[str, Mapping[str, float]]
"""The share of queries recognised, by move and then by method."""

Pictures = Mapping[Entry, Bytes]


def _run(trial: Trial) -> Findings:
    labels = sorted(trial.class_sizes, key=natural_order)
    plain, queries = gallery_and_queries(trial.images)
    if not queries:
        raise LookalikeError(f"No class in {trial.data} has a second image to use as a query.")
    truth = np.array([labels.index(str(image.label)) for image in queries])
    gallery = _write_shard(trial.scratch / "gallery.parquet", plain, "plain")
    # No set is scored with the options that were chosen on it.
    chosen_on = COIL_20 if trial.data_set == ORL else ORL
    options = _OPTIONS_CHOSEN_ON[chosen_on]
    specs = {name: f"{name}:{options}" if name in _PROPOSED else name for name in _METHODS}
    with trial.indexed(specs.values(), gallery) as searcher:
        found = _recognise(searcher, specs, queries, labels, trial.progress)
    accuracy = {
        move: {name: float(np.mean(found[move, name] == truth)) for name in _METHODS}
        for move in MOVES
    }

    table = Table(
        "results",
        "Share of queries recognised",
        ["descriptor", "family", *MOVES],
        [
            [*name.partition(":family=")[::2], *(accuracy[move][name] for move in MOVES)]
            for name in _METHODS
        ],
        "The available text of the paper stops before its figures, its data sets and its "
        "definition of the momentgram, so moment-lbp and this protocol are reconstructions.",
        shaded=True,
    )
    series = {move: list(accuracy[move].values()) for move in ("plain", "all three")}
    chart = bar_chart("accuracy", "Plain and moved queries", _METHODS, series, "Share recognised")
    protocol = {
        "Options": f"moment-lbp:{options}, as chosen on {chosen_on.name}.",
        "Images": f"Grey, at most {OBJECT_SIDE} pixels a side, on a black square of {SIDE}.",
        "Gallery": f"{len(plain):,} plain images: a seeded half of each class, or "
        f"{_GALLERY_PER_CLASS} if that is fewer.",
        "Queries": f"{len(queries):,} of the other images. Each takes the label of its nearest in "
        "the gallery, by the descriptor's own distance.",
        "Moves": f"Seeded: any angle, a scale from {SCALES[0]} to {SCALES[1]}, and a shift of up "
        f"to {SHIFT} pixels on each axis.",
    }

    def details() -> list[Section]:
        best = [
            max(names, key=accuracy["all three"].__getitem__) for names in (_PROPOSED, _MOMENTS)
        ]
        sections = _retrieval_sections(
            trial, [specs[name] for name in (*best, *_RIVALS)], plain, queries
        )
        if len(labels) > _MOST_CLASSES:
            return sections
        confusions = [_confusion(name, labels, truth, found["all three", name]) for name in best]
        text = "The best family of each kind, on queries with all three moves."
        return [Section("Predictions", confusions, text), *sections]

    return Findings(protocol, table, _claims(accuracy), [chart], details)


def _retrieval_sections(
    trial: Trial, specs: list[str], gallery: Pictures, queries: Pictures
) -> list[Section]:
    """Score the moved queries as a search, in a store that lasts until its thumbnails are made."""
    with TemporaryDirectory(prefix="lookalike-") as folder:
        trial = replace(trial, scratch=Path(folder))
        source = _write_shard(trial.scratch / "gallery.parquet", gallery, "plain")
        query_set = _write_shard(trial.scratch / "moved.parquet", queries, "all three")
        with trial.indexed(specs, source) as searcher:
            scores = evaluate(searcher, specs, query_set=query_set, progress=trial.progress)
        facts = scores.protocol.describe() | {"Queries": "The same, with all three moves."}
        text = "The sections from here on score the best families and the rivals as a search."
        return [Section("Retrieval", [Facts(facts)], text), *score_sections(scores)]


def _recognise(
    searcher: Searcher,
    specs: Mapping[str, str],
    queries: Pictures,
    labels: list[str],
    progress: bool | None,
) -> dict[tuple[str, str], Array]:
    """Return the positions of the queries' predicted labels, by move and method."""
    found = {}
    with Progress(progress) as bar:
        bar.stage("Recognising", len(MOVES) * len(specs) * len(queries))
        for move in MOVES:
            pictures = moved(queries, move)
            for name, spec in specs.items():
                predictions = classify(searcher, pictures, descriptor=spec, classifier="knn")
                found[move, name] = np.array([labels.index(each.label) for each in predictions])
                bar.advance(len(queries))
    return found


def _confusion(method: str, labels: list[str], truth: Array, predicted: Array) -> Chart:
    counts = np.zeros((len(labels), len(labels)), np.int32)
    np.add.at(counts, (truth, predicted), 1)
    name = f"confusion-{method.partition(':')[0]}"
    return confusion_chart(name, method, labels, counts, "Predicted class", "True class")


def gallery_and_queries(images: Iterable[Entry]) -> tuple[Pictures, Pictures]:
    """Divide each class at random, the same way each time, and read the pictures."""
    classes = defaultdict(list)
    for image in images:
        classes[image.label].append(image)
    random, gallery, others = np.random.default_rng(0), [], []
    for members in classes.values():
        random.shuffle(members)
        count = min(_GALLERY_PER_CLASS, (len(members) + 1) // 2)
        gallery += members[:count]
        others += members[count:]
    random.shuffle(others)
    return _read(gallery), _read(others[:_QUERIES])


def _read(images: Iterable[Entry]) -> Pictures:
    pictures = {}
    for image in images:
        try:
            pictures[image] = decode(image.uri, OBJECT_SIDE).grey
        except (ImageError, ReadError) as error:
            log.warning(f"Skipped {image.uri}: {error}.")
    return pictures


def moved(pictures: Pictures, move: str) -> list[Bytes]:
    """Place each picture on the black background, with a seeded move of one kind in `MOVES`."""
    return [placed(grey, MOVES[move], seed) for seed, grey in enumerate(pictures.values())]


def _write_shard(path: Path, pictures: Pictures, move: str) -> Path:
    def encoded(picture: Bytes) -> bytes:
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "PNG", compress_level=1)
        return file.getvalue()

    columns = {name: [getattr(image, name) for image in pictures] for name in ("id", "label")}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns | {"image": list(map(encoded, moved(pictures, move)))}), path)
    return path


def _claims(accuracy: Accuracy) -> list[Claim]:
    plain, moved = accuracy["plain"], accuracy["all three"]
    families = list(zip(_FAMILIES, _PROPOSED, _MOMENTS, strict=True))
    invariant = {family: plain[spec] - moved[spec] <= _SMALL_LOSS for family, spec, _ in families}
    claims = [in_every_case(f"Moves cost moment-lbp at most {_SMALL_LOSS}", invariant, "families")]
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
