"""The report of an evaluation."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.names import natural_order
from ...search.display.thumbnails import Card, Strip, embed
from ..retrieval.image_labels import NONE
from ..retrieval.measures import RECALL_LEVELS
from ..retrieval.query_set import LabelQuery
from ..retrieval.scores import Example, Score, ScoreRows
from . import score_tables
from .figures import Chart, bar_chart, confusion_chart, line_chart
from .report import Facts, Part, Section, Strips, write_page
from .tables import Table

_MOST_CLASSES = 120
"""A larger confusion matrix could not be read."""
_MOST_CONFUSIONS = 12


def write_report(scores: ScoreRows, folder: str | os.PathLike[str]) -> Path:
    """Write the page and its files, and return the page."""
    protocol, best = scores.protocol, scores.best
    queries = f"{protocol.queries:,} {'query' if protocol.queries == 1 else 'queries'}"
    verb = "is best, with" if len(scores) > 1 else "has"
    lead = f"{best.name} {verb} {protocol.map_name} {best.map:.3f} over {queries}."
    sections = [Section("Protocol", [Facts(protocol.describe())]), *score_sections(scores)]
    return write_page(folder, "Retrieval evaluation", lead, sections)


def score_sections(scores: ScoreRows) -> list[Section]:
    """Everything that a report shows after the protocol."""
    best = scores.best
    sections = [Section("Scores", _scores(scores)), Section("Curves", _curves(scores))]
    if best.per_class:
        tables = [score_tables.per_class(scores, best)]
        tables += [score_tables.class_by_row(scores)] if len(scores) > 1 else []
        sections += [Section("Classes", tables), _confusion(best)]
    sections.append(_queries(best))
    if len(scores) > 1:
        sections.append(Section("Significance", [score_tables.comparisons(scores)]))
    return [*sections, Section("All measures", [score_tables.all_measures(scores)])]


def _scores(scores: ScoreRows) -> list[Part]:
    ranked, name = sorted(scores, key=lambda row: -row.map), scores.protocol.map_name
    chart = bar_chart(
        "map",
        f"{name}, with 95% intervals",
        [row.name for row in ranked],
        {name: [row.map for row in ranked]},
        name,
        {name: [row.interval() for row in ranked]},
    )
    return [score_tables.summary(scores), score_tables.by_distance(scores), chart]


def _curves(scores: ScoreRows) -> list[Chart]:
    def against_k(measure: str, name: str) -> Chart:
        at = scores[0].per_query.cutoffs
        series = {r.name: (at, [r.per_query[f"{measure}@{k}"].mean() for k in at]) for r in scores}
        return line_chart(measure.replace("_", "-"), f"{name} against k", series, "k", name)

    interpolated = {
        row.name: (RECALL_LEVELS, row.per_query.measures.interpolated_precision.mean(axis=0))
        for row in scores
    }
    depth = scores.protocol.depth
    cut = f" Recall that the top {depth:,} do not reach has precision 0." if depth else ""
    return [
        against_k("precision", "Precision"),
        against_k("recall", "Recall"),
        against_k("f_score", "F-score"),
        line_chart(
            "precision-recall",
            "Precision-recall curve",
            interpolated,
            "Recall",
            "Precision",
            f"Interpolated at 11 levels of recall.{cut}",
        ),
    ]


def _confusion(row: Score) -> Section:
    classes, labels, hits = row.per_query.classes, row.per_query.labels, row.per_query.hit_labels
    pairs = Counter(zip(labels.repeat(hits.shape[1]).tolist(), hits.ravel().tolist(), strict=True))
    pairs = Counter({pair: count for pair, count in pairs.items() if NONE not in pair})
    mistakes = [(*pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    totals = Counter[int]()
    for (asked, _), count in pairs.items():
        totals[asked] += count

    # Those with the commonest mistakes come first, in case there is no room for all.
    asked_for = np.setdiff1d(labels, [NONE]).tolist()
    codes: list[int] = list(dict.fromkeys([*(c for m in mistakes for c in m[:2]), *asked_for]))
    shown = sorted(codes[:_MOST_CLASSES], key=lambda code: natural_order(classes[code]))
    counts = np.array([[pairs[asked, found] for found in shown] for asked in shown])
    others = [totals[asked] for asked in shown] - counts.sum(axis=1)
    chart = confusion_chart(
        "confusion",
        "Confusion matrix",
        [classes[code] for code in shown],
        np.column_stack([counts, others]),
        "Class of the hit",
        "Class of the query",
    )
    rows = [[classes[a], classes[b], n, n / totals[a]] for a, b, n in mistakes[:_MOST_CONFUSIONS]]
    table = Table("confusions", "Commonest mistakes", ["query", "hit", "hits", "share"], rows)
    text = f"The labels among each query's first {hits.shape[1]} hits, under {row.name}."
    if len(shown) < len(codes):
        text += f" The matrix has the {len(shown)} most confused of {len(codes):,} classes."
    return Section("Confusion", [chart, table] if rows else [chart], text)


def _queries(row: Score) -> Section:
    def strips(examples: Sequence[Example]) -> list[Strip]:
        return [
            Strip(
                "",
                Card(
                    each.query.text if isinstance(each.query, LabelQuery) else each.query,
                    each.query.label or "Query",
                    f"AP {each.average_precision:.3f}",
                ),
                [
                    Card(hit, hit.label or "No label", relevant=relevant)
                    for hit, relevant in zip(each.hits, each.relevant, strict=True)
                ],
            )
            for each in examples
        ]

    groups = {"Best queries": strips(row.best), "Worst queries": strips(row.worst)}
    parts = [Strips(title, shown, embed(shown)) for title, shown in groups.items() if shown]
    text = f"Each query is outlined, with its average precision and first hits under {row.name}."
    return Section("Queries", parts, text)
