"""Dividing the suspects into sets that can be verified apart, and getting each set's files."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ...core.chunks import chunks
from ...core.reading.uris import container_of
from .holdings import File, Holdings, prefetch
from .memory import Pair
from .placement import Box, placement_of
from .proposing.suspects import Suspects
from .verifying.comparison import Likeness

_CLUSTERS_FETCHED_TOGETHER = 256
_PREFETCHED_BYTES = 1 << 28

Links = dict[int, list[tuple[int, Array]]]
"""For each content: those that it may be a copy of, each with a guess at its placement there."""
Files = dict[int, list[File]]
"""By content."""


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


def with_files(
    holdings: Holdings, wanted: list[Links], verdicts: dict[Pair, Likeness | None]
) -> Iterator[tuple[Links, Files]]:
    """Give each cluster its files. Those in shards, archives or on servers are read ahead."""
    waiting: list[tuple[Links, Files]] = []
    slow: list[File] = []
    held = 0
    for several in chunks(wanted, _CLUSTERS_FETCHED_TOGETHER):
        files = holdings.files(number for cluster in several for number in cluster)
        for cluster in several:
            waiting.append((cluster, {number: files.pop(number) for number in cluster}))
            for file in _slow_to_read(*waiting[-1], verdicts):
                if (held := held + file.size) <= _PREFETCHED_BYTES:
                    slow.append(file)
            if slow and held <= _PREFETCHED_BYTES and cluster is not wanted[-1]:
                continue
            if slow:
                prefetch(slow)
            yield from waiting
            waiting, slow, held = [], [], 0


def _slow_to_read(
    cluster: Links, files: Files, verdicts: dict[Pair, Likeness | None]
) -> Iterator[File]:
    for number, links in cluster.items():
        is_new = any((min(number, n), max(number, n)) not in verdicts for n, _ in links)
        for rank, file in enumerate(files[number]):
            # What lies in a local shard has no stamp of its own, so it is always read.
            if (
                container_of(file.entry.uri)
                if file.path
                else file.entry.uri and is_new and not rank
            ):
                yield file
