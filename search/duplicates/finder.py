"""One search for duplicates: records, suspects, verdicts, groups."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...core.errors import UsageError, require_range
from ...core.progress import Progress
from ...core.threads import in_parallel, single_threaded_libraries
from ...store.base import Filter
from ...store.filters import Where
from ...store.index import Index
from ..hits import Duplicate, Hits
from ..matching.matcher import Matcher
from .clusters import Files, Links, clusters, with_files
from .grouping import Group, Grouper
from .holdings import Holdings, keys_where
from .members import hits_of
from .memory import Memory
from .proposing.candidates import chosen_descriptors, find_suspects
from .proposing.suspects import Suspects
from .related import with_related
from .verifying.comparison import Likeness

log = logging.getLogger("lookalike")


@dataclass(frozen=True)
class Request:
    """The options of `Searcher.duplicates`."""

    related: bool = False
    between: tuple[Where, Where] | None = None
    descriptors: str | Iterable[str] | None = None
    threshold: float | None = None
    where: Where | None = None
    warn: Callable[[str], None] = log.warning
    """Is told what may be missing from the result, and why."""

    def accepts(self, likeness: Likeness) -> bool:
        """Whether a copy is within the threshold."""
        return self.threshold is None or likeness.distance <= self.threshold


def find_duplicates(index: Index, request: Request, bar: Progress) -> list[Hits[Duplicate]]:
    """Return the groups, largest first. To stop the search, have a method of `bar` raise."""
    index.require_seemingly_whole()
    require_range("The threshold", request.threshold or 0, 0, 1)
    matcher = Matcher(index) if request.related else None
    where, parts = _scope(index, request)
    specs = chosen_descriptors(index, request.descriptors, request.warn)
    if index.settings.tile:
        request.warn("This index is tiled, so only copies of the same size and way up are found.")
    bar.stage("Reading records")
    holdings = Holdings(index, where)
    memory = Memory(holdings, specs, whole_index=not where)
    with single_threaded_libraries():
        suspects = Suspects.joined(memory.suspects, find_suspects(holdings, specs, memory.new, bar))
        try:
            found = _verified(holdings, suspects, memory, parts, request, bar)
        finally:
            memory.save(suspects)
        groups = list(map(hits_of, found))
        if matcher:
            groups = with_related(groups, holdings, matcher, where, bar)
    groups = [group for group in groups if _spans((hit.key for hit in group), parts)]
    return sorted(groups, key=lambda group: (-len(group), group.query))


def _scope(index: Index, request: Request) -> tuple[Filter | None, list[set[str]]]:
    """Return the filter of all that is compared, and the keys of each of the two parts if any."""
    where = index.filter(request.where)
    if request.between is None:
        return where, []
    is_pair = isinstance(request.between, tuple | list) and len(request.between) == 2
    filters = [each for part in request.between if (each := index.filter(part))] if is_pair else []
    if len(filters) != 2:
        raise UsageError('Give two filters to compare between, as "split=train" and "split=test".')
    common = [where] if where else []
    parts = [keys_where(index, {"must": [*common, each]}) for each in filters]
    for part, conditions in zip(parts, request.between, strict=True):
        if not part:
            request.warn(f"No image passes the filter {conditions}.")
    return {"must": [*common, {"should": filters}]}, parts


def _spans(keys: Iterable[str], parts: list[set[str]]) -> bool:
    """Whether some images have one in each part."""
    keys = list(keys)
    return not any(part.isdisjoint(keys) for part in parts)


def _verified(
    holdings: Holdings,
    suspects: Suspects,
    memory: Memory,
    parts: list[set[str]],
    request: Request,
    bar: Progress,
) -> list[Group]:
    """Compare the suspects' pixels, a cluster to a thread, and say what could not be read."""
    wanted = [
        cluster
        for cluster in clusters(suspects, np.flatnonzero(holdings.counts > 1))
        # A related picture may yet join a group that lies within one part to the other.
        if request.related or _spans((k for n in cluster for k in holdings.keys_of(n)), parts)
    ]
    wanted.sort(key=len, reverse=True)
    bar.stage("Comparing", sum(map(len, wanted)))

    def group(task: tuple[Links, Files]) -> tuple[list[Group], Grouper]:
        grouper = Grouper(*task, memory.verdicts, request.accepts)
        found = grouper.groups(bar.advance)
        for file in chain.from_iterable(task[1].values()):
            file.prefetched = None
        return found, grouper

    groups, failures, in_both = [], {}, 0
    for found, grouper in in_parallel(group, with_files(holdings, wanted, memory.verdicts)):
        groups += found
        failures |= grouper.failures
        in_both += sum(_spans(keys, parts) for keys in grouper.names.values() if parts and keys[1:])
    if in_both:
        request.warn(f"Files that are listed in both parts, which makes no group: {in_both:,}.")
    if failures:
        name, cause = min(failures.items())
        request.warn(
            f"Images that may have copies but cannot be compared, and are in no group: "
            f"{len(failures):,}. The first is {name}: {cause}. If files have moved or changed, "
            "run `lookalike reindex`."
        )
    return groups
