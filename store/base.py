"""The one narrow interface over Qdrant."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain, starmap
from struct import Struct
from typing import Any, ClassVar, Self

import numpy as np

from ..core.arrays import Array, Floats
from ..core.spaces import NO_WORD, WORDS, WORDS_PER_IMAGE, Space

Payload = dict[str, Any]
Filter = Mapping[str, Any]
"""A filter in the JSON form of Qdrant's REST API."""

Fields = bool | list[str]
"""The payload keys to return: all, none, or those listed."""

GRAPH_FROM = 50_000
"""Below this many points a scan is as quick as a graph, which costs minutes to build."""

SCAN_FILTERED_BELOW = 20_000
"""A filter that keeps fewer points than this is scanned, since it would cut the graph apart."""

MOST_DEAD_NODES = 0.05
"""A graph of which a larger share has been deleted is rebuilt, and until then is not searched."""

NO_VECTOR = "none"
"""The name of the one placeholder vector of a collection that holds only payloads."""

MOST_VALUES = 100_000
"""How many of a key's values `count_values` has to return, the commonest first."""


@dataclass(frozen=True)
class Layout:
    """How Qdrant keeps a collection. It changes speed and memory, not the distances reported.

    Shards or replicas left at None are as the server is configured.
    """

    shards: int | None = None
    replicas: int | None = None
    on_disk: bool = False
    quantize: bool = False


@dataclass(frozen=True)
class Fence:
    """Names one lease on an index. A server refuses writes made under it once the lease is over."""

    index: str
    token: str


@dataclass(frozen=True)
class Points:
    """Points as parallel sequences. What was not asked for is empty."""

    keys: list[str]
    vectors: Floats
    payloads: list[Payload]
    scores: Floats
    """The native distance from the query, for the points that `nearest` returns."""

    @classmethod
    def from_records(
        cls,
        records: Sequence[Any],
        space: str | None,
        fields: Fields,
        keys: list[str] | None = None,
    ) -> Self:
        """Convert what either Qdrant library returns. `keys` are the records' ids, if known."""
        scored = records and hasattr(records[0], "score")
        return cls(
            keys or [str(record.id) for record in records],
            _matrix(records, space),
            [record.payload for record in records] if fields else [],
            np.array([record.score for record in records] if scored else [], np.float32),
        )

    def in_order_of(self, keys: Sequence[str]) -> Self:
        """Return those of the keys that are here, in the order given."""
        rows = {key: row for row, key in enumerate(self.keys)}
        order = [rows[key] for key in keys if key in rows]
        payloads = [self.payloads[row] for row in order] if self.payloads else []
        return type(self)([self.keys[r] for r in order], self.vectors[order], payloads, self.scores)


