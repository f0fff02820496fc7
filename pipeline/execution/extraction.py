"""What a worker does with a batch of images: read, decode once, describe, and push."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...core.decoding import decode, decode_tiles, within_budget
from ...core.entries import tile_key
from ...core.errors import ImageError, LookalikeError, ReadError
from ...core.measures import measure
from ...core.pixels import Pixels
from ...core.reading.files import content_hash, read_many
from ...core.reading.timeouts import read_deadline
from ...store import open_store
from ...store.base import Fence, Payload, Store
from ...store.catalog import Settings
from ...store.collection import Encoding
from ...store.records import Records, digest, picture_facts
from ..planning.changes import MEASURE, Change, Update, with_content
from .outcome import Outcome, Skipped

# Pictures are described in groups, which neural models need, but few enough to stay in cache.
_GROUP_PICTURES = 16
_GROUP_PIXELS = 4 << 20
# A file this large counts against the memory budget for decoding, from before it is read.
_LARGE_FILE_BYTES = 1 << 26


@dataclass(frozen=True)
class Job:
    """The arguments that are the same for every batch of one stage of a run."""

    settings: Settings
    encodings: Sequence[Encoding] = ()
    records: tuple[str, str] = ("", "")
    """The collections of the records and of their aliases."""
    push_to: str | None = None
    """A server's address. Without one, vectors return to the client."""
    fence: Fence | None = None
    """The lease under which workers write to that server."""
    deadline: float = field(default_factory=read_deadline)


class Picture(NamedTuple):
    """An image, or one of its tiles, on its way to becoming a point."""

    image: str
    """The image's key."""
    update: Update
    todo: int
    key: str
    """The point's key."""
    tile: Payload
    """For a tile, the payload keys `tile` and `region`. Otherwise it is empty."""
    pixels: Pixels | None

    def skipped(self, cause: str) -> Skipped:
        """Report its image as skipped, for a cause other than corrupt content."""
        return Skipped(self.image, self.update, cause, bad_content=False)


def extract(job: Job, changes: Sequence[Change]) -> Outcome:
    """Describe a batch for the collections that need it.

    With `job.push_to`, the worker also writes the result to the server. Otherwise the client does.
    """
    skipped: list[Skipped] = []
    described: list[tuple[Picture, dict[int, Floats]]] = []
    for group in _groups(pictures(job, changes, skipped)):
        vectors = _describe(job, group, skipped)
        described += zip((p._replace(pixels=None) for p in group), vectors, strict=True)
    failed = {each.key: each for each in reversed(skipped)}
    outcome = Outcome(skipped=list(reversed(failed.values())))
    described = [pair for pair in described if pair[0].image not in failed]

    payloads: dict[str, Payload] = {}
    for picture, _ in described:
        if picture.key == picture.image:
            payloads[picture.key] = picture.update.after.point_payload()
            tiles = picture.tile["tile"][1] if picture.tile else picture.update.tiles or 1
            tiles = tiles if job.settings.tile or not picture.todo else 1
            outcome.add_image(picture.key, picture.update, tiles)
    for position, encoding in enumerate(job.encodings):
        if rows := [(p, found[position]) for p, found in described if position in found]:
            keys, matrix = [p.key for p, _ in rows], np.stack([vector for _, vector in rows])
            own = [payloads[p.image] | p.tile for p, _ in rows]
            outcome.points.append(encoding.points(keys, matrix, own))
        outcome.relabels[encoding.info.name] = {
            p.image: payloads[p.image]
            for p, found in described
            if position not in found
            and p.update.before
            and p.update.before.details != p.update.after.details
        }
    if job.push_to:
        store = worker_store(job.push_to, os.environ.get("QDRANT_API_KEY"), job.fence)
        outcome.write_to(Records(store, *job.records), job.settings.tile)
    return outcome


