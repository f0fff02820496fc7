"""`reproduce`, which runs a paper's study, and the results that it returns."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ...core.errors import UsageError, unknown
from ..reports.tables import Table
from .study import Findings, Paper
from .table import PAPERS

if TYPE_CHECKING:
    from ..reports.report import Section
    from .trial import Trial

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """A study's findings on one collection."""

    data: str
    data_set: str | None
    """The name of the study's own set, if the data has its shape."""
    about: str
    """A sentence on the data."""
    findings: Findings

    @property
    def title(self) -> str:
        """What to call the data."""
        return self.data_set or Path(self.data).absolute().name

    @property
    def protocol(self) -> dict[str, str]:
        """How the figures were measured, by topic."""
        return {"Data": self.about, **self.findings.protocol}

    @property
    def claims(self) -> Table:
        """Each claim, with its verdict and the figures behind it."""
        rows = [[each.statement, each.verdict, each.evidence] for each in self.findings.claims]
        bold = [(row, 1) for row, each in enumerate(self.findings.claims) if not each.holds]
        return Table("claims", "Claims", ["claim", "ours", "measured"], rows, bold=bold)

    @property
    def summary(self) -> str:
        """One sentence on how many claims hold."""
        claims = self.findings.claims
        held = sum(claim.holds for claim in claims)
        elsewhere = "" if self.data_set else ", which the paper made of another set"
        counted = f"{held} of {len(claims)} {'claim' if len(claims) == 1 else 'claims'}"
        return f"On {self.title}, the results agree with {counted}{elsewhere}."

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        table = self.findings.table
        return {
            "data": self.data,
            "data_set": self.data_set,
            "protocol": self.protocol,
            "figures": [dict(zip(table.header, row, strict=True)) for row in table.rows],
            "claims": list(map(asdict, self.findings.claims)),
        }


@dataclass(frozen=True)
class Reproduction:
    """A paper's experiment, rerun on one or more collections."""

    paper: str
    title: str
    authors: str
    results: list[Result]

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        return vars(self) | {"results": [result.to_json() for result in self.results]}

    def write_report(self, folder: Location) -> Path:
        """Write one HTML page in `folder`, with its figures and tables beside it. Return the page.

        Example:
            `reproduce("lbp-variants", "wang").write_report("report")`
        """
        from ..reports.report import Facts, Section, write_page

        sections = []
        for number, result in enumerate(self.results, 1):
            findings = result.findings
            own = [
                Section("Results", [findings.table, *findings.charts, result.claims]),
                Section("Protocol", [Facts(result.protocol)]),
                *findings.details(),
            ]
            if len(self.results) > 1:
                own = [_for_collection(each, result.title, number) for each in own]
            sections += own
        summaries = " ".join(result.summary for result in self.results)
        return write_page(folder, self.title, f"{self.authors}. {summaries}", sections)

    def _repr_html_(self) -> str:
        return "".join(r.findings.table.to_html() + r.claims.to_html() for r in self.results)


def reproduce(
    paper: str, data: Location | Iterable[Location], *, progress: bool | None = None
) -> Reproduction:
    """Rerun a paper's experiment in a temporary store, and check its figures and claims.

    Args:
        paper: `lbp-variants`, `distance-measures`, `moment-lbp`, `quadtree-bayes` or `surf-svm`.
        data: One or more labelled folders or tables, each studied apart. A folder that holds the
            paper's sets under their usual names, such as `coil20` and `orl`, stands for those.
        progress: Whether to show a bar. By default, in a terminal or notebook.

    Example:
        `reproduce("lbp-variants", "wang").write_report("report")`
    """
    from .trial import Trial

    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    study: Paper = resolve_name(PAPERS[paper])
    given = [data] if isinstance(data, str | os.PathLike) else data
    sources = dict.fromkeys(each for place in given for each in _sets_in(os.fspath(place), study))
    if not sources:
        raise UsageError("Name at least one folder of images.")
    with TemporaryDirectory(prefix="lookalike-") as scratch:
        trials = [
            Trial.listed(source, study.data_sets, Path(scratch, str(number)), progress)
            for number, source in enumerate(sources)
        ]
        results = [_run(study, trial) for trial in trials]
    return Reproduction(paper, study.title, study.authors, results)


def _sets_in(place: str, paper: Paper) -> list[str]:
    folders = [os.path.join(place, data_set.folder) for data_set in paper.data_sets]
    return (list(filter(os.path.isdir, folders)) if place else []) or [place]


def _run(paper: Paper, trial: "Trial") -> Result:
    if data_set := trial.data_set:
        about = f"{trial.data}, which has the shape of {data_set.name} ({data_set.credit})."
    else:
        names = " and ".join(dict.fromkeys(each.name for each in paper.data_sets))
        about = (
            f"{trial.data}. The paper's figures and claims are for another set; this study is "
            f"meant for {names}. The claims are checked on these images all the same."
        )
    return Result(trial.data, data_set and data_set.name, about, paper.run(trial))


def _for_collection(section: "Section", title: str, number: int) -> "Section":
    """Put a collection's title in a section's heading, and its number in the names of the files."""
    from ..reports.figures import Chart

    parts = [
        replace(part, name=f"{number}-{part.name}") if isinstance(part, Table | Chart) else part
        for part in section.parts
    ]
    return replace(section, title=f"{title}: {section.title.lower()}", parts=parts)
