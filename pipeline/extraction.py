"""What a worker does with a batch of images: read, decode once, describe, and push."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.deadlines import read_deadline
from ..core.decoding import decode, decode_tiles
from ..core.entries import Region, tile_key
from ..core.errors import ImageError, LookalikeError, ReadError
from ..core.files import content_stamp, read_many
from ..core.pixels import Pixels
from ..descriptors.learned.column import Column
from ..store import open_store
from ..store.base import Fence, Payload, Store
from ..store.catalog import Settings
from ..store.collection import Encoding
from .changes import Change

# Pictures are described in groups, which neural models need, but few enough to stay in cache.
_GROUP_PICTURES = 16
_GROUP_PIXELS = 4 << 20


@dataclass(frozen=True)
class Job:
    """What all the batches of a stage share."""

    settings: Settings
    encodings: Sequence[Encoding] = ()
    push_to: str | None = None
    """A server's address. Without one, vectors return to the client."""
    fence: Fence | None = None
    """The lease under which workers write to that server."""
    deadline: float = field(default_factory=read_deadline)


class Skipped(NamedTuple):
    """An image that could not be indexed."""

    change: Change
    cause: str
    bad_content: bool
    """Whether it was read and found wanting, so that its old vectors no longer describe it."""


class Picture(NamedTuple):
    """An image, or one of its tiles, on its way to becoming a point."""

    change: Change
    key: str
    payload: Payload
    pixels: Pixels | None


@dataclass
class Write:
    """Points for one collection."""

    collection: str
    keys: list[str]
    vectors: dict[str, Floats]
    payloads: list[Payload]


@dataclass
class Outcome:
    """What came of a batch."""

    added: int = 0
    updated: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)
    """Tiles that an image had before it shrank."""
    writes: list[Write] = field(default_factory=list)

    def write_to(self, store: Store, job: Job) -> None:
        """Store what has not been stored yet."""
        for encoding in job.encodings if self.surplus else ():
            store.delete(encoding.info.name, self.surplus)
        # Entries are read from the first collection, so it gets an image last.
        while self.writes:
            write = self.writes.pop()
            store.upsert(write.collection, write.keys, write.vectors, write.payloads)


def extract(job: Job, changes: Sequence[Change]) -> Outcome:
    """Describe a batch for the collections that need it."""
    outcome = Outcome()
    described: list[tuple[Picture, dict[int, Floats]]] = []
    for group in _groups(pictures(job, changes, outcome.skipped)):
        vectors = _describe(job, group, outcome.skipped)
        described += zip((p._replace(pixels=None) for p in group), vectors, strict=True)
    failed = {skipped.change.key: skipped for skipped in reversed(outcome.skipped)}
    outcome.skipped = list(reversed(failed.values()))
    described = [pair for pair in described if pair[0].change.key not in failed]

    for position, encoding in enumerate(job.encodings):
        if rows := [
            (picture, found[position]) for picture, found in described if position in found
        ]:
            keys, payloads = [p.key for p, _ in rows], [p.payload for p, _ in rows]
            vectors = encoding.encode(np.stack([vector for _, vector in rows]))
            outcome.writes.append(Write(encoding.info.name, keys, vectors, payloads))
    for picture, _ in described:
        change = picture.change
        if picture.key == change.key:
            _, tiles = picture.payload.get("tile") or (None, 1)
            outcome.updated += min(tiles, change.stored_tiles)
            outcome.added += max(0, tiles - change.stored_tiles)
            outcome.surplus += (tile_key(change.key, n) for n in range(tiles, change.stored_tiles))
    if job.push_to:
        store = worker_store(job.push_to, os.environ.get("QDRANT_API_KEY"), job.fence)
        outcome.write_to(store, job)
    return outcome


def hash_images(job: Job, changes: Sequence[Change]) -> list[str | None]:
    """Return the change stamps of embedded images, and None for those that cannot be read."""
    contents = read_many([change.payload["uri"] for change in changes], job.deadline)
    return [content_stamp(data) if isinstance(data, bytes) else None for data in contents]


