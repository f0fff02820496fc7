"""What Lookalike knows of the files in a shard's folder, for the pinned version of the engine.

edge_config.json    the named vectors and the settings
wal/                the write-ahead log, whose positions are the points' version numbers
segments/UUID/      points: either a segment that takes writes, or a finished one with a graph
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

CONFIG = "edge_config.json"
WAL = "wal"
SEGMENTS = "segments"

SMALL_FILE_BYTES = 1 << 20
"""A small shard grows by files of this size, in place of the engine's usual 32 MiB."""

_BULK_DATA = ("page_*.dat", "chunk_*.mmap", "matrix.dat", "quantized.data", "links*.bin")
"""The large files, which the engine changes only when points are written."""
_VERSION_BYTES = 8
_SMALL_LOG = {"segment_capacity": SMALL_FILE_BYTES // 2, "segment_queue_len": 0, "retain_closed": 1}
# The usual log keeps up to 64 MiB, which is more than the keypoints of 10,000 images take.
_KEYPOINT_LOG = _SMALL_LOG | {"segment_capacity": 4 * SMALL_FILE_BYTES}


def read_json(path: Path) -> Any:
    """Return a file's JSON."""
    return json.loads(path.read_bytes())


def write_json(path: Path, document: Any, durably: bool = False) -> None:
    """Replace a file in one step. Unless `durably`, a power cut may bring back the old one."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("w", encoding="utf-8") as file:
        json.dump(document, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    if durably and os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth."""
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


def segment_bytes(folder: Path) -> int:
    """The disk space that a shard's points take. The unused parts of sparse files take none."""
    stats = (path.stat() for path in files_under(folder / SEGMENTS))
    return sum(min(stat.st_size, getattr(stat, "st_blocks", stat.st_size) * 512) for stat in stats)


def log_is_behind(folder: Path) -> bool:
    """Whether a closed shard's log ends before its last write.

    The engine would then give new writes old version numbers, and ignore them as out of date.
    """
    segments = folder.glob(f"{SEGMENTS}/*/segment.json")
    version = max((read_json(path)["version"] or 0 for path in segments), default=0)
    return version > 0 and read_json(folder / WAL / "first-index")["ack_index"] < version


def is_small(config: dict[str, Any]) -> bool:
    """Whether `make_small` has been applied to the shard with this configuration."""
    return config.get("wal_options") not in (None, _KEYPOINT_LOG)


def usual(config: dict[str, Any]) -> dict[str, Any]:
    """The same configuration for a shard whose files have the engine's usual sizes."""
    rest = {key: value for key, value in config.items() if key != "wal_options"}
    return rest | {"wal_options": _KEYPOINT_LOG} if config.get("sparse_vectors") else rest


def make_small(folder: Path) -> None:
    """Make a closed shard that has never been written to grow by small files.

    The Python binding has no options for these sizes, but the engine reads them from its files.
    """
    shutil.rmtree(folder / WAL)
    write_json(folder / CONFIG, read_json(folder / CONFIG) | {"wal_options": _SMALL_LOG})
    for path in list(folder.glob(f"{SEGMENTS}/**/config.json")):
        config = read_json(path)
        if "page_size_bytes" in config:
            # The sizes of a page, its bitmask of used blocks and its list of gaps are proportional.
            # While they are empty their content is uniform, so all three can be truncated by the
            # same factor.
            divisor = config["page_size_bytes"] // SMALL_FILE_BYTES
            for part in map(path.with_name, ("page_0.dat", "bitmask.dat", "gaps.dat")):
                os.truncate(part, part.stat().st_size // divisor)
            write_json(path, config | {"page_size_bytes": SMALL_FILE_BYTES}, durably=True)
        elif "chunk_size_bytes" in config:
            vector_bytes = config["chunk_size_bytes"] // config["chunk_size_vectors"]
            count = SMALL_FILE_BYTES // vector_bytes
            sizes = {"chunk_size_vectors": count, "chunk_size_bytes": count * vector_bytes}
            write_json(path, config | sizes)


def make_view(source: Path, view: Path, with_indexes: bool = True) -> None:
    """Fill `view` with symbolic links to a closed shard's files, for the engine to read.

    The view has no write-ahead log, so the engine takes no lock. Its segments have a null version,
    which means "never written to". Otherwise the engine would, on closing, write its counts back to
    every segment, over whatever another process had written since.

    Loading the filter indexes is nine tenths of opening a shard, so they can be left out.
    """
    config = usual(read_json(source / CONFIG)) | {"wal_enabled": False}
    (view / CONFIG).write_text(json.dumps(config), "utf-8")
    for state in source.glob(f"{SEGMENTS}/*/segment.json"):
        segment = view / SEGMENTS / state.parent.name
        segment.mkdir(parents=True)
        (segment / state.name).write_text(json.dumps(read_json(state) | {"version": None}), "utf-8")
        for part in state.parent.iterdir():
            if part != state and (with_indexes or part.name != "payload_index"):
                (segment / part.name).symlink_to(part)


def copy_for_building(source: Path, target: Path) -> None:
    """Copy a closed shard, so that graphs and filter indexes can be built on the copy.

    No point may be written to the copy, which shares its large files with the original.
    """
    target.mkdir()
    shutil.copy(source / CONFIG, target)
    for part in (WAL, SEGMENTS):
        shutil.copytree(source / part, target / part, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    if any(map(Path(source).match, _BULK_DATA)):
        with suppress(OSError):  # Some file systems have no hard links.
            os.link(source, target)
            return
    zeros = bytes(1 << 16)
    with open(source, "rb") as original, open(target, "wb") as copy:
        while block := original.read(len(zeros)):
            if block == zeros:  # Left as a hole, to keep a sparse file sparse.
                copy.seek(len(block), os.SEEK_CUR)
            else:
                copy.write(block)
        copy.truncate()
        os.fsync(copy.fileno())
    shutil.copymode(source, target)


@dataclass(frozen=True)
class Graph:
    """The HNSW graphs of one segment. A point that is deleted or rewritten leaves a dead node."""

    nodes: int
    dead: int


@dataclass(frozen=True)
class Occupancy:
    """How much of a shard is in use."""

    points: int
    slots: int
    """How many points have space on disk, the deleted ones included."""
    graphs: list[Graph]

    @property
    def outside_graphs(self) -> int:
        """How many points every search has to scan."""
        return self.points - sum(graph.nodes - graph.dead for graph in self.graphs)

    @property
    def dead_share(self) -> float:
        """The largest share of dead nodes in any graph."""
        return max((graph.dead / graph.nodes for graph in self.graphs if graph.nodes), default=0)


def read_occupancy(folder: Path, points: int) -> Occupancy:
    """Count from the files of a flushed shard what the engine does not report."""
    slots, graphs = 0, []
    for versions in folder.glob(f"{SEGMENTS}/*/*id_tracker.versions"):
        count = versions.stat().st_size // _VERSION_BYTES
        slots += count
        vectors = read_json(versions.with_name("segment.json"))["config"]["vector_data"]
        if any(vector["index"]["type"] == "hnsw" for vector in vectors.values()):
            flags = np.fromfile(versions.with_name("id_tracker.deleted"), np.uint8)
            dead = np.count_nonzero(np.unpackbits(flags, count=count, bitorder="little"))
            graphs.append(Graph(count, int(dead)))
    return Occupancy(points, max(slots, points), graphs)
