"""The commands that write: index, reindex, check, manifest, export and remove."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ...core.errors import LookalikeError, UsageError
from ..console import print_json, say, warn
from ..options import NAME, STORE, Json, Name, Store

if TYPE_CHECKING:
    from ...pipeline import Summary

Descriptors = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="Descriptors to add, or a set: default, best. See `lookalike descriptors`.",
    ),
]
Rebuild = Annotated[
    bool, Option("--rebuild", help="Build everything again beside the live index, then switch.")
]
AllowRemovals = Annotated[
    bool, Option("--allow-removals", help="Go ahead even if much of a source has gone.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and change nothing.")]
Workers = Annotated[int | None, Option(metavar="N", help="Local cores to use. By default, all.")]
Processes = Annotated[
    bool | None,
    Option("--processes/--threads", help="What local workers are. By default, by the job's size."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
]


def index(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Folders, shards, archives, lists, or an export."),
    ],
    descriptors: Descriptors = None,
    distances: Annotated[
        str | None,
        Option(metavar="X,Y", help="Distances to make quick. By default, each descriptor's own."),
    ] = None,
    max_side: Annotated[
        int | None,
        Option(metavar="PIXELS", help="Reduce larger pictures. 512 unless set; 0: never."),
    ] = None,
    tile: Annotated[
        int | None, Option(metavar="PIXELS", help="Index each image's square tiles instead.")
    ] = None,
    rebuild: Rebuild = False,
    allow_removals: AllowRemovals = False,
    dry_run: DryRun = False,
    uri_column: Annotated[
        str | None, Option(metavar="NAME", help="A table's column of paths or images.")
    ] = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="Its column of labels.")
    ] = None,
    id_column: Annotated[str | None, Option(metavar="NAME", help="Its column of ids.")] = None,
    stamp_column: Annotated[
        str | None,
        Option(metavar="NAME", help="Its column that is trusted to change when an image does."),
    ] = None,
    workers: Workers = None,
    processes: Processes = None,
    scheduler: Scheduler = None,
    shards: Annotated[
        int | None, Option(metavar="N", help="Shards per collection (server).")
    ] = None,
    replicas: Annotated[
        int | None, Option(metavar="N", help="Copies of each shard (server).")
    ] = None,
    on_disk: Annotated[
        bool | None, Option("--on-disk/--in-memory", help="Where Qdrant keeps the full vectors.")
    ] = None,
    quantize: Annotated[
        bool | None, Option("--quantize/--no-quantize", help="Find candidates in 8-bit vectors.")
    ] = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Index images. Run again, it processes only what changed."""
    options = dict(locals())
    del options["as_json"]
    from ...pipeline import index_images

    _report(lambda: index_images(**options), as_json)


def reindex(
    every: Annotated[
        str | None, Option(metavar="15m", help="Run now, and then at this interval.")
    ] = None,
    cron: Annotated[
        str | None, Option(metavar='"0 3 * * *"', help="Run at these local times.")
    ] = None,
    add: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Include this source, creating the index if need be."),
    ] = None,
    descriptors: Descriptors = None,
    rebuild: Rebuild = False,
    allow_removals: AllowRemovals = False,
    dry_run: DryRun = False,
    workers: Workers = None,
    processes: Processes = None,
    scheduler: Scheduler = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Sync every remembered source, once or on a schedule.

    Each run prints one line of JSON.
    """
    options = dict(locals())
    del options["every"], options["cron"], options["as_json"]
    from ...pipeline import schedule

    if every and cron:
        raise UsageError("Give --every or --cron, not both.")
    if dry_run and (every or cron):
        raise UsageError("--dry-run shows one plan, so it takes no schedule.")
    if not (every or cron):
        line = schedule.logged_run(options)
        print_json(line)
        if line["error"]:
            raise LookalikeError(line["error"])
        return
    try:
        for _ in schedule.every(every) if every else schedule.cron(cron or ""):
            print_json(schedule.logged_run(options))
    except KeyboardInterrupt:
        warn("Stopped.")


def check(
    repair: Annotated[
        bool, Option("--repair", help="Keep what is intact, and index the rest again.")
    ] = False,
    allow_removals: Annotated[
        bool, Option("--allow-removals", help="Repair without the images that cannot be read.")
    ] = False,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Verify every record and vector of an index."""
    from ...pipeline import check_index

    report = check_index(store, name=name, repair=repair, allow_removals=allow_removals)
    if as_json:
        print_json(report.to_json())
    else:
        for fault in report.faults:
            say(f"{fault.collection} {'was' if report.repair else 'is'} damaged: {fault.cause}.")
        if report.repair:
            say(f"Repaired: {report.repair}.")
        if report.images is not None:
            say(f"The index is intact, with {report.images:,} images.")
        if report.unfinished and not report.faults:
            say("A run is under way or was cut short. `lookalike reindex` completes it.")
    if report.faults and not report.repair:
        raise LookalikeError("The index is damaged. Run `lookalike check --repair`.")


def manifest(
    source: Annotated[str, Argument(help="A folder of images.")],
    out: Annotated[str, Option(metavar="DIR", help="Where to write the shards.")],
    shard_size: Annotated[int, Option(metavar="N", help="Images per shard.")] = 10_000,
    as_json: Json = False,
) -> None:
    """List a folder's images as Parquet shards."""
    from ...pipeline import write_manifest

    images, shards = write_manifest(source, out, shard_size)
    if as_json:
        print_json({"images": images, "shards": shards})
    else:
        say(f"Listed {images:,} images in {shards:,} shard{'s' * (shards != 1)} in {out}.")


def export(
    destination: Annotated[
        str | None, Argument(metavar="[OUT]", help="A .parquet file, or a folder.")
    ] = None,
    out: Annotated[str | None, Option(metavar="OUT", help="The same, as an option.")] = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Write vectors, metadata and the catalog to Parquet.

    `lookalike index OUT` reads it back into any store, without decoding an image.
    """
    from ...pipeline import export_index

    if bool(destination) == bool(out):
        raise UsageError("Say once where to write, as in `lookalike export index.parquet`.")
    file, images = export_index(destination or out or "", store, name=name)
    if as_json:
        print_json({"file": file, "images": images})
    else:
        say(f"Exported {images:,} images to {file}.")


def remove(
    what: Annotated[
        list[str], Argument(metavar="IMAGE|SOURCE...", help="Paths or ids of images, or sources.")
    ],
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Drop images or sources from the index. No file is touched.

    A source is forgotten. An image that its source still lists comes back with the next run.
    """
    from ...pipeline import remove_images

    removed = remove_images(what, store, name=name)
    if as_json:
        print_json({"removed": removed})
    else:
        say(f"Removed {removed:,} image{'s' * (removed != 1)} from the index.")


def _report(run: Callable[[], "Summary"], as_json: bool) -> None:
    from ...pipeline.summary import MOST_LISTED, IncompleteRunError

    def show(summary: "Summary") -> None:
        if as_json:
            return print_json(summary.to_json())
        if summary.plan is None:
            return say(f"{summary}.")
        for action, uri, was in summary.plan:
            say(f"{action:<6}  {was} -> {uri}" if was else f"{action:<6}  {uri}")
        if len(summary.plan) == MOST_LISTED:
            say(f"Only the first {MOST_LISTED:,} steps are listed.")
        return say(f"Nothing was changed. A run would give: {summary.counts}.")

    try:
        show(run())
    except IncompleteRunError as error:
        show(error.summary)
        raise
    except KeyboardInterrupt:
        warn("Interrupted. What was indexed is kept; run again to resume.")
        raise Exit(130) from None
