"""Maintaining a shard: building HNSW graphs and payload indexes, and reclaiming disk space.

All such work is done on a copy, which then replaces the shard. So searches go on meanwhile, and
work that is interrupted leaves nothing half done.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from ...core.errors import DamagedStoreError, StoreError
from .. import base
from . import shard_files as files
from .shard_checksums import seal
from .shard_files import CONFIG, read_json, write_json
from .shard_process import run_engine
from .shard_worker import copy_points
from .shards import OpenShard, Shard, Shards

SMALL_SHARD_BYTES = 4 << 20
"""A shard grows by small files up to this size. Beyond it they would be too many, and slow."""

_DELETED_SHARE = 0.2
_DELETED_POINTS = 500
"""A shard is compacted when this share of its space, and this many points, have been deleted."""
_OUTSIDE_SHARE = 0.02
"""In a very large shard, graphs are built once this fraction of the points is in none."""
_SMALLEST_GRAPH = 1024

_SCHEMAS = "filter-keys.json"
_FILTERED = "filtered-by.jsonl"
_ALWAYS_INDEXED = "label"


@dataclass(frozen=True)
class Maintenance:
    """The work that a shard needs. It is false if there is none."""

    indexes: dict[str, str]
    """The filter indexes to build."""
    optimize: bool = False
    """Whether the engine is to rewrite segments and build graphs."""
    rewrite: bool = False
    """Whether the points are to be copied to a new shard, which has no graph."""
    kept_share: float = 1
    """How much of the shard's space is in use."""

    def __bool__(self) -> bool:
        return bool(self.indexes or self.optimize or self.rewrite)


def maintenance_due(shard: Shard) -> Maintenance:
    """Decide what work a shard needs, from its counts of live, deleted and unindexed points."""
    shard.refresh()
    used = shard.occupancy
    deleted = used.slots - used.points
    wasteful = deleted >= max(_DELETED_POINTS, _DELETED_SHARE * used.slots)
    too_many_dead = used.dead_share > base.MOST_DEAD_NODES
    if used.points < base.GRAPH_FROM:
        return Maintenance(
            {}, rewrite=wasteful or too_many_dead, kept_share=1 - deleted / max(1, used.slots)
        )
    behind = used.outside_graphs >= max(base.SCAN_FILTERED_BELOW, _OUTSIDE_SHARE * used.points)
    return Maintenance(
        missing_indexes(shard, [_ALWAYS_INDEXED, *_filtered_paths(shard.folder)]),
        optimize=wasteful or too_many_dead or (behind and _is_searched(shard.config)),
    )


def graphs_are_sound(shard: OpenShard) -> bool:
    """Whether the graphs have so few dead nodes that a search of them can be trusted."""
    graphs = shard.occupancy.graphs
    if graphs and shard.changes > min(graph.nodes for graph in graphs) * base.MOST_DEAD_NODES / 4:
        shard.refresh()
    return shard.occupancy.dead_share <= base.MOST_DEAD_NODES


def maintain(shards: Shards, name: str, rewrite: bool = False) -> None:
    """Do the work that a shard needs. With `rewrite`, copy its points to new files instead."""

    def attempt() -> bool:
        needs = Maintenance({}, rewrite=True) if rewrite else shards.read(name, maintenance_due)
        return not needs or build(shards, name, needs)

    if attempt():
        return
    # A concurrent write made the copy out of date. Block writers and try again.
    with shards.blocking_writers(name):
        if not (attempt() or attempt()):
            raise StoreError(f"The collection {name} keeps changing while its graph is built.")


def build(
    shards: Shards, name: str, needs: Maintenance, cancelled: Callable[[], bool] | None = None
) -> bool:
    """Do the work on a copy of the shard, and return whether the copy has replaced it.

    It does not if the shard was written to meanwhile. Work with a `cancelled` callback is optional,
    and is also abandoned if any other work on the shard is under way.
    """

    def is_preempted() -> bool:
        return bool(cancelled) and shards.scratch.sweep().count(name) > 1

    folder = shards.path(name)
    with shards.translating_errors(name), ExitStack() as cleanup:
        with shards.closed(name) as revision:
            copy = cleanup.enter_context(shards.scratch.path_for(name))
            rewritten = copy.with_name("rewritten") if needs.rewrite else None
            if is_preempted():
                return False
            size = round(files.segment_bytes(folder) * needs.kept_share)
            # Rewritten points also go to the log. A filter index is small beside the vectors.
            shards.require_room(
                3 * size if needs.rewrite else size if needs.optimize else size // 4
            )
            files.copy_for_building(folder, copy)
            config = read_json(copy / CONFIG)
            if rewritten:
                _start_shard(rewritten, config, small=size < SMALL_SHARD_BYTES / 2)
        if needs.optimize:
            write_json(copy / CONFIG, files.usual(config) | {"optimizers": _optimizers(config)})
        try:
            run_engine(copy, name, needs.indexes, needs.optimize, rewritten, cancelled or bool)
        except DamagedStoreError:
            shards.require_room(0)  # A full disk crashes the engine just as damage does.
            raise
        result = rewritten or copy
        seal(result, "written")
        with shards.turns.hold():
            schemas_unchanged = needs.indexes.items() <= read_schemas(folder).items()
            return (
                schemas_unchanged and not is_preempted() and shards.replace(name, revision, result)
            )


