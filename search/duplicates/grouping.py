"""From suspects to groups, in which every member has been compared with the keeper itself."""

import os
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import ImageError, ReadError
from .clusters import Files, Links
from .holdings import File
from .keepers import can_replace, merits
from .memory import Pair
from .placement import WHOLE, symmetry_and_box
from .verifying.comparison import Likeness, compare
from .verifying.pictures import Picture

_SMALL_CLUSTER = 24
"""The index cannot tell which of some variants, such as forms that differ by a digit, a copy is
made from. Up to this many with one view are therefore all compared with each other."""
_DECODED_BYTES = 1 << 27
"""Besides the two that it is comparing, a thread keeps about this much of decoded pictures."""


class Group(NamedTuple):
    """The files of one picture."""

    keeper: list[File]
    """The best, and any that have the same bytes."""
    copies: list[tuple[list[File], Likeness]]
    """The files of each other content, with the comparison of the keeper and that content."""


class Grouper:
    """Sorts one cluster into groups, reading files only for the verdicts that are not known."""

    def __init__(
        self,
        links: Links,
        files: Files,
        verdicts: dict[Pair, Likeness | None],
        accepts: Callable[[Likeness], bool],
    ) -> None:
        self.failures: dict[str, str] = {}
        """The cause, by id, for each image that is left out because it cannot be read."""
        self.names: dict[object, list[str]] = defaultdict(list)
        """For each file, the keys of the images that name it. Only the first is in a group."""
        self._links, self._verdicts, self._accepts = links, verdicts, accepts
        self._free: Files = {}
        """The files that are still what was indexed, and are in no group yet."""
        numbered = ((number, file) for number in links for file in files[number])
        for number, file in sorted(numbered, key=lambda pair: _seniority(pair[1])):
            self._admit(number, file)
        self._decoded: dict[int, Picture] = {}

    def groups(self, advance: Callable[[int], None]) -> list[Group]:
        """Return the groups. `advance` counts the contents that are done, and may raise to stop."""
        found = []
        for seed in sorted(self._free, key=self._promise, reverse=True):
            while seed in self._free:
                keeper, alike = self._best_around(seed)
                copies = [
                    (self._free.pop(number), likeness)
                    for number, likeness in alike.items()
                    if self._accepts(likeness) and can_replace(likeness) and number in self._free
                ]
                if own := self._free.pop(keeper, None):
                    found += [Group(own, copies)] if copies or own[1:] else []
            advance(1)
        self._decoded.clear()
        return found

    def _promise(self, number: int) -> tuple[int, int]:
        """The likeliest keeper is tried first, which saves comparing its copies with each other."""
        return self._free[number][0].size, -number

    def _best_around(self, keeper: int) -> tuple[int, dict[int, Likeness]]:
        """Move from a picture to ever better ones. Return the last, and all that are like it."""
        tried = {keeper}
        while True:
            alike = self._alike(keeper)
            if keeper not in self._free:  # Its file turned out to be unreadable.
                return keeper, {}
            better = {
                number: score
                for number, likeness in alike.items()
                if number not in tried and number in self._free and self._accepts(likeness)
                if can_replace(reverse := likeness.reversed())
                if (score := self._score(number, reverse)) > self._score(keeper, likeness)
            }
            if not better:
                return keeper, alike
            best = max(
                better, key=lambda n: (better[n], alike[n].second.pixels / alike[n].first.pixels)
            )
            self._links[best].insert(0, (keeper, alike[best].reversed().placement))
            tried.add(keeper := best)

    def _score(self, number: int, likeness: Likeness) -> tuple[float, ...]:
        """Where nothing in two pictures decides, the older file is likelier to be the original."""
        status = self._free[number][0].status()
        return *merits(likeness), -status.st_mtime if status else -np.inf

    def _alike(self, centre: int) -> dict[int, Likeness]:
        """Compare a picture with its suspects, and with the suspects of each that is like it."""
        found: dict[int, Likeness] = {}
        reached, seen = [(centre, np.eye(3))], {centre}
        for number, placement in reached:
            guesses = defaultdict(list)
            for other, onward in self._links[number]:
                if other not in seen:
                    guesses[other].append(onward @ placement)
            seen.update(guesses)
            for other, each in guesses.items():
                if likeness := self._verdict(centre, other, each):
                    found[other] = likeness
                    reached.append((other, likeness.placement))
                elif len(self._links) <= _SMALL_CLUSTER and _is_same_view(each[0]):
                    reached.append((other, each[0]))
        return found

    def _verdict(self, first: int, second: int, guesses: list[Array]) -> Likeness | None:
        if first not in self._free or second not in self._free:
            return None
        if first > second:
            likeness = self._verdict(second, first, list(map(np.linalg.inv, guesses)))
            return likeness and likeness.reversed()
        if (first, second) not in self._verdicts:
            one, other = self._picture(first), self._picture(second)
            if not (one and other):
                return None
            try:
                attempts = (compare(one, other, guess) for guess in guesses)
                self._verdicts[first, second] = next(filter(None, attempts), None)
            except ImageError as error:
                damaged = first if not one.is_whole() else second
                self.failures |= {file.entry.id: str(error) for file in self._free.pop(damaged)}
                return None
        return self._verdicts[first, second]

    def _picture(self, number: int) -> Picture | None:
        """Decode a content from the first of its files that can be read, dropping any before."""
        picture, files = self._decoded.pop(number, None), self._free[number]
        while files and not picture:
            try:
                picture = Picture(files[0].read())
            except (ImageError, ReadError) as error:
                self.failures[files.pop(0).entry.id] = str(error)
        if not picture:
            del self._free[number]
            return None
        while self._is_full():
            del self._decoded[next(iter(self._decoded))]
        self._decoded[number] = picture
        return picture

    def _is_full(self) -> bool:
        held = sum(each.first.nbytes + len(each.data) for each in self._decoded.values())
        return len(self._decoded) > 64 or (len(self._decoded) > 1 and held > _DECODED_BYTES)

    def _admit(self, number: int, file: File) -> None:
        try:
            keys = self.names[file.identity()]
        except (ImageError, ReadError) as error:
            self.failures[file.entry.id] = str(error)
            return
        if not keys:
            self._free.setdefault(number, []).append(file)
        keys.append(file.entry.key)


def _is_same_view(placement: Array) -> bool:
    return bool(np.abs(np.subtract(symmetry_and_box(placement)[1], WHOLE)).max() < 0.01)


def _seniority(file: File) -> tuple[bool, bool, int, str]:
    """A local file before a remote one, a file before a link to it, and then the shorter name."""
    is_link = bool(file.path) and os.path.islink(file.path)
    return not file.path, is_link, len(file.entry.id), file.entry.id