def pictures(job: Job, changes: Sequence[Change], skipped: list[Skipped]) -> Iterator[Picture]:
    """Read and decode images, adding those that fail to `skipped`."""
    inputs = [encoding.descriptor.input for encoding in job.encodings]
    from_pixels = sum(1 << position for position, each in enumerate(inputs) if each == "pixels")
    everything = (1 << len(inputs)) - 1

    def decoded(picture: Picture, data: bytes | ReadError) -> Iterable[Picture]:
        if isinstance(data, ReadError):
            skipped.append(picture.skipped(str(data)))
            return ()
        try:
            return _decoded(job, _as_read(picture, data, everything), data)
        except ImageError as error:
            if isinstance(error.__cause__, MemoryError):  # That is no fault of the image.
                raise error.__cause__ from None
            skipped.append(Skipped(picture.image, picture.update, str(error), bad_content=True))
            return ()

    def read_and_decoded(picture: Picture) -> Iterable[Picture]:
        return decoded(picture, next(read_many([picture.update.uri], job.deadline)))

    to_read = []
    for change in changes:
        picture = Picture(change.key, change.unpack(), change.todo, change.key, {}, None)
        size = max((each.size or 0 for each in picture.update.after.listings), default=0)
        if not change.todo & (from_pixels | MEASURE):
            yield picture
        elif picture.update.data is not None:
            yield from decoded(picture, picture.update.data)
        elif size > _LARGE_FILE_BYTES:
            yield from within_budget(size, partial(read_and_decoded, picture))
        else:
            to_read.append(picture)
    contents = read_many([picture.update.uri for picture in to_read], job.deadline)
    for picture, data in zip(to_read, contents, strict=True):
        yield from decoded(picture, data)


@lru_cache(maxsize=8)
def worker_store(address: str, _api_key: str | None, fence: Fence | None = None) -> Store:
    """One connection per worker process and run, and a new one when the key changes."""
    return open_store(address, fence)


def checked_vectors(encoding: Encoding, group: Sequence[Picture]) -> Floats:
    """Describe pictures, refusing numbers that Qdrant would store and then never find."""
    descriptor = encoding.descriptor
    if column := descriptor.column:
        matrix = np.array([(p.update.vectors or {})[column] for p in group], np.float32)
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


def _as_read(picture: Picture, data: bytes, everything: int) -> Picture:
    """Complete the record from the bytes. An unexpected hash means that all vectors are redone."""
    record, content, todo = picture.update.after, content_hash(data), picture.todo
    stamp = record.stamp
    if content != record.content:
        stamp, todo = content, everything
    record = record._replace(
        listings=tuple(with_content(each, content, len(data)) for each in record.listings),
        content=content,
        picture=picture_facts(data),
        stamp=stamp,
    )
    return picture._replace(update=picture.update._replace(after=record), todo=todo)


def _decoded(job: Job, picture: Picture, data: bytes) -> Iterable[Picture]:
    if not job.settings.tile:
        pixels = decode(data, job.settings.max_side)
        return [_measured(picture, [pixels])._replace(pixels=pixels)]
    tiles = decode_tiles(data, job.settings.tile, job.settings.max_side)
    picture = _measured(picture, (pixels for _, pixels in tiles))
    # The tiles of a large picture are spooled on disk, and a generator loads one at a time.
    return (
        picture._replace(
            key=tile_key(picture.image, number),
            tile={"tile": [picture.image, len(tiles)], "region": list(region)},
            pixels=pixels,
        )
        for number, (region, pixels) in enumerate(tiles)
    )


def _measured(picture: Picture, parts: Iterable[Pixels]) -> Picture:
    """Add the audit's measures to the record."""
    before, after = picture.update.before, picture.update.after
    after = after._replace(measures=list(measure(parts)))
    if before and not before.measures:
        # Its points lack the picture's size and format. Changing `details` gets them rewritten.
        after = after._replace(details=digest(after.details).hex())
    return picture._replace(update=picture.update._replace(after=after))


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
        wanted = [row for row, picture in enumerate(group) if picture.todo >> position & 1]
        attempts = [wanted] if wanted else []
        for rows in attempts:
            try:
                matrix = checked_vectors(encoding, [group[row] for row in rows])
            except (LookalikeError, MemoryError):
                raise
            except Exception as error:  # A descriptor's fault costs one image, not the run.
                if len(rows) > 1:
                    attempts += ([row] for row in rows)
                else:
                    cause = f"{encoding.spec} failed on it: {error or type(error).__name__}"
                    skipped.append(group[rows[0]].skipped(cause))
            else:
                for row, vector in zip(rows, matrix, strict=True):
                    vectors[row][position] = vector
    return vectors
