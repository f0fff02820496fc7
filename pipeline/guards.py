"""Deciding whether what a source no longer lists has really gone."""

from .ledger import Ledger
from .plan import SourceReport

_MOST_SHARE = 0.25
_MOST_IMAGES = 100


def objection(report: SourceReport, ledger: Ledger, lost: int, allow_removals: bool) -> str | None:
    """Say why a source's missing images must stay, if they must.

    `lost` counts its indexed images that are still listed but could not be read again.
    """
    stored, gone = ledger.counts(report.number)
    if report.problems:
        more = f" So it is with {len(report.problems) - 1:,} more." if report.problems[1:] else ""
        kept = (
            f" None of the {stored:,} images of {report.source.uri} was removed." if stored else ""
        )
        return report.problems[0] + more + kept
    if gone > _MOST_IMAGES and report.source.kind == "folder":
        gone -= ledger.moved(report.number)
    gone += lost
    if not allow_removals and gone > max(_MOST_IMAGES, _MOST_SHARE * stored):
        return (
            f"{gone:,} of the {stored:,} images of {report.source.uri} are gone or unreadable, so "
            "none was removed. If that is intended, add --allow-removals."
        )
    return None
