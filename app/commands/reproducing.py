"""The command that reruns a paper's experiment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..console import print_json, print_table, say, warn
from ..options import Json

if TYPE_CHECKING:
    from ...evaluation.papers.reproduction import Result


def reproduce(
    paper: Annotated[
        str,
        Argument(
            metavar="PAPER",
            help="lbp-variants, distance-measures, moment-lbp, quadtree-bayes or surf-svm.",
        ),
    ],
    data: Annotated[
        list[str],
        Argument(metavar="DATA...", help="The paper's data set, or labelled images of your own."),
    ],
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a page, with its tables and plots.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rerun a paper's experiment, and check its claims. No index of yours is touched."""
    from ...evaluation import papers

    reproduction = papers.reproduce(paper, data)
    if as_json:
        print_json(reproduction.to_json())
    else:
        say(reproduction.title)
        say(reproduction.authors)
        for result in reproduction.results:
            _print_result(result)
    if report:
        warn(f"Wrote {reproduction.write_report(report)}.")


def _print_result(result: "Result") -> None:
    table, claims = result.findings.table, result.claims
    say()
    for topic, fact in result.protocol.items():
        say(f"{topic}: {fact}")
    say()
    say(table.title)
    print_table(table.header, table.rows)
    say(table.note)
    say()
    print_table(claims.header, claims.rows)
    say(result.summary)
