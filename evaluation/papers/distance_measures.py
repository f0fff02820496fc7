"""The energies of a wavelet pyramid on textures, under every distance."""

from collections import Counter
from statistics import median_low

from ...core.distances import suitable_distances
from ..reports.figures import bar_chart
from ..reports.score_report import score_sections
from ..reports.tables import Table
from ..retrieval.evaluating import evaluate
from .data_sets import BRODATZ, BRODATZ_TILES
from .study import Findings, Paper, beats, close_to, comparison_cells
from .trial import Trial

_TILE = 128
_FAVOURED = {
    "canberra": "Canberra",
    "braycurtis": "Bray-Curtis",
    "squared-chord": "Squared chord",
    "squared-chi2": "Squared chi-square",
}
# The paper has no figures. These are from a separate NumPy implementation of the same protocol.
_REFERENCE = {
    "seuclidean": 0.686,
    "squared-chord": 0.672,
    "chi2": 0.671,
    "squared-chi2": 0.671,
    "canberra": 0.657,
    "braycurtis": 0.622,
    "manhattan": 0.620,
    "mahalanobis": 0.585,
    "euclidean": 0.510,
    "chebyshev": 0.390,
}


def _run(trial: Trial) -> Findings:
    tile = _TILE if set(trial.class_sizes.values()) == {1} else None
    with trial.indexed(["wavelet"], tile=tile) as searcher:
        labels = Counter(entry.label for entry in searcher.snapshot().entries() if entry.label)
        k = median_low(labels.values())
        scores = evaluate(
            searcher,
            distances=suitable_distances("positive"),
            include_self=True,
            at=k,
            progress=trial.progress,
        )
    rows = sorted(scores, key=lambda row: -row.recall[k])
    ours = {row.distance: row.recall[k] for row in rows}
    title = f"Recall in the top {k:,}"
    table = Table(
        "results",
        title,
        ["distance", "reference", "ours", "difference"],
        [
            [name, *comparison_cells(_REFERENCE.get(name), recall, trial.data_set)]
            for name, recall in ours.items()
        ],
        "The paper gives no figures. The reference is a separate NumPy implementation, on Brodatz.",
    )
    claims = [close_to("The reference figures", ours, _REFERENCE)] if trial.data_set else []
    claims += [
        beats(f"{spelt} beats Euclidean and Manhattan", ours, [name], ["euclidean", "manhattan"])
        for name, spelt in _FAVOURED.items()
    ]
    intervals = {"ours": [row.interval(f"recall@{k}") for row in rows]}
    series = {"ours": list(ours.values())}
    title += ", with 95% intervals"
    chart = bar_chart("recall-by-distance", title, list(ours), series, "Recall", intervals)
    cut = f"Each class's one image is cut into tiles of {tile} pixels. " if tile else ""
    method = f"{cut}Three levels of db4 give 10 bands, each with its mean |c| and deviation."
    protocol = {"Method": method, **scores.protocol.describe()}
    return Findings(protocol, table, claims, [chart], lambda: score_sections(scores))


PAPER = Paper(
    "Analysis of Distance Measures in Content Based Image Retrieval",
    "Batra and Sharma, 2014",
    [BRODATZ, BRODATZ_TILES],
    _run,
)
