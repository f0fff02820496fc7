"""Qdrant's own engine, in this process."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import qdrant_edge as edge

from ...core.arrays import Array, Floats
from ...core.spaces import WORDS, Space
from .. import base
from ..base import Fields, Filter, Layout, Payload, Points, Store
from . import shard_upkeep
from .filter_indexes import FilterIndexer, payload_paths
from .registry import shards_of
from .shard_files import make_small
from .shards import OpenShard, Shard, Shards

Value = TypeVar("Value")

_METRICS = {"euclid": edge.Distance.Euclid, "manhattan": edge.Distance.Manhattan}


class EmbeddedStore(Store):
    """A folder of `qdrant-edge-py` shards, one per collection."""

    shared = False

    def __init__(self, folder: str) -> None:
        self.address = os.path.realpath(os.path.expanduser(folder))
        self._indexer = FilterIndexer()

    @property
    def _shards(self) -> Shards:
        """Looked up each time, because a forked child has its own."""
        return shards_of(self.address)

    def collections(self) -> list[str]:
        return self._shards.names()

    def create(self, collection: str, size: int, spaces: Iterable[Space], layout: Layout) -> None:
        by_name = {space.name: space for space in spaces}
        config = edge.EdgeConfig(
            sparse_vectors={WORDS: _word_params()} if by_name.pop(WORDS, None) else None,
            vectors={name: _vector_params(space, size, layout) for name, space in by_name.items()},
            # The engine searches one segment per thread, and a shard has one large segment. More
            # threads would only move successive searches between cores, and lose the CPU cache.
            max_search_threads=1,
        )

        def make(folder: Path) -> None:
            folder.mkdir()
            edge.EdgeShard.create(os.fspath(folder), config).close()
            make_small(folder)

        self._shards.create(collection, make)

    def drop(self, collection: str) -> None:
        self._shards.drop(collection)

    def upsert(
        self,
        collection: str,
        keys: Sequence[str],
        vectors: Mapping[str, Floats],
        payloads: Sequence[Payload],
    ) -> None:
        # The engine reads lists faster than arrays. Converting one row at a time keeps each list in
        # the CPU cache.
        rows = zip(*starmap(_rows, vectors.items()), strict=True)
        points = [
            edge.Point(key, dict(zip(vectors, row, strict=True)), payload)
            for key, row, payload in zip(keys, rows, payloads, strict=True)
        ]
        room = 4 * sum(matrix.nbytes for matrix in vectors.values())
        with self._shards.writing(collection, len(points), room) as shard:
            shard.engine.update(edge.UpdateOperation.upsert_points(points))
            shard_upkeep.enlarge_if_outgrown(self._shards, collection, shard)

    def update_payloads(self, collection: str, changes: Mapping[str, Payload]) -> None:
        with self._shards.writing(collection, len(changes)) as shard:
            for key, payload in changes.items():
                shard.engine.update(edge.UpdateOperation.set_payload([key], payload))

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        with self._shards.writing(collection, len(keys)) as shard:
            shard.engine.update(edge.UpdateOperation.delete_points(list(keys)))

    def fetch(
        self, collection: str, keys: Sequence[str], space: str | None = None, fields: Fields = False
    ) -> Points:
        def retrieve(shard: OpenShard) -> Points:
            records = shard.engine.retrieve(list(keys), fields, [space] if space else False)
            # The engine keeps their order, and reading each record's id back as text is slow.
            known = list(keys) if len(records) == len(keys) else None
            return Points.from_records(records, space, fields, known)

        return self._read(collection, None, retrieve)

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

        def scroll(shard: OpenShard) -> tuple[Points, str | None]:
            records, following = shard.engine.scroll(request)
            points = Points.from_records(records, space, fields)
            return points, str(following) if following else None

        return self._read(collection, where, scroll)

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
        def search(shard: OpenShard) -> list[list[edge.ScoredPoint]]:
            # Between a large removal and the repair of the graph, only a scan finds every point.
            hnsw_ef = ef and shard_upkeep.graphs_are_sound(shard) and max(limit, ef)
            has_dead_nodes = shard.occupancy.dead_share or shard.changes
            shared: dict[str, Any] = {
                # Only a filtered search (ACORN) steps over deleted nodes to the points behind them,
                # so an empty filter is given when the graph has any.
                "filter": _filter(where) or (edge.Filter() if has_dead_nodes else None),
                "with_vector": False,
                "with_payload": False,
                "params": edge.SearchParams(
                    hnsw_ef=hnsw_ef or None,
                    exact=not hnsw_ef,
                    quantization=edge.QuantizationSearchParams(rescore=rescore),
                    acorn=edge.AcornSearchParams(enable=True, max_selectivity=1.0),
                ),
            }
            requests = [
                edge.QueryRequest(limit, query=edge.Query.Nearest(query, using), **shared)
                for query in queries.tolist()
            ]
            return shard.engine.query_batch(edge.QueryBatchRequest(requests))

        answers = self._read(collection, where, search)
        return [Points.from_records(records, None, False) for records in answers]

    def sharing_words(
        self,
        collection: str,
        words: Array,
        weights: Floats,
        limit: int,
        where: Filter | None = None,
    ) -> Points:
        query = edge.Query.Nearest(edge.SparseVector(words.tolist(), weights.tolist()), WORDS)
        request = edge.QueryRequest(
            limit, query=query, filter=_filter(where), with_vector=False, with_payload=False
        )
        records = self._read(collection, where, lambda shard: shard.engine.query(request))
        return Points.from_records(records, None, False)

    def count(self, collection: str, where: Filter | None = None, exact: bool = True) -> int:
        request = edge.CountRequest(exact=exact, filter=_filter(where))
        return self._read(collection, where, lambda shard: shard.engine.count(request))

    def last_count(self, collection: str) -> int:
        def count(shard: Shard) -> int:
            if isinstance(shard, OpenShard):
                return shard.engine.count(edge.CountRequest())
            return shard.occupancy.points

        return self._shards.peek(collection, count)

    def count_values(self, collection: str, key: str) -> dict[str, int]:
        def count_in_index(shard: OpenShard) -> dict[str, int] | None:
            if key not in shard.indexes:
                return None
            facets = shard.engine.facet(edge.FacetRequest(key, base.MOST_VALUES, exact=True))
            return {str(hit.value): hit.count for hit in facets.hits if hit.count}

        if (counts := self._shards.read(collection, count_in_index)) is not None:
            return counts
        pages = self.scan(collection, fields=[key])
        found = (payload.get(key) for page in pages for payload in page.payloads)
        values = Counter(v for each in found for v in (each if isinstance(each, list) else [each]))
        return {value: count for value, count in values.items() if value is not None}

    def index_fields(self, collection: str, schemas: Mapping[str, str | None]) -> None:
        shard_upkeep.declare_schemas(self._shards, collection, schemas)

    def wants_graph(self, collection: str) -> bool:
        return bool(self._shards.peek(collection, shard_upkeep.maintenance_due))

    def build_graph(self, collection: str) -> None:
        shard_upkeep.maintain(self._shards, collection)

    def purge(self, collection: str) -> None:
        shard_upkeep.maintain(self._shards, collection, rewrite=True)
        self.build_graph(collection)

    def lease(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        return self._shards.lease(name)

    def close(self) -> None:
        self._indexer.finish()
        self._shards.close()

    def _read(
        self, collection: str, where: Filter | None, action: Callable[[OpenShard], Value]
    ) -> Value:
        shards, paths = self._shards, list(payload_paths(where)) if where else []
        if not paths:
            return shards.read(collection, action, with_indexes=False)

        def noticing_filter(shard: OpenShard) -> Value:
            self._indexer.notice(shards, collection, shard, paths)
            return action(shard)

        return shards.read(collection, noticing_filter)


def _vector_params(space: Space, size: int, layout: Layout) -> edge.EdgeVectorParams:
    if space.metric == "bytes":
        return edge.EdgeVectorParams(
            size,
            edge.Distance.Euclid,
            datatype=edge.VectorStorageDatatype.Uint8,
            hnsw_config=edge.HnswIndexConfig(0, 100, base.scan_threshold_kb(size), payload_m=0),
            memory=edge.Memory.Cold,
        )
    graph = space.graph
    int8 = edge.ScalarQuantizationConfig(edge.ScalarType.Int8, memory=edge.Memory.Pinned)
    return edge.EdgeVectorParams(
        size,
        _METRICS[space.metric],
        quantization_config=int8 if graph.quantize or layout.quantize else None,
        hnsw_config=edge.HnswIndexConfig(
            graph.m, graph.ef_construct, base.scan_threshold_kb(size), payload_m=0
        ),
        memory=edge.Memory.Cold if layout.on_disk else None,
    )


def _word_params() -> edge.EdgeSparseVectorParams:
    # Mapped from disk, the inverted index need not be read whole for one query.
    return edge.EdgeSparseVectorParams(
        modifier=edge.Modifier.Idf,
        datatype=edge.VectorStorageDatatype.Uint8,
        memory=edge.Memory.Cold,
    )


def _rows(space: str, matrix: Floats) -> Iterable[Any]:
    if space != WORDS:
        return map(np.ndarray.tolist, matrix)
    rows = map(base.stored_words, matrix)
    return (edge.SparseVector(words, [1.0] * len(words)) for words in rows)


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
