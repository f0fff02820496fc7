"""Quadtree classified vector quantisation with naive Bayes, against VQ and colour descriptors."""

from ..reports.figures import line_chart
from ..reports.score_report import score_sections
from ..reports.tables import Table
from ..retrieval.evaluating import evaluate
from ..retrieval.results import Scores
from ..retrieval.scores import Comparison, Score
from .data_sets import WANG
from .study import Claim, Findings, Paper
from .trial import Trial

_SIDE = 192
_PROPOSED = "qcvq"
_METHODS = {
    _PROPOSED: "quadtree VQ with Bayes",
    "qcvq:classifier=templates": "quadtree VQ without Bayes",
    "qcvq:classifier=none": "plain VQ",
    "rgb": "colour histogram",
    "ccv": "colour coherence vector",
    "correlogram": "colour correlogram",
    "chromaticity": "chromaticity moments",
}
_SHOWN = (10, 20, 100)
_TENS = range(10, 101, 10)
_SIGNIFICANT = 0.05


def _run(trial: Trial) -> Findings:
    with trial.indexed(_METHODS, max_side=_SIDE) as searcher:
        everything = evaluate(searcher, _METHODS, progress=trial.progress)
    # A descriptor's first row has its default distance.
    rows = {spec: next(row for row in everything if row.descriptor == spec) for spec in _METHODS}
    scores = Scores(rows.values(), everything.protocol)
    table = Table(
        "results",
        "Precision and recall",
        ["method", "descriptor", "distance", *(f"{m}@{k}" for m in "PR" for k in _SHOWN), "mAP"],
        [
            [
                _METHODS[spec],
                spec,
                row.distance,
                *(curve[k] for curve in (row.precision, row.recall) for k in _SHOWN),
                row.map,
            ]
            for spec, row in rows.items()
        ],
        "The paper gives no figures, only claims for the first of these methods.",
    )
    tests = scores.compare()
    claims = [_leads(rows[_PROPOSED], row, tests) for row in scores if row.descriptor != _PROPOSED]
    series = {
        _METHODS[spec]: ([row.recall[k] for k in _TENS], [row.precision[k] for k in _TENS])
        for spec, row in rows.items()
    }
    title = "Precision against recall, from 10 to 100 hits"
    chart = line_chart("methods", title, series, "Recall", "Precision")
    method = (
        f"Images are reduced to {_SIDE} pixels on the longer side. Codebooks are fitted without "
        "labels. The paper leaves its classes unstated; here Bayes predicts a block's kind of edge."
    )
    protocol = {"Method": method, **scores.protocol.describe()}
    return Findings(protocol, table, claims, [chart], lambda: score_sections(scores))


def _leads(proposed: Score, rival: Score, tests: list[Comparison]) -> Claim:
    pair = {proposed.name, rival.name}
    p = next(test.p_value for test in tests if {test.better.name, test.worse.name} == pair)
    caveat = "" if p < _SIGNIFICANT else f", which could be chance (p = {p:.2f})"
    return Claim(
        f"It beats {_METHODS[rival.descriptor]}",
        proposed.map > rival.map and not caveat,
        f"mAP {proposed.map:.3f} against {rival.map:.3f}{caveat}",
    )


PAPER = Paper(
    "Quad Tree Segmentation Based Bayesian Classifier for Content Based Image Retrieval",
    "Subhakala, Bhuvana, Tamije Selvy and Radhakrishnan",
    [WANG],
    _run,
)
