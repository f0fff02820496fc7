"""Guards against removing images by mistake, as when a disk is not mounted.

An image that its source no longer lists is normally removed. It is *held*, meaning kept in the
index while the run reports an error, if the source could not be listed in full, if it is now empty,
if a mount point below it is empty, or if it would lose more than a quarter of its images and more
than a hundred.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from ...core.reading.mounts import mount_points
from .change_finder import SourceReport
from .database import PlanDatabase
from .loading import Loader

_MAX_LOST_SHARE = 0.25
_MAX_LOST_IMAGES = 100
_LOST = "source = ?1 AND vanished AND NOT replaced AND substr(location, 1, length(?2)) = ?2"
_IF_INTENDED = "If that is intended, add --allow-removals."


class RemovalDecision(NamedTuple):
    """What becomes of the images that one source has stopped listing."""

    objections: list[str]
    """The messages that tell the user why images were held."""
    held: int
    """How many are kept."""
    lost: int
    """How many are removed."""
    mounts: set[str]
    """The mount points below the source that the next run should check."""


def decide_removals(
    report: SourceReport, database: PlanDatabase, loader: Loader, allow_removals: bool
) -> RemovalDecision:
    """Apply the guards to one source, and mark the held listings in the database."""
    source, lost = report.source, _lost(database, report.source.id)
    # Counting takes a pass over the records, which a few losses from a healthy source do not need.
    healthy = report.has_images and not report.problems and lost <= _MAX_LOST_IMAGES
    stored = 0 if healthy else loader.count(source.id)
    mounts = {*source.mounts, *report.mounts}

    def hold_all(reason: str) -> RemovalDecision:
        _unpair_copies(database, source.id)
        return RemovalDecision([reason], _hold(database, source.id), 0, mounts)

    kept = f" None of the {stored:,} images of {source.uri} was removed." if stored else ""
    if report.problems and not report.is_gone:
        more = f" So it is with {len(report.problems) - 1:,} more." if report.problems[1:] else ""
        return hold_all(report.problems[0] + more + kept)
    absorbed = report.is_gone and not report.problems
    if not (report.has_images or (absorbed and (lost < stored or not stored))):
        if stored and lost <= _MAX_LOST_SHARE * stored:  # The rest have turned up elsewhere.
            return RemovalDecision([], 0, lost, mounts)
        if report.is_gone or (stored and not report.failed_rows):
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
        if _lost(database, source.id, f"{folder}/"):
            loader.load_source(source.id)
        if not allow_removals and _all_gone(database, source.id, f"{folder}/"):
            _unpair_copies(database, source.id, f"{folder}/")
            count = _hold(database, source.id, f"{folder}/")
            held += count
            objections.append(
                f"Nothing seems to be mounted at {folder}, so its {count:,} images were not "
                f"removed. {_IF_INTENDED}"
            )
        elif folder not in mounted and not objections:
            mounts.discard(place)
    lost = _lost(database, source.id)
    if not allow_removals and (reason := too_many(lost, stored, source.uri)):
        return RemovalDecision([*objections, reason], held + _hold(database, source.id), 0, mounts)
    return RemovalDecision(objections, held, lost, mounts)


def too_many(gone: int, stored: int, uri: str, nothing_left: bool = False) -> str | None:
    """Return an objection if removing `gone` of a source's `stored` images needs confirmation."""
    if gone <= max(_MAX_LOST_IMAGES, _MAX_LOST_SHARE * stored) and not nothing_left:
        return None
    return (
        f"{gone:,} of the {stored:,} images of {uri} are gone or unreadable, so none was removed. "
        + _IF_INTENDED
    )


def _lost(database: PlanDatabase, source: str, prefix: str = "") -> int:
    """Count the images under a path prefix that are no longer listed and have not moved."""
    return database.value(f"SELECT count(DISTINCT key) FROM old WHERE {_LOST}", source, prefix)


def _hold(database: PlanDatabase, source: str, prefix: str = "") -> int:
    """Mark the images that `_lost` counts as held, and return their number."""
    count = _lost(database, source, prefix)
    database.query(f"UPDATE old SET vanished = 0, held = 1 WHERE {_LOST}", source, prefix)
    return count


def _unpair_copies(database: PlanDatabase, source: str, prefix: str = "") -> None:
    """Undo the moves that were inferred from a disk that may only be unmounted.

    A file with the same content elsewhere may be a backup copy, and not the original. Only a real
    rename is still taken as a move: it keeps the whole stamp, inode included, apart from the ctime
    at its end.
    """
    copies = database.query(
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
    database.each("DELETE FROM pairs WHERE key = ?", copies)
    database.each("UPDATE old SET replaced = 0, vacated = 0 WHERE key = ?", copies)


def _all_gone(database: PlanDatabase, source: str, prefix: str) -> bool:
    """Whether a source has lost images under a folder, and has none left there."""
    return bool(_lost(database, source, prefix)) and not database.value(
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
