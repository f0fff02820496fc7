"""LBP, LNIP and LTriDP on colour photographs, under chi-square and d1."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

from ..reports.figures import Chart, line_chart
from ..reports.report import Section
from ..reports.score_report import score_sections
from ..reports.tables import Table
from ..retrieval.evaluating import evaluate
from ..retrieval.scores import Score
from .data_sets import WANG
from .study import (
    TOLERANCE,
    Claim,
    Findings,
    Paper,
    beats,
    close_to,
    comparison_cells,
    in_every_case,
)
from .trial import Trial

_DESCRIPTORS = ("lbp", "lnip", "ltridp")
_DISTANCES = ("chi2", "d1")
_TABLE_1 = {
    "lbp · chi2": 0.78,
    "lbp · d1": 0.78,
    "lnip · chi2": 0.76,
    "lnip · d1": 0.77,
    "ltridp · chi2": 0.77,
    "ltridp · d1": 0.79,
}
_UNITS, _TENS = range(1, 11), range(10, 101, 10)


def _run(trial: Trial) -> Findings:
    with trial.indexed(_DESCRIPTORS, distances=_DISTANCES) as searcher:
        score = partial(evaluate, searcher, progress=trial.progress)
        searched, ranked = score(include_self=True, depth=10), score(include_self=True)
        standard = {row.name: row.map for row in score()}
    ours = {row.name: row.mean_precision_1_to_10 or 0.0 for row in searched}
    rows = {row.name: row for row in ranked}
    table = Table(
        "results",
        "Mean of P@1 to P@10 (the paper's Table 1)",
        ["descriptor", "distance", "paper", "ours", "difference", "standard mAP"],
        [
            [
                *name.split(" · "),
                *comparison_cells(paper, ours[name], trial.data_set),
                standard[name],
            ]
            for name, paper in _TABLE_1.items()
        ],
        "The paper calls this mean MAP, and writes LNP for LNIP and LTP for LTriDP. Standard mAP "
        "is over the whole ranking, without the query.",
    )
    claims = [close_to("The figures of Table 1", ours, _TABLE_1)] if trial.data_set else []
    curves = product([("precision", _UNITS), ("precision", _TENS), ("recall", _TENS)], _DISTANCES)
    charts = [_curve(rows, *curve, distance, n) for n, (curve, distance) in enumerate(curves, 5)]
    claims += _claims(rows, ours)
    section = Section("The paper's curves", charts)
    protocol = searched.protocol.describe()
    protocol["Ranking"] += " That is for Table 1; all else is from a scan of every image."
    return Findings(protocol, table, claims, [], lambda: [section, *score_sections(ranked)])


def _claims(rows: Mapping[str, Score], ours: Mapping[str, float]) -> list[Claim]:
    best, others = "ltridp · d1", [name for name in ours if name != "ltridp · d1"]
    by_chi2, by_d1 = ours["lbp · chi2"], ours["lbp · d1"]
    return [
        beats("LTriDP with d1 is best", ours, [best], others),
        *(
            beats(f"LTriDP beats LNIP under {d}", ours, [f"ltridp · {d}"], [f"lnip · {d}"])
            for d in _DISTANCES
        ),
        Claim(
            "LBP scores the same under both distances",
            abs(by_chi2 - by_d1) <= TOLERANCE,
            f"{by_chi2:.3f} and {by_d1:.3f}",
        ),
        in_every_case(
            "Under chi2, LBP leads from 10 to 100 hits",
            {str(k): min(_lead_of_lbp(rows, "chi2", k)) > 0 for k in _TENS},
            "cut-offs",
        ),
        in_every_case(
            "Under d1, LBP trails from 60 to 100 hits",
            {str(k): max(_lead_of_lbp(rows, "d1", k)) < 0 for k in _TENS if k >= 60},
            "cut-offs",
        ),
    ]


def _lead_of_lbp(rows: Mapping[str, Score], distance: str, k: int) -> list[float]:
    lbp, *others = (rows[f"{name} · {distance}"].precision[k] for name in _DESCRIPTORS)
    return [lbp - other for other in others]


def _curve(
    rows: Mapping[str, Score], measure: str, at: Sequence[int], distance: str, number: int
) -> Chart:
    series = {
        name: (at, [getattr(rows[f"{name} · {distance}"], measure)[k] for k in at])
        for name in _DESCRIPTORS
    }
    title = f"{measure.capitalize()} under {distance} (Fig. {number})"
    return line_chart(f"{measure}-{distance}-to-{at[-1]}", title, series, "k", measure.capitalize())


PAPER = Paper(
    "Relative Retrieval Efficiency Analysis of Local Binary Pattern Variants in Color Images",
    "Callins Christiyana, Merlin Sheeba Rani and Rajamani",
    [WANG],
    _run,
)
