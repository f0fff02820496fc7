"""Joining groups with what `match` can verify: crops, captions, one picture inside another."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import cv2

from ...core.chunks import chunks
from ...core.decoding import decode
from ...core.errors import ImageError, ReadError
from ...core.progress import Progress
from ...core.threads import in_parallel
from ...store.base import Filter
from ..hits import Duplicate, Hits
from ..matching.geometry import Overlap
from ..matching.matcher import Matcher
from ..matching.views import QUERY_SIDE, View, inset_views
from .holdings import File, Holdings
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


Graph = dict[int, dict[int, Shared]]
"""For each content, what it has in common with each that it matches."""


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

    def rank(number: int) -> tuple[int, int]:
        crops = sum(each.relation == "cropped" for each in shared[number].values())
        return crops, units[number][0].bytes or 0

    found = []
    for members in _stars({number: shared[number] for number in units}):
        first = max(_centres(members, shared), key=rank)
        group = units[first]
        for other in sorted(members - {first}, key=shared[first].__getitem__):
            each = shared[first][other]
            group += (
                replace(hit, distance=each.distance, relation=each.relation, reason=None)
                for hit in units[other]
            )
        group[0] = replace(group[0], reason=group[0].reason or "the others match it")
        found.append(group)
    return [group for group in found if len(group) > 1]


def _stars(shared: Graph) -> list[set[int]]:
    """Join images along their surest matches first, as long as one member matches all the rest."""
    groups = {number: {number} for number in shared}
    pairs = ((each, a, b) for a in shared for b, each in shared[a].items() if a < b and b in shared)
    for _, a, b in sorted(pairs):
        if b not in groups[a] and _centres(joined := groups[a] | groups[b], shared):
            groups |= dict.fromkeys(joined, joined)
    return [group for number, group in groups.items() if number == min(group)]


def _centres(members: set[int], shared: Graph) -> list[int]:
    """Those that match all the others, as an original does with what was made from it."""
    return sorted(number for number in members if members - {number} <= shared[number].keys())


def _matches(
    holdings: Holdings,
    keepers: dict[int, int],
    matcher: Matcher,
    where: Filter | None,
    bar: Progress,
) -> Graph:
    """Match each content that is no copy of another. `keepers` has the keeper of each copy."""
    asking = [number for number in range(len(holdings)) if keepers.get(number, number) == number]

    def ask(numbers: list[int]) -> dict[str, dict[str, Overlap]]:
        files = {each[0].entry.key: each[0] for each in holdings.files(numbers).values() if each}
        return {
            key: matcher.overlaps([View.of(stored), *_insets(files[key])], _MATCHES, where, _SPARE)
            for key, stored in matcher.features(list(files)).items()
        }

    bar.stage("Matching", len(asking))
    shared: Graph = defaultdict(dict)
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


def _insets(file: File) -> list[View]:
    """Text takes a page's stored keypoints, so the pictures in it have to be described anew."""
    try:
        return inset_views(decode(file.read(), QUERY_SIDE).grey) if file.entry.uri else []
    except (ImageError, ReadError):
        return []
