"""`index_images` and `reindex`, the entry points of indexing."""

import logging
import os
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from ..core.errors import DamagedStoreError, UsageError
from ..core.progress import Progress
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Store
from ..store.catalog import Catalog
from ..store.index import Index
from ..store.opening import find_catalog, require_catalog
from .cluster import Cluster, Workers
from .frames import Frame, KeptFrame, is_frame
from .planning.target import Request
from .restoring import find_export, restore
from .runs import recorded_run, scratch_errors
from .salvage import LostCatalogError, salvage
from .sources import resolve_source
from .summary import Summary
from .sync import Sync

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("lookalike")

Location = str | os.PathLike[str]


def index_images(
    sources: Location | Iterable[Location] | Frame,
    store: StoreAddress = None,
    *,
    name: str = DEFAULT_NAME,
    remembered: bool = False,
    descriptors: str | Iterable[str] | None = None,
    distances: str | Iterable[str] | None = None,
    max_side: int | None = None,
    tile: int | None = None,
    rebuild: bool = False,
    allow_removals: bool = False,
    dry_run: bool = False,
    uri_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    stamp_column: str | None = None,
    save_as: Location | None = None,
    shards: int | None = None,
    replicas: int | None = None,
    on_disk: bool | None = None,
    quantize: bool | None = None,
    workers: int | None = None,
    processes: bool | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Summary:
    """Index what is new or changed in the sources, and remove what has gone from them.

    A setting left at None stays as the index has it. Changing one needs `rebuild`.

    Args:
        sources: Folders, tables, archives, lists or an export; local, or fsspec URLs. Or one Arrow
            table, or one pandas, Polars or Dask frame.
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        name: The index's name. A store can hold several.
        remembered: Also sync every source that the index has from earlier runs.
        descriptors: Added to those that the index has. A new index gets the set `default`.
        distances: Those to store search spaces for. By default, each descriptor's own.
        max_side: Larger pictures are reduced to this. 512 for a new index, 0 for no limit.
        tile: Index each image's tiles of this side, cut at full size, instead of the whole.
        rebuild: Build everything again beside the live index, with only `descriptors` if they are
            given, and switch over at once. It also replaces a damaged index.
        allow_removals: Carry out the removals that an earlier run held back as suspicious, where
            its error suggested this option.
        dry_run: Write nothing, and return the counts and the `plan` of what a run would do.
        uri_column, label_column, id_column: A table's columns, if they have unusual names.
        stamp_column: A table's column that is trusted to change whenever an image does.
        save_as: The Parquet file in which a frame is kept for later runs, in place of the frame
            that was there. By default it is in an embedded store.
        shards, replicas, on_disk, quantize: How Qdrant stores the collections. `shards` counts
            Qdrant's partitions of a collection, not a table's files.
        workers: How many of this machine's cores to use. By default, all.
        processes: Whether local workers are processes or threads. By default, by the job's size.
        scheduler, client: A Dask cluster to run on instead.
        progress: Whether to show a bar. By default, in a terminal or notebook.

    Raises:
        LookalikeError: With the cause. An `IncompleteRunError` also has the `summary` of what was
            done. Either way the index stays usable, and the next run resumes.

    Example:
        `index_images("photos", "store", descriptors="default").added`
    """
    request = Request.checked(
        descriptors,
        distances,
        rebuild,
        max_side=max_side,
        tile=tile,
        shards=shards,
        replicas=replicas,
        on_disk=on_disk,
        quantize=quantize,
    )
    cluster = Cluster(workers, processes, scheduler, client)
    columns = {
        "uri_column": uri_column,
        "label_column": label_column,
        "id_column": id_column,
        "stamp_column": stamp_column,
    }
    has_frame = is_frame(sources)
    if save_as and not has_frame:
        raise UsageError("save_as is where a frame is kept, and the source is not a frame.")
    named = [] if has_frame else [resolve_source(each, **columns) for each in _locations(sources)]
    if not (named or remembered or has_frame):
        raise UsageError("Name at least one source.")
    export = find_export(named)
    if export and dry_run:
        raise UsageError(f"{export} is a whole index, so there is no plan to show.")

    summary = Summary()
    with (
        open_store(store) as opened,
        Progress(progress) as bar,
        closing(Workers(cluster, bar)) as pool,
    ):
        if not opened.shared and max(shards or 1, replicas or 1) > 1:
            raise UsageError("Shards and replicas need a Qdrant server, not an embedded store.")
        frame = KeptFrame.of(sources, opened, name, save_as, columns) if has_frame else None
        named += [frame.source] if frame else []
        sync = Sync(opened, name, request, named, remembered, allow_removals, pool, bar, summary)
        if not named:
            with suppress(DamagedStoreError) if rebuild else nullcontext():
                require_catalog(opened, name)
        if dry_run:
            start = time.perf_counter()
            with scratch_errors(), ExitStack() as stack:
                catalog = _whole_catalog(opened, name, leased=False)
                if frame:
                    sync.named = [stack.enter_context(frame.previewed(catalog, request))]
                sync.preview(catalog)
            summary.seconds = time.perf_counter() - start
            return summary
        with recorded_run(opened, name, summary, replicas):
            if rebuild:
                catalog = _salvaged_catalog(opened, name, bar, can_start_anew=bool(named))
            else:
                catalog = _whole_catalog(opened, name, leased=True)
            if frame:
                frame.save(catalog, request, allow_removals)
            if export:
                restore(export, opened, name, catalog, request, bar, summary)
            else:
                sync.run(catalog)
    return summary


def reindex(
    store: StoreAddress = None, add: Location | Iterable[Location] | Frame = (), **options: Any
) -> Summary:
    """Bring an index up to date with every source that it has from earlier runs.

    Args:
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        add: Further sources to index and remember.
        **options: Those of `index_images`, such as `name` or `dry_run`.

    Example:
        `reindex("store", add="new-photos").added`
    """
    return index_images(() if add is None else add, store, remembered=True, **options)


def _locations(sources: Any) -> list[Location]:
    several = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    locations: list[Any] = [*sources] if several else [sources]
    for each in locations:
        if not isinstance(each, str | os.PathLike):
            raise UsageError(
                f"A source is a path or a URL, not a {type(each).__name__}. An Arrow table, or a "
                "pandas, Polars or Dask frame, is given alone."
            )
    return locations


def _whole_catalog(store: Store, name: str, leased: bool) -> Catalog | None:
    if catalog := find_catalog(store, name, leased):
        Index(store, catalog).require_seemingly_whole()
    return catalog


def _salvaged_catalog(
    store: Store, name: str, progress: Progress, can_start_anew: bool
) -> Catalog | None:
    """Recover a possibly damaged index's catalog for a rebuild, or return None to start anew."""
    try:
        return salvage(store, name, progress)
    except LostCatalogError:
        if not can_start_anew:
            raise
        log.warning(f"The catalog of {name!r} is lost, so it will have only the sources named now.")
        return None
