"""Joining groups with what `match` can verify: crops, captions, one picture inside another."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import cv2

from ...core.chunks import chunks
from ...core.errors import ImageError, ReadError
from ...core.progress import Progress
from ...core.threads import in_parallel
from ...store.base import Filter
from ..hits import Duplicate, Hits
from ..matching.geometry import Overlap
from ..matching.matcher import Matcher
from ..matching.views import View
from .holdings import Holdings
from .members import member

_MATCHES, _SPARE = 8, 8
"""How many hits each image asks for, and how many candidates are verified besides."""
_MOSTLY = 0.8


class Shared(NamedTuple):
    """What an image has in common with another."""

    distance: float
    own: float
    """The share of its own area."""
    theirs: float

    @property
    def relation(self) -> str:
        """What the other is to it."""
        if self.own > _MOSTLY:
            return "altered" if self.theirs > _MOSTLY else "contains"
        return "cropped" if self.theirs > _MOSTLY else "overlaps"


def with_related(
    groups: list[Hits[Duplicate]],
    holdings: Holdings,
    matcher: Matcher,
    where: Filter | None,
    bar: Progress,
) -> list[Hits[Duplicate]]:
    """Add to each group the images that match its first, along with their own copies."""
    units = {holdings.numbers[group[0].key]: group for group in groups}
    keepers = {holdings.numbers[hit.key]: n for n, group in units.items() for hit in group}
    shared = _matches(holdings, keepers, matcher, where, bar)
    for number, files in holdings.files(shared.keys() - units.keys()).items():
        for file in files:
            try:
                file.identity()
            except (ImageError, ReadError):
                continue
            units.setdefault(number, Hits([member(file, 0.0)], file.entry.id))

    def rank(number: int) -> tuple[int, int, int]:
        # An original matches all that was made from it, and those need not match each other.
        crops = sum(each.relation == "cropped" for each in shared[number].values())
        return len(shared[number]), crops, units[number][0].bytes or 0

    found = []
    for number in sorted(sorted(units), key=rank, reverse=True):
        if group := units.pop(number, None):
            for other, each in sorted(shared[number].items(), key=lambda pair: pair[1]):
                group += (
                    replace(hit, distance=each.distance, relation=each.relation, reason=None)
                    for hit in units.pop(other, ())
                )
            group[0] = replace(group[0], reason=group[0].reason or "the others match it")
            found.append(group)
    return [group for group in found if len(group) > 1]


def _matches(
    holdings: Holdings,
    keepers: dict[int, int],
    matcher: Matcher,
    where: Filter | None,
    bar: Progress,
) -> dict[int, dict[int, Shared]]:
    """Match each content that is no copy of another. `keepers` has the keeper of each copy."""
    asking = [number for number in range(len(holdings)) if keepers.get(number, number) == number]

    def ask(numbers: list[int]) -> dict[str, dict[str, Overlap]]:
        stored = matcher.features([holdings.keys_of(number)[0] for number in numbers])
        return {
            k: matcher.overlaps([View.of(f)], _MATCHES, where, _SPARE) for k, f in stored.items()
        }

    bar.stage("Matching", len(asking))
    shared: dict[int, dict[int, Shared]] = defaultdict(dict)
    for answers in in_parallel(ask, chunks(asking, 16)):
        for key, overlaps in answers.items():
            own = holdings.numbers[key]
            for other_key, overlap in overlaps.items():
                other = holdings.numbers.get(other_key, own)
                if other != own and keepers.get(other, other) == other:
                    areas = [
                        cv2.contourArea(c.astype("f4"))
                        for c in (overlap.in_query, overlap.in_image)
                    ]
                    shared[own].setdefault(other, Shared(overlap.distance, *areas))
                    shared[other].setdefault(own, Shared(overlap.distance, *areas[::-1]))
        bar.advance(len(answers))
    return shared