def pictures(job: Job, changes: Sequence[Change], skipped: list[Skipped]) -> Iterator[Picture]:
    """Read and decode images, adding those that fail to `skipped`."""
    from_pixels = sum(
        1 << position
        for position, encoding in enumerate(job.encodings)
        if not isinstance(encoding.descriptor, Column)
    )
    to_read = []
    for change in changes:
        if change.todo & from_pixels or change.payload["stamp"] is None:
            to_read.append(change)
        else:
            yield Picture(change, change.key, change.payload, None)
    contents = read_many([change.payload["uri"] for change in to_read], job.deadline)
    for change, data in zip(to_read, contents, strict=True):
        if isinstance(data, ReadError):
            skipped.append(Skipped(change, str(data), bad_content=False))
            continue
        payload = change.payload
        if payload["stamp"] is None:
            payload = payload | {"stamp": content_stamp(data)}
        try:
            if job.settings.tile:
                tiles = decode_tiles(data, job.settings.tile, job.settings.max_side)
                yield from _tiles(change, payload, tiles)
            else:
                pixels = decode(data, job.settings.max_side) if change.todo & from_pixels else None
                yield Picture(change, change.key, payload, pixels)
        except ImageError as error:
            skipped.append(Skipped(change, str(error), bad_content=True))


@lru_cache(maxsize=8)
def worker_store(address: str, _api_key: str | None, fence: Fence | None = None) -> Store:
    """One connection per worker process and run, and a new one when the key changes."""
    return open_store(address, fence)


def _tiles(change: Change, payload: Payload, tiles: list[tuple[Region, Pixels]]) -> list[Picture]:
    whole = payload | {"tile": [change.key, len(tiles)]}
    return [
        Picture(change, tile_key(change.key, number), whole | {"region": list(region)}, pixels)
        for number, (region, pixels) in enumerate(tiles)
    ]


def _groups(found: Iterator[Picture]) -> Iterator[list[Picture]]:
    group, size = [], 0
    for picture in found:
        group.append(picture)
        size += picture.pixels.array.size if picture.pixels else 0
        if len(group) == _GROUP_PICTURES or size > _GROUP_PIXELS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _describe(job: Job, group: list[Picture], skipped: list[Skipped]) -> list[dict[int, Floats]]:
    """Return each picture's vectors, by the position of their collection."""
    vectors: list[dict[int, Floats]] = [{} for _ in group]
    for position, encoding in enumerate(job.encodings):
        wanted = [row for row, picture in enumerate(group) if picture.change.todo >> position & 1]
        attempts = [wanted] if wanted else []
        for rows in attempts:
            try:
                matrix = checked_vectors(encoding, [group[row] for row in rows])
            except LookalikeError:
                raise
            except Exception as error:  # A descriptor's fault costs one image, not the run.
                if len(rows) > 1:
                    attempts += ([row] for row in rows)
                else:
                    cause = f"{encoding.spec} failed on it: {error or type(error).__name__}"
                    skipped.append(Skipped(group[rows[0]].change, cause, bad_content=False))
            else:
                for row, vector in zip(rows, matrix, strict=True):
                    vectors[row][position] = vector
    return vectors


def checked_vectors(encoding: Encoding, group: Sequence[Picture]) -> Floats:
    """Describe pictures, refusing numbers that Qdrant would store and then never find."""
    descriptor = encoding.descriptor
    if isinstance(descriptor, Column):
        matrix = np.array([(p.change.vectors or {})[descriptor.name] for p in group], np.float32)
    else:
        matrix = np.asarray(
            descriptor.describe_many([p.pixels for p in group if p.pixels]), np.float32
        )
    if matrix.shape != (len(group), encoding.info.size):
        raise ValueError(f"its vector has {matrix.shape[-1]} values, not {encoding.info.size}")
    if not np.isfinite(matrix).all():
        raise ValueError("its vector is not finite")
    if descriptor.values in ("histogram", "positive") and matrix.min() < 0:
        raise ValueError("its vector has negative values")
    return matrix