class Store(ABC):
    """Collections of points with named vectors. Every method is thread-safe.

    A write that returns has reached the write-ahead log. Failures are `StoreError`.
    """

    shared: ClassVar[bool]
    """Whether many processes can use it at once, so that workers push their own vectors."""

    address: str
    """An absolute folder or a URL. It never holds a secret."""

    fence: Fence | None = None
    """The lease that a server's store writes under, for workers to pass to `open_store`."""

    @abstractmethod
    def collections(self) -> list[str]:
        """List the collections, creating nothing."""

    @abstractmethod
    def create(self, collection: str, size: int, spaces: Iterable[Space], layout: Layout) -> None:
        """Create a collection with one named vector per space, unless it exists."""

    @abstractmethod
    def drop(self, collection: str) -> None:
        """Delete a collection, if it exists."""

    @abstractmethod
    def upsert(
        self,
        collection: str,
        keys: Sequence[str],
        vectors: Mapping[str, Floats],
        payloads: Sequence[Payload],
    ) -> None:
        """Write whole points. `vectors` holds one matrix per space."""

    @abstractmethod
    def update_payloads(self, collection: str, changes: Mapping[str, Payload]) -> None:
        """Replace the given top-level keys in the payloads of existing points."""

    @abstractmethod
    def delete(self, collection: str, keys: Sequence[str]) -> None:
        """Delete those of the points that exist."""

    @abstractmethod
    def fetch(
        self, collection: str, keys: Sequence[str], space: str | None = None, fields: Fields = False
    ) -> Points:
        """Return those of the points that exist, in any order."""

    @abstractmethod
    def page(
        self,
        collection: str,
        start: str | None,
        limit: int,
        space: str | None = None,
        fields: Fields = False,
        where: Filter | None = None,
    ) -> tuple[Points, str | None]:
        """Return points in order of key from `start`, and the key that the next page starts at."""

    @abstractmethod
    def nearest(
        self,
        collection: str,
        using: str,
        queries: Floats,
        limit: int,
        ef: int | None = None,
        where: Filter | None = None,
        rescore: bool = True,
    ) -> list[Points]:
        """Return the keys and scores of each query's nearest points in the space `using`.

        `ef` is the size of HNSW's candidate list. Without it, the search is exact.
        Without `rescore`, a quantized space gives the order and scores of its 8-bit copies.
        """

    @abstractmethod
    def sharing_words(
        self,
        collection: str,
        words: Array,
        weights: Floats,
        limit: int,
        where: Filter | None = None,
    ) -> Points:
        """Return the keys and scores of the points that share most words in the space `WORDS`.

        Each word counts by its weight times its inverse document frequency.
        """

    @abstractmethod
    def count(self, collection: str, where: Filter | None = None, exact: bool = True) -> int:
        """Count, or else estimate at once from the filter indexes."""

    def last_count(self, collection: str) -> int:
        """Count the points, or return a recorded count if the files are unchanged since."""
        return self.count(collection)

    @abstractmethod
    def count_values(self, collection: str, key: str) -> dict[str, int]:
        """Count the points with each value of a text key that `index_fields` has been given."""

    @abstractmethod
    def index_fields(self, collection: str, schemas: Mapping[str, str | None]) -> None:
        """Declare the payload paths that filters may name, with Qdrant's name for each one's type.

        None means that a path holds several types, which no one index covers. An index of another
        type than the declared one is dropped at once, since it would hide points from filters.
        A store builds the indexes that pay, if not now then in `build_graph` or on first use.
        """

    @abstractmethod
    def wants_graph(self, collection: str) -> bool:
        """Whether `build_graph` has enough to do to be worth calling. This check is quick."""

    @abstractmethod
    def build_graph(self, collection: str) -> None:
        """Bring the graph and the filter indexes up to date, and free deleted points' space.

        The caller holds the lease. Searches go on meanwhile. A collection whose only vector is
        `NO_VECTOR` never gets a graph.
        """

    @abstractmethod
    def lease(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        """Wait to become an index's only writer. Calling the value raises if that has ended.

        Until it is released, the store writes only to that index's collections and to documents,
        and every write fails once another writer has taken over.
        """

    def purge(self, collection: str) -> None:
        """Rewrite a collection's files, so that no bytes of overwritten or deleted points remain.

        The caller holds the lease. It does nothing on a server, whose files a client cannot reach.
        """
        return

    def replicate(self, collection: str, replicas: int) -> int:
        """Give a collection at least this many replicas, one per node. Return how many it has."""
        return 1

    @abstractmethod
    def close(self) -> None:
        """Release files and connections."""

    def scan(
        self,
        collection: str,
        space: str | None = None,
        fields: Fields = False,
        where: Filter | None = None,
        page_size: int = 2048,
    ) -> Iterator[Points]:
        """Yield every point in order of key, a page at a time."""
        start = None
        while True:
            points, start = self.page(collection, start, page_size, space, fields, where)
            if points.keys:
                yield points
            if start is None:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _matrix(records: Sequence[Any], space: str | None) -> Floats:
    if not (records and space):
        return np.empty((0, 0), np.float32)
    if space == WORDS:
        matrix = np.full((len(records), WORDS_PER_IMAGE), NO_WORD, np.float32)
        for row, record in zip(matrix, records, strict=True):
            words = record.vector[WORDS].indices if WORDS in (record.vector or {}) else []
            row[: len(words)] = sorted(words)
        return matrix
    # `struct` reads a list of floats three times as fast as NumPy does. The engine makes each list
    # when asked for it, and one at a time they stay in the cache.
    rows = (record.vector[space] for record in records)
    first = next(rows)
    packed = bytearray().join(starmap(Struct(f"{len(first)}f").pack, chain([first], rows)))
    return np.frombuffer(packed, np.float32).reshape(len(records), -1)


def stored_words(row: Floats) -> list[int]:
    """The indices of the sparse vector that a row of the space `WORDS` stands for."""
    return row[row != NO_WORD].astype(np.int64).tolist()


def among(keys: Sequence[str], where: Filter | None = None) -> Filter:
    """The filter for those of some points that pass another."""
    return {"must": [{"has_id": keys}, *([where] if where else [])]}


def scan_threshold_kb(size: int) -> int:
    """`SCAN_FILTERED_BELOW` in Qdrant's unit, kilobytes of vectors."""
    return max(10, SCAN_FILTERED_BELOW * size * 4 // 1024)
