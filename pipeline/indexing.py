"""The way in: `index_images`."""

import os
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ..core.errors import UsageError
from ..core.progress import Progress
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.catalog import require_catalog
from .cluster import Cluster
from .restoring import find_export, restore
from .runs import recorded_run
from .sources import resolve_source
from .summary import Summary
from .sync import Sync
from .target import Request
from .workers import Workers

if TYPE_CHECKING:
    from distributed import Client

Location = str | os.PathLike[str]


def index_images(
    sources: Location | Iterable[Location],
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
    uri_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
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
        sources: Folders, Parquet shards, CSV lists or an export; local, or fsspec URLs.
        store: A folder or a Qdrant URL. By default `LOOKALIKE_STORE`, or else `.lookalike`.
        remembered: Also sync every source that the index has from earlier runs.
        descriptors: Added to those that the index has. A new index gets the set `default`.
        distances: Those to store search spaces for. By default, each descriptor's own.
        max_side: Larger pictures are reduced to this. 512 for a new index, 0 for no limit.
        tile: Index each image's tiles of this side, cut at full size, instead of the whole.
        rebuild: Build everything again beside the live index, with only `descriptors` if they are
            given, and switch over at once.
        allow_removals: Go ahead even if over a quarter of a source, and over 100 images, has gone.
        uri_column, label_column, id_column: A table's columns, if they have unusual names.
        shards, replicas, on_disk, quantize: How Qdrant keeps the collections.
        workers: How many of this machine's cores to use. By default, all.
        processes: Whether local workers are processes or threads. By default, by the job's size.
        scheduler, client: A Dask cluster to run on instead.
        progress: Whether to show a bar. By default, in a terminal or notebook.

    Raises:
        LookalikeError: With the cause. An `IncompleteRunError` also has the `summary` of what was
            done. Either way the index stays usable, and the next run resumes.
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
    columns = {"uri_column": uri_column, "label_column": label_column, "id_column": id_column}
    locations = [sources] if isinstance(sources, str | os.PathLike) else sources
    named = [resolve_source(location, **columns) for location in locations]
    if not (named or remembered):
        raise UsageError("Name at least one source.")
    export = find_export(named)

    summary = Summary()
    with open_store(store) as opened, Progress(progress) as bar:
        if not opened.shared and max(shards or 1, replicas or 1) > 1:
            raise UsageError("Shards and replicas need a Qdrant server, not an embedded store.")
        if not named:
            require_catalog(opened, name)
        with recorded_run(opened, name, summary, replicas) as check_lease:
            if export:
                restore(export, opened, name, request, bar, check_lease, summary)
            else:
                with closing(Workers(cluster, bar)) as pool:
                    sync = Sync(opened, name, pool, bar, check_lease, allow_removals, summary)
                    sync.run(request, named, remembered)
    return summary


def reindex(
    store: StoreAddress = None, add: Location | Iterable[Location] = (), **options: Any
) -> Summary:
    """Sync every source that an index remembers, and those in `add`. Options as `index_images`."""
    return index_images(add or (), store, remembered=True, **options)
