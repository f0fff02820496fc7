"""What a paper's module provides, and the ways in which its claims are checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..reports.tables import Table
from .data_sets import DataSet

if TYPE_CHECKING:
    from ..reports.figures import Chart
    from ..reports.report import Section
    from .trial import Trial

TOLERANCE = 0.01


@dataclass(frozen=True)
class Claim:
    """Something that a paper says, against what was measured."""

    statement: str
    holds: bool
    evidence: str

    @property
    def verdict(self) -> str:
        """Whether the measurement agrees, as a word."""
        return "agrees" if self.holds else "disagrees"


@dataclass(frozen=True)
class Findings:
    """What one trial showed."""

    protocol: Mapping[str, str]
    table: Table
    """Our figures, beside the paper's if it has any."""
    claims: Sequence[Claim]
    charts: "Sequence[Chart]"
    """The charts that a report shows beside the table."""
    details: "Callable[[], Sequence[Section]]"
    """Makes the rest of the report, thumbnails included. It is called only to write a report, by
    which time the trial's temporary folder is gone."""


@dataclass(frozen=True)
class Paper:
    """A paper, with the function that reruns its experiment."""

    title: str
    authors: str
    data_sets: Sequence[DataSet]
    run: "Callable[[Trial], Findings]"


def comparison_cells(
    theirs: float | None, ours: float, data_set: DataSet | None
) -> list[float | None]:
    """Return a table's cells: their figure, ours, and on the same set, the difference."""
    # Adding zero turns a difference of −0.0 into 0.0, which prints without a sign.
    return [theirs, ours, round(ours - theirs, 3) + 0.0 if theirs and data_set else None]


def close_to(statement: str, ours: Mapping[str, float], theirs: Mapping[str, float]) -> Claim:
    """Check that each of `theirs` is matched within `TOLERANCE`.

    >>> close_to("The table", {"a": 0.5, "b": 0.75}, {"a": 0.5, "b": 0.7}).evidence
    '1 of 2 within 0.01; the furthest is b, 0.750 against 0.700'
    """
    gaps = {name: abs(ours[name] - figure) for name, figure in theirs.items()}
    furthest = max(gaps, key=lambda name: gaps[name])
    close = sum(gap <= TOLERANCE for gap in gaps.values())
    evidence = (
        f"{close} of {len(gaps)} within {TOLERANCE}; the furthest is {furthest}, "
        f"{ours[furthest]:.3f} against {theirs[furthest]:.3f}"
    )
    return Claim(statement, close == len(gaps), evidence)


def reaches(statement: str, ours: Mapping[str, float], theirs: Mapping[str, float]) -> Claim:
    """Check that each of `theirs` is equalled or exceeded.

    >>> reaches("The totals", {"a": 0.5, "b": 0.75}, {"a": 0.6, "b": 0.7}).evidence
    'a 0.500 against 0.600; b 0.750 against 0.700'
    """
    pairs = (f"{name} {ours[name]:.3f} against {figure:.3f}" for name, figure in theirs.items())
    return Claim(statement, all(ours[name] >= theirs[name] for name in theirs), "; ".join(pairs))


def beats(
    statement: str, scores: Mapping[str, float], winners: Sequence[str], losers: Sequence[str]
) -> Claim:
    """Check that each of the winners scores above each of the losers."""
    weakest = min(winners, key=lambda name: scores[name])
    strongest = max(losers, key=lambda name: scores[name])
    evidence = f"{weakest} {scores[weakest]:.3f} against {strongest} {scores[strongest]:.3f}"
    return Claim(statement, scores[weakest] > scores[strongest], evidence)


def in_every_case(statement: str, cases: Mapping[str, bool], unit: str) -> Claim:
    """Check something case by case, and name the first few that fail."""
    failed = [name for name, holds in cases.items() if not holds]
    evidence = f"{len(cases) - len(failed):,} of {len(cases):,} {unit}"
    if 0 < len(failed) < len(cases):
        evidence += f"; not {', '.join(failed[:5])}{', …' if len(failed) > 5 else ''}"
    return Claim(statement, not failed, evidence)
