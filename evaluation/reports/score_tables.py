"""An evaluation's scores as tables."""

from collections.abc import Sequence

from ..retrieval.scores import CURVES, Means, Score, ScoreRows
from .tables import Cell, FormattedNumber, Table

_MOST_ACROSS = 6
_MOST_CUTOFFS_SHOWN = 3


def summary(scores: ScoreRows) -> Table:
    """The main measures of each row, with its interval and its test against the best row."""
    name, others = scores.protocol.map_name, [_other_measures(row) for row in scores]
    tested = len(scores) > 1
    header = ["descriptor", "distance", name, "95% interval", *["p"] * tested, *others[0]]
    rows: list[list[Cell]] = [
        [row.descriptor, row.distance, row.map, _span(row.interval())]
        + [None if p is None else _p_value(p)] * tested
        + list(values.values())
        for row, p, values in zip(scores, scores.against_best(), others, strict=True)
    ]
    note = f"p: a paired t-test of {name} against the best row, with Holm's correction." * tested
    bold = _largest(rows, [header.index(measure) for measure in (name, *others[0])])
    return Table("summary", "Summary", header, rows, note, bold=bold)


def by_distance(scores: ScoreRows) -> Table:
    """mAP for each descriptor and distance. Many distances go down the side, not across."""
    down, across = "descriptor", "distance"
    distances = len({row.distance for row in scores})
    if distances > max(_MOST_ACROSS, len({row.descriptor for row in scores})):
        down, across = across, down
    values = {(getattr(row, down), getattr(row, across)): row.map for row in scores}
    sides, tops = (list(dict.fromkeys(names)) for names in zip(*values, strict=True))
    rows = [[side, *(values.get((side, top)) for top in tops)] for side in sides]
    best = sides.index(getattr(scores.best, down)), 1 + tops.index(getattr(scores.best, across))
    title = f"{scores.protocol.map_name} by descriptor and distance"
    return Table("descriptor-by-distance", title, [down, *tops], rows, bold=[best], shaded=True)


def all_measures(scores: ScoreRows) -> Table:
    """Every measure at every cut-off, under the names that the JSON has."""
    measures = [
        {
            "descriptor": row.descriptor,
            "distance": row.distance,
            "queries": row.queries,
            "map": row.map,
            **dict(zip(("map_low", "map_high"), row.interval(), strict=True)),
            "mean_precision_1_to_10": row.mean_precision_1_to_10,
            **{f"{name}@{k}": v for name in CURVES for k, v in getattr(row, name).items()},
        }
        for row in scores
    ]
    rows = [list(row.values()) for row in measures]
    return Table("scores", "Every measure", list(measures[0]), rows)


def per_class(scores: ScoreRows, row: Score | None = None) -> Table:
    """The main measures class by class, for one row or else for all."""
    rows = [
        [each.descriptor, each.distance, label, m.queries, m.map, *_other_measures(m).values()]
        for each in ([row] if row else scores)
        for label, m in each.per_class.items()
    ]
    header = ["descriptor", "distance", "class", "queries", scores.protocol.map_name]
    header += _other_measures(scores[0])
    if row:
        header, rows = header[2:], [cells[2:] for cells in rows]
    title = f"Each class under {row.name}" if row else "Each class"
    return Table("classes", title, header, rows, shaded=True)


def class_by_row(scores: ScoreRows) -> Table:
    """mAP with a row for each class and a column for each of the evaluation's rows."""
    rows = [[label, *(row.per_class[label].map for row in scores)] for label in scores[0].per_class]
    bold = {
        (number, column)
        for number, (_, *values) in enumerate(rows)
        for column, value in enumerate(values, 1)
        if value == max(values)
    }
    title = f"{scores.protocol.map_name} of each class"
    header = ["class", *(row.name for row in scores)]
    return Table("class-by-descriptor", title, header, rows, bold=bold, shaded=True)


def comparisons(scores: ScoreRows) -> Table:
    """The paired test of every pair of rows."""
    rows = [
        [t.better.name, t.worse.name, t.difference, _span(t.interval), _p_value(t.p_value)]
        for t in scores.compare()
    ]
    title = f"Differences in {scores.protocol.map_name}"
    note = "Paired t-tests over the queries. p has Holm's correction; the intervals have none."
    return Table("comparisons", title, ["better", "worse", "by", "95% interval", "p"], rows, note)


def _other_measures(means: Means) -> dict[str, float]:
    at = list(means.precision)
    if len(at) > _MOST_CUTOFFS_SHOWN:
        at = [10] if 10 in at else at[-1:]
    curves = {f"{name[0].upper()}@{k}": getattr(means, name)[k] for name in CURVES for k in at}
    first_ten = means.mean_precision_1_to_10
    return curves if first_ten is None else {"mean P@1..10": first_ten, **curves}


def _largest(rows: Sequence[Sequence[Cell]], columns: Sequence[int]) -> set[tuple[int, int]]:
    most = {c: max(float(row[c] or 0) for row in rows) for c in columns if len(rows) > 1}
    return {(number, c) for number, row in enumerate(rows) for c in most if row[c] == most[c]}


def _span(interval: tuple[float, float]) -> FormattedNumber:
    return FormattedNumber(f"[{interval[0]:.3f}, {interval[1]:.3f}]")


def _p_value(p: float) -> FormattedNumber:
    return FormattedNumber("<0.001" if p < 0.001 else f"{p:.3f}")
