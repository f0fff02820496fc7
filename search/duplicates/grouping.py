"""From suspects to groups, in which every member has been compared with the keeper itself."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import ImageError, ReadError
from .comparison import Likeness, compare
from .holdings import File
from .keepers import can_replace, merits
from .memory import Pair
from .pictures import Picture
from .placement import Box, placement_of
from .suspects import Suspects

_DECODED_BYTES = 1 << 27
"""Besides the two that it is comparing, a thread keeps about this much of decoded pictures."""

Links = dict[int, list[tuple[int, Array]]]
"""For each content: those that it may be a copy of, each with a guess at its placement there."""
Files = dict[int, list[File]]
"""By content."""


class Group(NamedTuple):
    """The files of one picture."""

    keeper: list[File]
    """The best, and any that have the same bytes."""
    copies: list[tuple[list[File], Likeness]]
    """The files of each other content, with the comparison of the keeper and that content."""


def clusters(suspects: Suspects, repeated: Array) -> Iterator[Links]:
    """Split the suspects into connected sets. A `repeated` content is in one, if only alone."""
    links: Links = defaultdict(list, {number: [] for number in repeated.tolist()})
    for first, second, symmetry, box in zip(*(each.tolist() for each in suspects), strict=True):
        links[first].append((second, placement := placement_of(symmetry, Box(*box))))
        links[second].append((first, np.linalg.inv(placement)))
    for start in sorted(links):
        cluster, waiting = {}, [start]
        while waiting:
            if (number := waiting.pop()) in links:
                cluster[number] = links.pop(number)
                waiting += (other for other, _ in cluster[number])
        if cluster:
            yield cluster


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
        self.synonyms: list[list[str]] = []
        """The keys of the images that name one and the same file, for each file with several."""
        self._links, self._verdicts, self._accepts = links, verdicts, accepts
        present = {number: self._present(files[number]) for number in links}
        self._free = {number: found for number, found in present.items() if found}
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
        picture = self._free[number][0].record.picture or {}
        return picture.get("bytes", 0), -number

    def _best_around(self, keeper: int) -> tuple[int, dict[int, Likeness]]:
        """Move from a picture to ever better ones. Return the last, and all that are like it."""
        tried = {keeper}
        while True:
            alike = self._alike(keeper)
            better = {
                number: score
                for number, likeness in alike.items()
                if number not in tried and self._accepts(likeness)
                if can_replace(reverse := likeness.reversed())
                if (score := merits(reverse)) > merits(likeness)
            }
            if not better:
                return keeper, alike
            best = max(
                better, key=lambda n: (better[n], alike[n].second.pixels / alike[n].first.pixels)
            )
            self._links[best].insert(0, (keeper, alike[best].reversed().placement))
            tried.add(keeper := best)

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

    def _present(self, files: list[File]) -> list[File]:
        """Those that are still what was indexed, each under one name. The best comes first."""
        names: dict[object, list[File]] = defaultdict(list)
        for file in sorted(files, key=_seniority):
            try:
                names[file.identity()].append(file)
            except (ImageError, ReadError) as error:
                self.failures[file.entry.id] = str(error)
        self.synonyms += ([file.entry.key for file in each] for each in names.values() if each[1:])
        return [each[0] for each in names.values()]


def _seniority(file: File) -> tuple[bool, bool, int, str]:
    """A local file before a remote one, a file before a link to it, and then the shorter name."""
    is_link = bool(file.path) and os.path.islink(file.path)
    return not file.path, is_link, len(file.entry.id), file.entry.id
