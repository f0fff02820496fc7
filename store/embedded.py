"""Qdrant's own engine, in this process."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import qdrant_edge as edge

from ..core.arrays import Floats
from ..core.spaces import Space
from . import base
from .base import Fields, Filter, Layout, Payload, Points, Store
from .shards import Shards
from .turns import wait_for_lock

_METRICS = {"euclid": edge.Distance.Euclid, "manhattan": edge.Distance.Manhattan}


class EmbeddedStore(Store):
    """A folder of `qdrant-edge-py` shards, one per collection."""

    shared = False

    def __init__(self, folder: str) -> None:
        self.address = os.path.realpath(os.path.expanduser(folder))
        self._shards = Shards.of(Path(self.address))

    def collections(self) -> list[str]:
        return self._shards.names()

    def create(self, collection: str, size: int, spaces: Iterable[Space], layout: Layout) -> None:
        config = edge.EdgeConfig(
            vectors={space.name: _vector_params(space, size, layout) for space in spaces},
            optimizers=edge.EdgeOptimizersConfig(indexing_threshold=max(1, size * 4)),
            # Its threads share out segments, and a shard has one large one. Taking turns at that,
            # they would only lose what the last search left in a core's cache.
            max_search_threads=1,
        )
        self._shards.create(collection, config)

    def drop(self, collection: str) -> None:
        self._shards.drop(collection)

    def upsert(
        self,
        collection: str,
        keys: Sequence[str],
        vectors: Mapping[str, Floats],
        payloads: Sequence[Payload],
    ) -> None:
        # The engine reads a list faster than an array, and one at a time they stay in the cache.
        rows = zip(*(map(np.ndarray.tolist, matrix) for matrix in vectors.values()), strict=True)
        points = [
            edge.Point(key, dict(zip(vectors, row, strict=True)), payload)
            for key, row, payload in zip(keys, rows, payloads, strict=True)
        ]
        room = 4 * sum(matrix.nbytes for matrix in vectors.values())
        with self._shards.use(collection, room) as shard:
            shard.update(edge.UpdateOperation.upsert_points(points))

    def update_payloads(self, collection: str, changes: Mapping[str, Payload]) -> None:
        with self._shards.use(collection, room=0) as shard:
            for key, payload in changes.items():
                shard.update(edge.UpdateOperation.set_payload([key], payload))

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        with self._shards.use(collection, room=0) as shard:
            shard.update(edge.UpdateOperation.delete_points(list(keys)))

    def fetch(
        self, collection: str, keys: Sequence[str], space: str | None = None, fields: Fields = False
    ) -> Points:
        with self._shards.use(collection) as shard:
            records = shard.retrieve(list(keys), fields, [space] if space else False)
        return Points.from_records(records, space, fields)

    def page(
        self,
        collection: str,
        start: str | None,
        limit: int,
        space: str | None = None,
        fields: Fields = False,
        where: Filter | None = None,
    ) -> tuple[Points, str | None]:
        request = edge.ScrollRequest(
            start, limit, _filter(where), fields, [space] if space else False
        )
        with self._shards.use(collection) as shard:
            records, following = shard.scroll(request)
        return Points.from_records(records, space, fields), str(following) if following else None

    def nearest(
        self,
        collection: str,
        using: str,
        queries: Floats,
        limit: int,
        breadth: int | None = None,
        where: Filter | None = None,
    ) -> list[Points]:
        shared: dict[str, Any] = {
            "filter": _filter(where),
            "with_vector": False,
            "with_payload": False,
            "params": edge.SearchParams(
                hnsw_ef=breadth and max(limit, breadth),
                exact=not breadth,
                quantization=edge.QuantizationSearchParams(rescore=True),
                acorn=edge.AcornSearchParams(enable=True, max_selectivity=1.0),
            ),
        }
        requests = [
            edge.QueryRequest(limit, query=edge.Query.Nearest(query, using), **shared)
            for query in queries.tolist()
        ]
        with self._shards.use(collection) as shard:
            answers = shard.query_batch(edge.QueryBatchRequest(requests))
        return [Points.from_records(records, None, False) for records in answers]

    def count(self, collection: str, where: Filter | None = None, exact: bool = True) -> int:
        with self._shards.use(collection) as shard:
            return shard.count(edge.CountRequest(exact=exact, filter=_filter(where)))

    def count_values(self, collection: str, key: str) -> dict[str, int]:
        with self._shards.use(collection) as shard:
            if key in shard.info().payload_schema:
                facets = shard.facet(edge.FacetRequest(key, base.MOST_VALUES, exact=True))
                return {str(hit.value): hit.count for hit in facets.hits if hit.count}
        pages = self.scan(collection, fields=[key])
        values = Counter(payload.get(key) for page in pages for payload in page.payloads)
        return {value: count for value, count in values.items() if value is not None}

    def index_fields(self, collection: str, schemas: Mapping[str, str]) -> None:
        with self._shards.use(collection, room=0) as shard:
            info = shard.info()
            # An index slows every write and every opening; a small shard is as quick without.
            if info.points_count < base.GRAPH_FROM:
                return
            for path in schemas.keys() - info.payload_schema.keys():
                schema = getattr(edge.PayloadSchemaType, schemas[path].title())
                with self._shards.turns.busy(f"building the filter index of {collection}"):
                    shard.update(edge.UpdateOperation.create_field_index(path, schema))

    def wants_graph(self, collection: str) -> bool:
        with self._shards.use(collection) as shard:
            info = shard.info()
            if info.points_count < base.GRAPH_FROM:
                return False
            first, _ = shard.scroll(edge.ScrollRequest(limit=1, with_vector=True))
            outside = info.points_count - info.indexed_vectors_count // len(first[0].vector or [1])
        return outside >= base.SCAN_FILTERED_BELOW

    def build_graph(self, collection: str) -> None:
        folder = Path(self.address, "collections", collection)
        files = (path.stat() for path in folder.rglob("*"))
        room = sum(min(file.st_size, getattr(file, "st_blocks", 1 << 40) * 512) for file in files)
        with (
            self._shards.use(collection, room) as shard,
            self._shards.turns.busy(f"building the search graph of {collection}"),
        ):
            shard.optimize()

    @contextmanager
    def lease(self, name: str) -> Iterator[Callable[[], None]]:
        self._shards.prepare()
        path = Path(self.address, f"writer.{name}.lock")
        with self._shards.explaining():
            path.touch()
        with wait_for_lock(path, lambda: f"Waiting for another run on the index {name!r} to end."):
            yield lambda: None

    def close(self) -> None:
        with self._shards.explaining():
            self._shards.turns.release()


def _vector_params(space: Space, size: int, layout: Layout) -> edge.EdgeVectorParams:
    graph = space.graph
    int8 = edge.ScalarQuantizationConfig(edge.ScalarType.Int8, memory=edge.Memory.Pinned)
    return edge.EdgeVectorParams(
        size,
        _METRICS[space.metric],
        quantization_config=int8 if graph.quantize or layout.quantize else None,
        hnsw_config=edge.HnswIndexConfig(
            graph.links, graph.build_breadth, base.scan_threshold_kb(size), payload_m=0
        ),
        memory=edge.Memory.Cold if layout.on_disk else None,
    )


def _filter(where: Filter | None) -> edge.Filter | None:
    if not where:
        return None
    clauses: dict[str, Any] = {name: list(map(_condition, parts)) for name, parts in where.items()}
    return edge.Filter(**clauses)


def _condition(condition: Filter) -> Any:
    match condition:
        case {"has_id": keys}:
            return edge.HasIdCondition(set(keys))
        case {"key": key, "match": {"any": values}}:
            return edge.FieldCondition(key, match=edge.MatchAny(values))
        case {"key": key, "match": {"value": value}}:
            # The binding takes Python's True for the integer 1, which matches no boolean.
            exact: Any = np.bool_(value) if isinstance(value, bool) else value
            return edge.FieldCondition(key, match=edge.MatchValue(exact))
        case {"key": key, "range": bounds}:
            dated = any(isinstance(bound, str) for bound in bounds.values())
            kind = edge.RangeDateTime if dated else edge.RangeFloat
            return edge.FieldCondition(key, range=kind(**bounds))
    return _filter(condition)
