"""Detecting damage to a closed shard's files before the engine reads them.

The engine checks little. Given damaged files it may crash the process, lose points or return wrong
vectors. So closing a shard *seals* it: its files' sizes and checksums are recorded, and a mark is
put in its configuration. The engine drops that mark whenever it opens the shard and rewrites the
configuration, so its own changes are never mistaken for damage.
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ...core.errors import DamagedStoreError
from .shard_files import CONFIG, SEGMENTS, SMALL_FILE_BYTES, WAL, files_under, read_json, write_json

CHECKSUMS = "checksums.json"

Seal = Literal["written", "settled"]
""""written" until the next opening, at which the engine tidies some files; then "settled"."""

_MARK = "lookalike_seal"
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 14


def seal(folder: Path, state: Seal, contents: dict[str, Any] | None = None) -> None:
    """Record the files of a shard that nothing is writing to, and what is known of its contents."""
    config = read_json(folder / CONFIG)
    config.pop(_MARK, None)
    paths = [path for part in (WAL, SEGMENTS) for path in files_under(folder / part)]
    files = {path.relative_to(folder).as_posix(): _summary(path) for path in paths}
    record = {"config": _digest(config), "files": files, "contents": contents}
    # If this write is torn, the mark does not match it, and the shard counts as not sealed.
    (folder / CHECKSUMS).write_text(json.dumps(record), "utf-8")
    write_json(folder / CONFIG, config | {_MARK: [state, _digest(record)]})


def unseal(folder: Path) -> None:
    """Allow the files to change."""
    config = read_json(folder / CONFIG)
    if config.pop(_MARK, None):
        write_json(folder / CONFIG, config, durably=True)


def verify(folder: Path, collection: str) -> Seal | None:
    """Raise `DamagedStoreError` if files are missing or changed, and return the seal's state.

    The state is None if the shard was not closed cleanly, or not by this version of Lookalike.
    """
    config, record = _read_object(folder / CONFIG), _read_object(folder / CHECKSUMS)
    if "vectors" not in config:
        raise DamagedStoreError(collection, f"{CONFIG} is missing or has changed")
    state, digest = config.pop(_MARK, (None, None))
    if digest != _digest(record):
        # A record that does not match its mark is itself damaged, and proves nothing.
        if lost := _first_lost_file(folder, {} if state else record.get("files", {})):
            raise DamagedStoreError(collection, f"{lost} is missing or cut short")
        return None
    if _digest(config) != record["config"]:
        raise DamagedStoreError(collection, f"{CONFIG} has changed")
    for name, summary in record["files"].items():
        if not (folder / name).is_file():
            raise DamagedStoreError(collection, f"{name} is missing")
        if _summary(folder / name) != summary:
            raise DamagedStoreError(collection, f"{name} has changed")
    return state


def sealed_contents(folder: Path) -> dict[str, Any] | None:
    """Return the `contents` given to `seal`. Trust them only if `verify` has just found a seal."""
    return _read_object(folder / CHECKSUMS).get("contents")


def _first_lost_file(folder: Path, recorded: dict[str, list[int]]) -> str | None:
    """In an unsealed shard, find a missing or truncated file that a crash would not explain."""
    for name, (size, _) in recorded.items():
        path = folder / name
        only_grows = name.startswith(SEGMENTS) and "payload_index" not in path.parts
        if only_grows and path.name != "tracker_journal.dat":
            least = 1 if path.suffix == ".json" else size
            if not path.is_file() or path.stat().st_size < least:
                return name
    segments = [path for path in folder.glob(f"{SEGMENTS}/*") if path.is_dir() and not path.suffix]
    if not segments:
        return SEGMENTS
    for segment in segments:
        # The engine would delete a segment that has no version, as one that was never finished.
        has_points = any(path.stat().st_size for path in segment.glob("*id_tracker.mappings"))
        if has_points and not (segment / "version.info").exists():
            return f"{SEGMENTS}/{segment.name}/version.info"
    return None


def _read_object(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        if isinstance(document := read_json(path), dict):
            return document
    return {}


def _digest(document: Any) -> int:
    return zlib.crc32(json.dumps(document, sort_keys=True).encode())


def _summary(path: Path) -> list[int]:
    """A file's size and checksum. Of a large file, only evenly spaced samples are read."""
    size = path.stat().st_size
    with path.open("rb", buffering=0) as file:
        if size <= SMALL_FILE_BYTES:
            return [size, zlib.crc32(file.read())]
        checksum = 0
        for sample in range(_SAMPLES):
            file.seek(sample * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            checksum = zlib.crc32(file.read(_SAMPLE_BYTES), checksum)
    return [size, checksum]
