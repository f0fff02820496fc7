"""Running the checks in order. An image that one has flagged does not mislead the later ones."""

import logging
from collections.abc import Iterable

import numpy as np

from ..core.arrays import Array
from ..core.chunks import chunks
from ..core.errors import UsageError
from ..core.progress import Progress
from ..search import Searcher
from ..store.filters import Where
from .checks.blank import find_blank
from .checks.blurry import find_blurry
from .checks.bright import find_bright
from .checks.copies import find_copies
from .checks.dark import find_dark
from .checks.mislabelled import find_mislabelled
from .checks.outliers import FEWEST_IMAGES, find_outliers
from .checks.tiny import find_tiny
from .classifier import MOST_CLASSES, SMALLEST_CLASS, Votes, cross_validate
from .dataset import NONE, Dataset, read_dataset
from .embedding import beside_networks, embed
from .findings import ISSUES, Finding, Findings, Flag

log = logging.getLogger("lookalike")

PICTURE_CHECKS = (find_blank, find_tiny, find_dark, find_bright, find_blurry)


def audit(
    searcher: Searcher, *, where: Where | None = None, progress: bool | None = None
) -> Findings:
    """Find the faulty pictures, copies, leaks, outliers and wrong labels of an index.

    Only the files of suspected copies are read. All else comes from the index.

    Args:
        where: Audit only the images that pass this filter, as if there were no others.
        progress: Whether to show a progress bar. By default, only where a person is watching.

    Example:
        `for finding in audit(searcher): print(finding.issue, finding.id, finding.reason)`
    """
    index = searcher.snapshot()
    index.require_whole()
    with Progress(progress) as bar:
        data = read_dataset(index, index.filter(where), bar)
        if not len(data):
            raise UsageError("No image matches." if where else "The index has no images.")
        measured = ~np.isnan(data.pictures["width"])
        if index.unmeasured and index.reads_images and not measured.any():
            raise UsageError(index.unmeasured)
        points = embed(data, bar)

    flags: list[Flag] = []
    sound = np.ones(len(data), bool)

    def add(found: Iterable[Flag]) -> None:
        flags.extend(new := list(found))
        sound[[flag.row for flag in new if flag.conclusive]] = False

    for check in PICTURE_CHECKS:
        if (sound & measured).any():
            add(check(data.pictures, sound & measured))
    not_blank = np.ones(len(data), bool)
    not_blank[[flag.row for flag in flags if flag.issue == "blank"]] = False
    add(find_copies(data, searcher.duplicates(where=where, progress=progress), not_blank))

    with Progress(progress) as bar:
        bar.stage("Checking labels and looking for outliers")
        sound &= ~np.isnan(points[:, 0])
        judged = sound & ~data.several_labels
        votes = cross_validate(points, np.where(judged, data.labels.codes, NONE))
        notes = _notes(data, measured, sound, votes)
        # To a network, a stray is hardly further off than two classes are from each other. It
        # sees what is of another subject, and the other descriptors what is of another style.
        if others := beside_networks(index):
            add(find_outliers(data, embed(data, bar, others), votes, sound))
        add(find_outliers(data, points, votes, sound))
        add(find_mislabelled(data, votes, sound))
    for note in notes:
        log.warning(note)
    return Findings(_findings(data, flags), data, points, notes)


def _notes(data: Dataset, measured: Array, sound: Array, votes: Votes) -> list[str]:
    notes = []
    if not measured.all():
        notes.append(
            "Images that were not checked for being blank, tiny, dark, bright or blurry: "
            f"{(~measured).sum():,}. {data.index.unmeasured or 'Run `lookalike reindex`.'}"
        )
    if not data.index.ranking_descriptors:
        notes.append(
            "Outliers and labels cannot be checked by keypoints alone. Run `lookalike reindex "
            "--descriptors default`."
        )
    elif sound.sum() < FEWEST_IMAGES:
        notes.append(f"Outliers were not looked for among fewer than {FEWEST_IMAGES} images.")
    if unjudged := (sound & (data.labels.codes != NONE) & np.isnan(votes.doubt)).sum():
        notes.append(
            f"Labels that could not be checked: {unjudged:,}. That needs one label for each "
            f"image, and 2 to {MOST_CLASSES:,} classes of at least {SMALLEST_CLASS} images that "
            "resemble each other."
        )
    return notes


def _findings(data: Dataset, flags: list[Flag]) -> list[Finding]:
    findings = []
    for some in chunks(flags):
        originals = [flag.original for flag in some if flag.original is not None]
        entries = data.entries([*(flag.row for flag in some), *originals])
        findings += (
            Finding(
                **vars(entries[flag.row]),
                issue=flag.issue,
                score=round(min(max(float(flag.score), 0), 1), 3),
                reason=flag.reason,
                certain=flag.certain,
                suggested=flag.suggested,
                original=None if flag.original is None else entries[flag.original],
            )
            for flag in some
            if flag.row in entries and (flag.original is None or flag.original in entries)
        )
    order = list(ISSUES)
    return sorted(findings, key=lambda each: (order.index(each.issue), -each.score, each.id))
