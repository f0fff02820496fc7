"""One descriptor's vectors in a store: mapped into search spaces going in, and back coming out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..core import whitening
from ..core.arrays import Floats, State
from ..core.distances import Metric, build_metric, find_distance, require_suitable
from ..core.errors import DamagedStoreError, StoreError
from ..core.spaces import EUCLID, Space
from ..descriptors.base import Descriptor, FittedDescriptor
from ..descriptors.specs import parse_descriptor
from .base import Fields, Filter, Payload, Points, Store
from .catalog import CollectionInfo
from .documents import CATALOG, read_arrays

SCALE_PREFIX = "scale."
"""In a collection's fitted state, what marks a distance's whitening among the descriptor's own."""


class MappedPoints(NamedTuple):
    """The arguments of `Store.upsert`."""

    collection: str
    keys: list[str]
    vectors: dict[str, Floats]
    payloads: list[Payload]


class Encoding:
    """Turns pictures into one collection's points. It needs no store, so workers can use it."""

    def __init__(self, spec: str, info: CollectionInfo, state: State) -> None:
        self.spec, self.info, self.state = spec, info, state

    def __reduce__(self) -> tuple[type["Encoding"], tuple[str, CollectionInfo, State]]:
        return Encoding, (self.spec, self.info, self.state)

    @cached_property
    def descriptor(self) -> Descriptor:
        """The descriptor as it was when the index was built."""
        descriptor = parse_descriptor(self.info.pinned)
        if descriptor.version != self.info.version:
            raise StoreError(
                f"The index holds version {self.info.version} of {self.spec}, and version "
                f"{descriptor.version} is installed. Run `lookalike reindex --rebuild`."
            )
        if isinstance(descriptor, FittedDescriptor):
            return descriptor.with_state(self.state)
        return descriptor

    @cached_property
    def spaces(self) -> dict[str, Space]:
        """The named vectors. The first is the canonical one, which exact distances come from."""
        values = self.descriptor.values
        metrics = (
            build_metric(name, values, self.state.get(SCALE_PREFIX + name))
            for name in self.info.distances
        )
        spaces = [*self.descriptor.spaces, *(metric.space for metric in metrics if metric.space)]
        if not self.descriptor.survives_8_bits:
            spaces = [replace(each, graph=replace(each.graph, quantize=False)) for each in spaces]
        canonical = next((space for space in spaces if space.inverse), EUCLID)
        return {space.name: space for space in [canonical, *spaces]}

    @cached_property
    def canonical(self) -> Space:
        """The space that vectors are read back from."""
        return next(iter(self.spaces.values()))

    @property
    def page_size(self) -> int:
        """How many vectors to read at a time."""
        return max(64, min(2048, (1 << 20) // self.info.size))

    def encode(self, vectors: Floats) -> dict[str, Floats]:
        """Map vectors into every space."""
        return {name: space.forward(vectors) for name, space in self.spaces.items()}

    def points(self, keys: list[str], vectors: Floats, payloads: Sequence[Payload]) -> MappedPoints:
        """Get points ready for writing, each with a checksum of its vector in every space."""
        mapped = self.encode(vectors)
        sums = map(" ".join, zip(*map(checksums, mapped.values()), strict=True))
        checked = [each | {"checksums": own} for each, own in zip(payloads, sums, strict=True)]
        return MappedPoints(self.info.name, keys, mapped, checked)

    def intact(self, points: Points, space: str) -> list[bool]:
        """Whether each point's vector in a space is as it was written.

        Points that were migrated from format 1 have no checksums, and pass if they are finite.
        """
        position = list(self.spaces).index(space)
        found = zip(points.payloads, points.vectors, checksums(points.vectors), strict=True)
        return [
            payload["checksums"].split()[position] == checksum
            if "checksums" in payload
            else bool(np.isfinite(vector).all())
            for payload, vector, checksum in found
        ]

    def decode(self, mapped: Floats) -> Floats:
        """Map vectors back from the canonical space."""
        assert self.canonical.inverse
        return self.canonical.inverse(mapped.reshape(-1, self.info.size))

    def as_stored(self, vectors: Floats) -> Floats:
        """Round vectors as the store does, so that an indexed image is at 0 from itself."""
        return self.decode(self.canonical.forward(np.asarray(vectors, np.float32)))


class Collection(Encoding):
    """Reads one collection. The vectors that it returns are the descriptor's own."""

    def __init__(self, store: Store, spec: str, info: CollectionInfo) -> None:
        state = read_arrays(store, state_name(info.name)) if info.fitted_on else {}
        if info.fitted_on and not state:
            raise DamagedStoreError(CATALOG, f"it has lost what was fitted for {spec}")
        super().__init__(spec, info, state)
        self.store = store
        self._metrics: dict[str, Metric] = {}

    @cached_property
    def count(self) -> int:
        """About how many points it had when first asked."""
        return self.store.count(self.info.name, exact=False)

    def metric(self, distance: str) -> Metric:
        """Return a fitted distance. Its `space` is None unless this collection stores it."""
        if distance not in self._metrics:
            require_suitable(distance, self.descriptor.values, self.spec)
            fitted = self.state.get(SCALE_PREFIX + distance)
            if fitted is None and (fit := find_distance(distance).fit):
                sample = self.sample(whitening.SAMPLE_SIZE)
                fitted = fit(sample if len(sample) else np.zeros((1, self.info.size), np.float32))
            metric = build_metric(distance, self.descriptor.values, fitted)
            stored = metric.space and metric.space.name in self.spaces
            self._metrics[distance] = metric if stored else replace(metric, space=None)
        return self._metrics[distance]

    def sample(self, count: int) -> Floats:
        """The vectors with the lowest keys: a random sample, and the same one every time."""
        points, _ = self.store.page(self.info.name, None, count, self.canonical.name)
        return self.decode(points.vectors)

    def scan(self, fields: Fields = False, where: Filter | None = None) -> Iterator[Points]:
        """Yield every vector in order of key, a page at a time."""
        for points in self.store.scan(
            self.info.name, self.canonical.name, fields, where, self.page_size
        ):
            yield self._decoded(points)

    def fetch(self, keys: Sequence[str]) -> Points:
        """Return the vectors of those of the keys that exist, in any order."""
        return self._decoded(self.store.fetch(self.info.name, keys, self.canonical.name))

    def nearest(
        self,
        space: Space,
        queries: Floats,
        limit: int,
        ef: int,
        where: Filter | None = None,
        rescore: bool = True,
    ) -> list[Points]:
        """Return each query's nearest keys by a space's native metric, nearest first.

        There are `limit` of them, unless there are no more.
        """
        search = partial(self.store.nearest, self.info.name, space.name, limit=limit, where=where)
        mapped = space.forward(queries)
        answers = search(mapped, ef=ef, rescore=rescore)
        # A filter can strand a search in a corner of the graph.
        if short := [row for row, points in enumerate(answers) if len(points.keys) < limit]:
            for row, points in zip(short, search(mapped[short]), strict=True):
                answers[row] = points
        return answers

    def _decoded(self, points: Points) -> Points:
        return Points(points.keys, self.decode(points.vectors), points.payloads, points.scores)


def state_name(collection: str) -> str:
    """The name under which a collection's fitted arrays are kept."""
    return f"{collection}/state"


def checksums(vectors: Floats) -> list[str]:
    """Return the CRC-32 of each row. Adding zero turns -0.0, which JSON may not keep, into 0.0."""
    return [f"{crc32(row):08x}" for row in np.ascontiguousarray(vectors, "<f4") + np.float32(0)]
