"""Deciding whether what a source no longer lists has really gone."""

import os
from contextlib import suppress
from typing import NamedTuple

from ...core.reading.mounts import mount_points
from .ledger import Ledger
from .loading import Loader
from .survey import SourceReport

_MOST_SHARE = 0.25
_MOST_IMAGES = 100
_LOST = "source = ?1 AND vanished AND NOT replaced AND substr(location, 1, length(?2)) = ?2"
_IF_INTENDED = "If that is intended, add --allow-removals."


class Verdict(NamedTuple):
    """What becomes of the images that one source has stopped listing."""

    objections: list[str]
    """Why some of them stay."""
    held: int
    """How many stay."""
    lost: int
    """How many go."""
    mounts: set[str]
    """The source's mount points that are still worth remembering."""


def judge(report: SourceReport, ledger: Ledger, loader: Loader, allow_removals: bool) -> Verdict:
    """Apply the guards, and mark in the ledger the listings that have to stay."""
    source, lost = report.source, _lost(ledger, report.source.id)
    # Counting takes a pass over the records, and a few losses of a sound source need no count.
    sound = report.has_images and not report.problems and lost <= _MOST_IMAGES
    stored = 0 if sound else loader.count(source.id)
    mounts = {*source.mounts, *report.mounts}

    def hold_all(reason: str) -> Verdict:
        _unpair_copies(ledger, source.id)
        return Verdict([reason], _hold(ledger, source.id), 0, mounts)

    kept = f" None of the {stored:,} images of {source.uri} was removed." if stored else ""
    if report.problems and not report.departed:
        more = f" So it is with {len(report.problems) - 1:,} more." if report.problems[1:] else ""
        return hold_all(report.problems[0] + more + kept)
    absorbed = report.departed and not report.problems
    if not (report.has_images or (absorbed and (lost < stored or not stored))):
        if stored and lost <= _MOST_SHARE * stored:  # The rest have turned up elsewhere.
            return Verdict([], 0, lost, mounts)
        if report.departed or (stored and not report.failed_rows):
            state = report.problems[0] if report.problems else f"{source.uri} holds no images."
            way_out = f" If it has gone for good, run `lookalike remove {source.uri}`."
            return hold_all(state + kept + way_out)
        if stored and not allow_removals:
            return hold_all(f"All the files that {source.uri} lists are gone.{kept} {_IF_INTENDED}")

    objections, held = [], 0
    mounted = mount_points()
    for place in sorted(source.mounts, key=len):
        folder = source.uri_of(place)
        # A container sees its host's unmounted disk as a mount point that is empty.
        if folder in mounted and not is_empty(folder):
            continue
        if _lost(ledger, source.id, f"{folder}/"):
            loader.load_source(source.id)
        if not allow_removals and _all_gone(ledger, source.id, f"{folder}/"):
            _unpair_copies(ledger, source.id, f"{folder}/")
            count = _hold(ledger, source.id, f"{folder}/")
            held += count
            objections.append(
                f"Nothing seems to be mounted at {folder}, so its {count:,} images were not "
                f"removed. {_IF_INTENDED}"
            )
        elif folder not in mounted and not objections:
            mounts.discard(place)
    lost = _lost(ledger, source.id)
    if not allow_removals and (reason := too_many(lost, stored, source.uri)):
        return Verdict([*objections, reason], held + _hold(ledger, source.id), 0, mounts)
    return Verdict(objections, held, lost, mounts)


def too_many(gone: int, stored: int, uri: str, nothing_left: bool = False) -> str | None:
    """Say that so many of a source's images cannot go unasked, if they cannot."""
    if gone <= max(_MOST_IMAGES, _MOST_SHARE * stored) and not nothing_left:
        return None
    return (
        f"{gone:,} of the {stored:,} images of {uri} are gone or unreadable, so none was removed. "
        + _IF_INTENDED
    )


def _lost(ledger: Ledger, source: str, prefix: str = "") -> int:
    return ledger.value(f"SELECT count(DISTINCT key) FROM old WHERE {_LOST}", source, prefix)


def _hold(ledger: Ledger, source: str, prefix: str = "") -> int:
    count = _lost(ledger, source, prefix)
    ledger.query(f"UPDATE old SET vanished = 0, held = 1 WHERE {_LOST}", source, prefix)
    return count


def _unpair_copies(ledger: Ledger, source: str, prefix: str = "") -> None:
    """Take back the moves from a disk that may only be unmounted, where they may be copies.

    A file that was renamed has the stamp that it had, inode included, up to the time of change.
    """
    copies = ledger.query(
        """SELECT DISTINCT key FROM old JOIN pairs USING (key)
        WHERE source = ?1 AND substr(old.location, 1, length(?2)) = ?2
            AND pairs.location != old.location
            AND old.location NOT IN (SELECT location FROM listed)
            AND NOT EXISTS (
                SELECT * FROM listed WHERE location = pairs.location AND (
                    source = ?1 OR instr(stamp, ';')
                    AND rtrim(stamp, '0123456789') = rtrim(old.stamp, '0123456789')
                )
            )""",
        source,
        prefix,
    ).fetchall()
    ledger.each("DELETE FROM pairs WHERE key = ?", copies)
    ledger.each("UPDATE old SET replaced = 0, vacated = 0 WHERE key = ?", copies)


def _all_gone(ledger: Ledger, source: str, prefix: str) -> bool:
    """Whether a source has lost images under a folder, and has none left there."""
    return bool(_lost(ledger, source, prefix)) and not ledger.value(
        """SELECT EXISTS (
            SELECT * FROM stored WHERE source = ?1 AND substr(location, 1, length(?2)) = ?2
            AND (NOT vanished OR location IN (SELECT location FROM listed))
        )""",
        source,
        prefix,
    )


def is_empty(folder: str) -> bool:
    """Whether a local folder has nothing in it, as the mount point of an absent disk has."""
    with suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return False
