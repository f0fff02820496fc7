"""Presenting a group as hits."""

from contextlib import suppress

from ...core.errors import ImageError, ReadError
from ...store.records import picture_facts
from ..hits import Duplicate, Hits
from .grouping import Group
from .holdings import File
from .keepers import MERITS, merits, relation


def hits_of(group: Group) -> Hits[Duplicate]:
    """The keeper, and then its copies, nearest first."""
    keeper, *identical = group.keeper
    key = keeper.entry.key
    copies = [member(file, 0.0, "identical", key) for file in identical]
    for files, likeness in group.copies:
        copies += [member(file, likeness.distance, relation(likeness), key) for file in files]
    copies.sort(key=lambda hit: (hit.distance, hit.relation != "identical", hit.id))
    return Hits([member(keeper, 0.0, reason=_reason(group)), *copies], keeper.entry.id)


def member(
    file: File,
    distance: float,
    relation: str | None = None,
    copy_of: str | None = None,
    reason: str | None = None,
) -> Duplicate:
    """Give an image its part in a group, and its sizes."""
    facts = file.record.picture or {}
    if not facts:  # An index of the first format has none until its next run.
        with suppress(ImageError, ReadError):
            facts = picture_facts(file.read())
    return Duplicate(
        **vars(file.entry),
        distance=distance,
        relation=relation,
        reason=reason,
        copy_of=copy_of,
        size=(facts["width"], facts["height"]) if facts else None,
        bytes=facts.get("bytes"),
        format=facts.get("format"),
    )


def _reason(group: Group) -> str:
    """Name the merit that decides against each copy."""
    deciding = set()
    for _, likeness in group.copies:
        scores = zip(MERITS, merits(likeness), strict=True)
        deciding.add(next((merit for merit, score in scores if score > 0), None))
    reasons = ", ".join(merit for merit in MERITS if merit in deciding)
    return reasons or ("as good as any" if group.copies else "the same bytes, the shortest name")
