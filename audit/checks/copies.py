"""Copies of one picture: duplicates within a split, and leaks from one split into another."""

from collections.abc import Iterator, Sequence

from ...core.arrays import Array
from ...search.hits import Duplicate, Hits
from ..dataset import NONE, Dataset
from ..findings import Flag

_LATER_SPLITS = (("val", "dev"), ("test", "eval"))
"""How the names of the splits begin that come after all others, in their order."""


def find_copies(data: Dataset, groups: Sequence[Hits[Duplicate]], among: Array) -> Iterator[Flag]:
    """Flag all of each group but its original: the best member in the earliest split."""
    for group in groups:
        rows = data.rows([hit.key for hit in group]).tolist()
        members = {r: hit for r, hit in zip(rows, group, strict=True) if r != NONE and among[r]}
        original = min(members, key=lambda row: _order(data.splits.of(row)), default=NONE)
        labellings = {frozenset(members[original].labels)} if members else set()
        for row, copy in members.items():
            if row != original:
                flag = _flag(data, row, copy, original, members[original])
                # A copy's label may be the right one, so one copy with each label has to stay.
                if flag.issue == "duplicate" and frozenset(copy.labels) not in labellings:
                    labellings.add(frozenset(copy.labels))
                    flag = flag._replace(certain=False)
                yield flag
    rows = data.rows(list(data.several_splits)).tolist()
    for row, splits in zip(rows, data.several_splits.values(), strict=True):
        yield Flag(row, "leak", 1, f"This one file is listed in {' and in '.join(splits)}.")


def _flag(data: Dataset, row: int, copy: Duplicate, kept: int, original: Duplicate) -> Flag:
    split, home = data.splits.of(row), data.splits.of(kept)
    is_leak = split is not None and split != home
    # A relation is to the group's first, which may be neither of these.
    relation = f" ({copy.relation})" if copy.copy_of == original.key else ""
    name = "/".join(original.id.split("/")[-2:])
    reason = f"It is a copy{relation} of {name}"
    reason += f", so {home} and {split} share it." if is_leak else "."
    if set(copy.labels) != set(original.labels):
        label = f"is labelled “{', '.join(original.labels)}”" if original.label else "has no label"
        reason += f" That one {label}."
    certain = data.index.reads_images  # Equal precomputed vectors prove nothing.
    score = 1 - max(copy.distance, original.distance)
    return Flag(row, "leak" if is_leak else "duplicate", score, reason, certain, original=kept)


def _order(split: str | None) -> int:
    """Training comes first, and an image without a split last."""
    if split is None:
        return len(_LATER_SPLITS) + 2
    name = split.casefold()
    later = (place for place, starts in enumerate(_LATER_SPLITS, 2) if name.startswith(starts))
    return next(later, 0 if name.startswith("train") else 1)
