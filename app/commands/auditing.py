"""The command that audits."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ...core.errors import UsageError
from ..console import print_json, print_table, say, warn
from ..options import NAME, STORE, Json, Name, Store, Where

if TYPE_CHECKING:
    from ...audit import Finding, Findings

_SHOWN_OF_AN_ISSUE = 10


def audit(
    report: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help="Write a page with thumbnails, the labels' balance and a map."
        ),
    ] = None,
    clean: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Write a .parquet or .csv list without the blank images, duplicates and leaks.",
        ),
    ] = None,
    drop: Annotated[
        str, Option(metavar="A,B", help="Further issues for --clean to leave out, such as blurry.")
    ] = "",
    where: Where = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Find faulty pictures, copies, leaks between splits, outliers and wrong labels."""
    from ... import audit as auditing
    from ...search import Searcher

    if drop and clean is None:
        raise UsageError("--drop says what --clean leaves out. Add --clean FILE.")
    with Searcher(store, name) as searcher:
        if clean is not None:
            auditing.require_clean_list(searcher.snapshot(), clean, drop)
        findings = auditing.audit(searcher, where=where)
        dropped = None if clean is None else auditing.write_clean_list(findings, clean, drop)
        if as_json:
            left_out = {} if dropped is None else {"dropped": [each.id for each in dropped]}
            print_json(findings.to_json() | left_out)
        else:
            _print_findings(findings, bool(where))
        if dropped is not None:
            _say_what_was_dropped(findings, dropped, str(clean))
        if report:
            warn(f"Wrote {auditing.write_report(findings, report)}.")


def _print_findings(findings: "Findings", filtered: bool) -> None:
    counts = {issue: count for issue, count in findings.counts.items() if count}
    for issue, count in counts.items():
        shown = findings.of(issue)[:_SHOWN_OF_AN_ISSUE]
        say(f"{issue}: {count:,}" + (f", the clearest {len(shown)}" if count > len(shown) else ""))
        print_table(["score", "image", "reason"], [[f.score, f.id, f.reason] for f in shown], 2)
        say()
    images = _images(len(findings.dataset)) + (" within the filter" if filtered else "")
    if not findings:
        return say(f"Nothing was found wrong with the {images}.")
    say(f"{findings.flagged:,} of the {images} need a look: {_listed(counts)}.")
    if max(counts.values()) > _SHOWN_OF_AN_ISSUE:
        warn("--json lists them all, and --report FOLDER shows the pictures.")
    return None


def _say_what_was_dropped(findings: "Findings", dropped: "list[Finding]", path: str) -> None:
    total, gone = len(findings.dataset), {each.key for each in dropped}
    warn(f"Wrote {total - len(dropped):,} of {_images(total)} to {path}.")
    if dropped:
        warn(f"Left out: {_listed(Counter(each.issue for each in dropped))}.")
    if kept := Counter(each.issue for each in findings if each.key not in gone):
        warn(f"Kept, for you to judge: {_listed(kept)}. --drop leaves such issues out too.")


def _images(count: int) -> str:
    return f"{count:,} image{'' if count == 1 else 's'}"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {issue}" for issue, count in counts.items())
