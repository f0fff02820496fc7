"""Checking an index, and repairing it from what is intact."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ..core.errors import DamagedStoreError, StoreError
from ..core.progress import Progress
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Store
from ..store.index import Index
from ..store.opening import require_catalog
from ..store.verification import Fault, find_faults, picture_faults
from .cluster import Cluster, Workers
from .planning.target import Request
from .runs import recorded_run
from .salvage import salvage
from .summary import Summary
from .sync import Sync


@dataclass(frozen=True)
class Report:
    """What a check found."""

    faults: list[Fault]
    images: int | None = None
    """How many the index has, if it is intact or has been mended."""
    unfinished: bool = False
    """Whether a run is under way or was cut short. That is no fault: the next run completes it."""
    repair: Summary | None = None
    """The summary of the run that repaired the faults, if there was one."""

    def to_json(self) -> dict[str, Any]:
        """The form that the command line prints."""
        repair = self.repair and self.repair.to_json()
        return vars(self) | {"faults": list(map(vars, self.faults)), "repair": repair}


def check_index(
    store: StoreAddress = None,
    *,
    name: str = DEFAULT_NAME,
    repair: bool = False,
    allow_removals: bool = False,
    progress: bool | None = None,
) -> Report:
    """Read a whole index, and report what is damaged.

    Args:
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        name: The index's name in the store.
        repair: Keep every record and vector that is intact, and sync all sources for the rest.
        allow_removals: In a repair, remove the images whose files cannot be read.
        progress: Whether to show a bar. By default, in a terminal or notebook.

    Example:
        `if check_index(".lookalike").faults: check_index(".lookalike", repair=True)`
    """
    with open_store(store) as opened, Progress(progress) as bar:
        report = _check(opened, name, bar)
        if not (repair and (report.faults or report.unfinished)):
            return report
        summary = Summary()
        with recorded_run(opened, name, summary), closing(Workers(Cluster(), bar)) as workers:
            catalog = salvage(opened, name, bar, report.faults)
            request = Request.checked(None, None, rebuild=False)
            sync = Sync(opened, name, request, [], True, allow_removals, workers, bar, summary)
            sync.run(catalog)
        index = Index(opened, require_catalog(opened, name))
        for fault in picture_faults(index) if index.catalog.has_writer else ():
            raise StoreError(f"All is mended but {fault.collection}: {fault.cause}.")
        return Report(report.faults, index.count(), index.catalog.unfinished, summary)


def _check(store: Store, name: str, progress: Progress) -> Report:
    try:
        index = Index(store, require_catalog(store, name))
    except DamagedStoreError as error:
        return Report([Fault(error.collection, error.cause)])
    faults = find_faults(index, progress)
    if faults and require_catalog(store, name).revision != index.catalog.revision:
        raise StoreError("A run changed the index during the check. Check again when it has ended.")
    return Report(faults, None if faults else index.count(), index.catalog.unfinished)