def enlarge_if_outgrown(shards: Shards, name: str, shard: OpenShard) -> None:
    """Copy a shard made by `make_small` to files of the usual size, once it has grown enough."""
    if files.is_small(shard.config) and files.segment_bytes(shard.folder) > SMALL_SHARD_BYTES:
        shards.require_room(3 * SMALL_SHARD_BYTES)
        with shards.scratch.path_for(name) as larger:
            _start_shard(larger, shard.config, small=False)
            copy_points(shard.engine, os.fspath(larger))
            seal(larger, "written")
            shards.replace(name, shard.revision, larger)


def declare_schemas(shards: Shards, name: str, schemas: Mapping[str, str | None]) -> None:
    """Record the type of each filterable path, and drop the filter indexes of another type.

    An index leaves out the values that are not of its type, and filters would miss their points.
    """

    def mistyped(shard: OpenShard) -> list[str]:
        shard.refresh()
        return [
            path
            for path, kind in shard.indexes.items()
            if path in schemas and kind != _index_type(schemas[path])
        ]

    with shards.translating_errors(name):
        shards.require(name)
        with shards.turns.hold():
            known = read_schemas(shards.path(name))
            if not schemas.items() <= known.items():
                write_json(shards.path(name) / _SCHEMAS, known | dict(schemas), durably=True)
            for path in shards.read(name, mistyped):
                with shards.writing(name, changes=1) as shard:
                    shard.engine.update(edge.UpdateOperation.delete_field_index(path))
                    shard.refresh()


def read_schemas(folder: Path) -> dict[str, str | None]:
    """What `declare_schemas` has recorded."""
    with suppress(FileNotFoundError, ValueError):
        return read_json(folder / _SCHEMAS)
    return {}


def missing_indexes(shard: Shard, paths: Iterable[str]) -> dict[str, str]:
    """Return the type of each of these paths that could have a payload index but has none."""
    schemas = read_schemas(shard.folder)
    return {
        path: schema
        for path in paths
        if (schema := schemas.get(path)) and path not in shard.indexes
    }


def remember_filtered(folder: Path, paths: Iterable[str]) -> None:
    """Record that searches filter by these paths, so that writing runs keep them indexed."""
    if new := set(paths) - _filtered_paths(folder):
        with (folder / _FILTERED).open("a", encoding="ascii") as file:
            file.write("".join(f"{json.dumps(path)}\n" for path in sorted(new)))


def _filtered_paths(folder: Path) -> set[str]:
    paths = set()
    with suppress(FileNotFoundError):
        for line in (folder / _FILTERED).read_bytes().splitlines():
            with suppress(ValueError):
                paths.add(str(json.loads(line)))
    return paths


def _index_type(schema: str | None) -> Any:
    return schema and getattr(edge.PayloadSchemaType, schema.title())


def _is_searched(config: dict[str, Any]) -> bool:
    """Whether a shard has real vectors. One of records has only a placeholder, and no graph."""
    return list(config["vectors"]) != [base.NO_VECTOR]


def _start_shard(folder: Path, config: dict[str, Any], small: bool) -> None:
    """Make a folder that the engine will open as an empty shard of this configuration."""
    folder.mkdir()
    write_json(folder / CONFIG, files.usual(config))
    if small:
        edge.EdgeShard.load(os.fspath(folder)).close()
        files.make_small(folder)


def _optimizers(config: dict[str, Any]) -> dict[str, Any]:
    """Optimizer thresholds low enough for the engine to do all that `maintenance_due` found."""
    vector_bytes = 4 * max(vector["size"] for vector in config["vectors"].values())
    smallest_kb = max(1, min(_SMALLEST_GRAPH, base.SCAN_FILTERED_BELOW) * vector_bytes // 1024)
    return {
        "indexing_threshold": smallest_kb if _is_searched(config) else 0,  # 0 means never.
        "deleted_threshold": 0.8 * base.MOST_DEAD_NODES,
        "vacuum_min_vector_number": 1,
    }
