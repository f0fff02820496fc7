"""A Qdrant server or cluster, over REST."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse

from ...core.arrays import Array, Floats
from ...core.errors import StoreError
from ...core.spaces import WORDS, Space
from .. import base
from ..base import Fence, Fields, Filter, Layout, Payload, Points, Store
from ..catalog import collection_prefix
from ..documents import CATALOG, NO_VECTOR
from . import fencing
from .lease import Lease
from .nodes import Nodes
from .replicas import add_replicas, count_replicas
from .retries import WaitTimeoutError

INDEXED_COLUMNS = 16
"""How many metadata columns get a payload index, on a server that can filter without one."""

_MOST_DELETED = 0.25
"""A graph with a larger share of deleted points is not searched. By default the server starts to
rebuild one at 0.2, so only heavy removals get this far, and only until it has finished."""

_GRAPH_CHECK_SECONDS = 2.0

_METRICS = {"euclid": models.Distance.EUCLID, "manhattan": models.Distance.MANHATTAN}

# The server stops reading at 32 MiB. A float takes up to 24 bytes of JSON.
_REQUEST_BYTES = 12 << 20
_FLOAT_BYTES = 24


class ServerStore(Store):
    """A store on a Qdrant server. Every request is idempotent, so it can be retried on any node."""

    shared = True

    def __init__(self, address: str, fence: Fence | None = None) -> None:
        # Workers start at random nodes, so that no one node has to parse all of their vectors.
        self._nodes = Nodes(address, shuffle=fence is not None)
        self.address, self.fence = self._nodes.address, fence
        self._graph_checks: dict[str, tuple[float, bool]] = {}

    def collections(self) -> list[str]:
        return sorted(each.name for each in self._nodes(QdrantClient.get_collections).collections)

    def create(self, collection: str, size: int, spaces: Iterable[Space], layout: Layout) -> None:
        by_name = {space.name: space for space in spaces}
        sparse = {WORDS: _word_params(layout)} if by_name.pop(WORDS, None) else None
        vectors = {name: _vector_params(space, size, layout) for name, space in by_name.items()}
        try:
            self._manage(
                QdrantClient.create_collection,
                collection,
                vectors_config=vectors,
                sparse_vectors_config=sparse,
                shard_number=layout.shards,
                replication_factor=layout.replicas,
            )
        except fencing.LeaseLostError:
            raise
        except StoreError:
            if collection not in self.collections():
                raise
        if self.fence:
            self._nodes(partial(fencing.grant, fence=self.fence, collections=[collection]))
            self._replicate_catalog_like([collection])

    def drop(self, collection: str) -> None:
        self._manage(QdrantClient.delete_collection, collection)

    def upsert(
        self,
        collection: str,
        keys: Sequence[str],
        vectors: Mapping[str, Floats],
        payloads: Sequence[Payload],
    ) -> None:
        vector_bytes = _FLOAT_BYTES * sum(matrix.shape[1] for matrix in vectors.values())
        for part in _requests([vector_bytes + len(str(payload)) for payload in payloads]):
            batch = models.Batch.model_construct(
                ids=list(keys[part]),
                vectors={space: _rows(space, matrix[part]) for space, matrix in vectors.items()},
                payloads=list(payloads[part]),
            )
            self._write(QdrantClient.upsert, collection, batch)

    def update_payloads(self, collection: str, changes: Mapping[str, Payload]) -> None:
        operations = [
            models.SetPayloadOperation(set_payload=models.SetPayload(payload=payload, points=[key]))
            for key, payload in changes.items()
        ]
        for part in _requests([len(str(payload)) for payload in changes.values()]):
            self._write(QdrantClient.batch_update_points, collection, operations[part])

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        for part in _requests([40] * len(keys)):
            self._write(QdrantClient.delete, collection, list(keys[part]))

    def fetch(
        self, collection: str, keys: Sequence[str], space: str | None = None, fields: Fields = False
    ) -> Points:
        request = (QdrantClient.retrieve, collection, keys, fields, _vectors(space))
        return Points.from_records(self._read(*request) if keys else [], space, fields)

    def page(
        self,
        collection: str,
        start: str | None,
        limit: int,
        space: str | None = None,
        fields: Fields = False,
        where: Filter | None = None,
    ) -> tuple[Points, str | None]:
        records, following = self._read(
            QdrantClient.scroll,
            collection,
            _filter(where),
            limit,
            offset=start,
            with_payload=fields,
            with_vectors=_vectors(space),
        )
        return Points.from_records(records, space, fields), str(following) if following else None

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
        if ef and not self._graphs_are_sound(collection):
            ef = None
        request = partial(
            models.QueryRequest,
            using=using,
            limit=limit,
            filter=_filter(where),
            with_vector=False,
            with_payload=False,
            params=models.SearchParams(
                hnsw_ef=ef and max(limit, ef),
                exact=not ef,
                quantization=models.QuantizationSearchParams(rescore=rescore),
                acorn=models.AcornSearchParams(enable=True, max_selectivity=1.0),
            ),
        )
        requests = [request(query=query) for query in queries.tolist()]
        answers = self._read(QdrantClient.query_batch_points, collection, requests)
        return [Points.from_records(answer.points, None, False) for answer in answers]

    def sharing_words(
        self,
        collection: str,
        words: Array,
        weights: Floats,
        limit: int,
        where: Filter | None = None,
    ) -> Points:
        query = models.SparseVector(indices=words.tolist(), values=weights.tolist())
        request = models.QueryRequest(
            query=query,
            using=WORDS,
            limit=limit,
            filter=_filter(where),
            with_vector=False,
            with_payload=False,
        )
        (answer,) = self._read(QdrantClient.query_batch_points, collection, [request])
        return Points.from_records(answer.points, None, False)

    def count(self, collection: str, where: Filter | None = None, exact: bool = True) -> int:
        return self._read(QdrantClient.count, collection, _filter(where), exact).count

    def count_values(self, collection: str, key: str) -> dict[str, int]:
        facets = self._read(QdrantClient.facet, collection, key, limit=base.MOST_VALUES, exact=True)
        return {str(hit.value): hit.count for hit in facets.hits if hit.count}

    def index_fields(self, collection: str, schemas: Mapping[str, str | None]) -> None:
        info = self._info(collection)
        present = {path: index.data_type.value for path, index in info.payload_schema.items()}
        wanted = _choose_indexes(present, schemas, info.config.strict_mode_config)
        for path, schema in present.items():
            if wanted.get(path) != schema:
                self._write(QdrantClient.delete_payload_index, collection, path)
        for path, schema in wanted.items():
            if present.get(path) != schema:
                kind = models.PayloadSchemaType(schema)
                self._write(QdrantClient.create_payload_index, collection, path, kind)

    def wants_graph(self, collection: str) -> bool:
        return False

    def build_graph(self, collection: str) -> None:
        """A server builds its graphs by itself, in the background."""

    @contextmanager
    def lease(self, name: str) -> Iterator[Callable[[], None]]:
        self._nodes.forbid_stale_reads()
        with Lease(name, self._nodes, self._with_fence) as lease:
            prefix = collection_prefix(name)
            ours = [each for each in self.collections() if each.startswith(prefix)]
            self._nodes(partial(fencing.grant, fence=lease.fence, collections=ours))
            self.fence = lease.fence
            try:
                self._replicate_catalog_like(ours)
                yield lease.check
            finally:
                self.fence = None

    def replicate(self, collection: str, replicas: int) -> int:
        add_replicas(self._nodes, collection, replicas)
        return count_replicas(self._nodes, collection)

    def close(self) -> None:
        self._nodes.close()

    def _with_fence(self, fence: Fence | None) -> Store:
        """The same store and connections, writing under another lease or none."""
        store = copy(self)
        store.fence = fence
        return store

    def _info(self, collection: str) -> models.CollectionInfo:
        return self._nodes(lambda client: client.get_collection(collection))

    def _graphs_are_sound(self, collection: str) -> bool:
        """Whether few enough points are deleted for HNSW search, which does not traverse them."""
        checked, sound = self._graph_checks.get(collection, (-math.inf, True))
        if time.monotonic() - checked > _GRAPH_CHECK_SECONDS:
            info = self._info(collection)
            spaces = info.config.params.vectors
            live = (info.points_count or 0) * (len(spaces) if isinstance(spaces, dict) else 1)
            # A graph's deleted points go on counting as indexed until it is rebuilt.
            sound = live >= (1 - _MOST_DELETED) * (info.indexed_vectors_count or 0)
            self._graph_checks[collection] = time.monotonic(), sound
        return sound

    def _replicate_catalog_like(self, collections: Sequence[str]) -> None:
        """Every search reads the catalog, so it needs as many replicas as any index has."""
        most = max((count_replicas(self._nodes, each) for each in collections), default=1)
        add_replicas(self._nodes, CATALOG, most)

    def _read(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        timeout = self._nodes.server_timeout
        return self._nodes(lambda client: method(client, *arguments, timeout=timeout, **options))

    def _manage(self, method: Callable[..., Any], collection: str, **options: Any) -> None:
        """Create or drop a collection. No alias can fence that, so the lease is checked first."""
        fence = self.fence

        def request(client: QdrantClient) -> None:
            if fence:
                fencing.require(client, fence)
            method(client, collection, timeout=self._nodes.server_timeout, **options)

        self._nodes(request)

    def _write(self, method: Callable[..., Any], collection: str, *arguments: Any) -> None:
        """Change points or payload indexes, and wait until every active replica has the change.

        No timeout is sent: the server then waits as long as the client does, and 1.16 refuses one.
        """
        fence = self.fence
        target = fencing.alias(fence, collection) if fence else collection

        def request(client: QdrantClient) -> None:
            try:
                answer = method(client, target, *arguments, wait=True)
            except UnexpectedResponse as error:
                if not (fence and error.status_code == 404):
                    raise
                # Either the alias has been revoked, or this node had not yet heard of it.
                fencing.require(client, fence)
                answer = method(client, target, *arguments, wait=True)
            for result in answer if isinstance(answer, list) else [answer]:
                if result.status != models.UpdateStatus.COMPLETED:
                    raise WaitTimeoutError

        self._nodes(request)


def _choose_indexes(
    present: Mapping[str, str],
    schemas: Mapping[str, str | None],
    strict: models.StrictModeConfigOutput | None,
) -> dict[str, str]:
    """Return the payload indexes that a collection should have, as a mapping from path to type.

    Each index slows every write, so only the first `INDEXED_COLUMNS` metadata columns get one,
    unless strict mode forbids unindexed filters. Other columns and the `picture.*` keys keep any
    index that they already have.
    """
    strict = strict if strict and strict.enabled else models.StrictModeConfigOutput()
    chosen = {path: schema for path, schema in {**present, **schemas}.items() if schema}
    columns = [path for path in schemas if path.startswith("metadata.")]
    facts = {path for path in chosen if path.startswith("picture.")}
    if strict.unindexed_filtering_retrieve is not False:
        unwanted = {*columns[INDEXED_COLUMNS:], *facts} - present.keys()
        chosen = {path: schema for path, schema in chosen.items() if path not in unwanted}
    # If the server limits the number of indexes, the priority is Lookalike's own keys, then
    # metadata columns, then `picture.*` keys. Within each, existing indexes come first.
    paths = sorted(chosen, key=lambda p: (p in facts, p.startswith("metadata."), p not in present))
    return {path: chosen[path] for path in paths[: strict.max_payload_index_count]}


def _vector_params(space: Space, size: int, layout: Layout) -> models.VectorParams:
    if space.metric == "bytes":
        return models.VectorParams(
            size=size,
            distance=models.Distance.EUCLID,
            datatype=models.Datatype.UINT8,
            hnsw_config=models.HnswConfigDiff(m=0, payload_m=0),
            on_disk=True,
        )
    graph = space.graph
    int8 = models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    )
    return models.VectorParams(
        size=size,
        distance=_METRICS[space.metric],
        quantization_config=int8 if graph.quantize or layout.quantize else None,
        hnsw_config=models.HnswConfigDiff(
            m=0 if space == NO_VECTOR else graph.m,  # With 0, Qdrant builds no graph.
            ef_construct=graph.ef_construct,
            full_scan_threshold=base.scan_threshold_kb(size),
            payload_m=0,
        ),
        on_disk=layout.on_disk,
    )


def _word_params(layout: Layout) -> models.SparseVectorParams:
    index = models.SparseIndexParams(on_disk=layout.on_disk, datatype=models.Datatype.UINT8)
    return models.SparseVectorParams(index=index, modifier=models.Modifier.IDF)


def _rows(space: str, matrix: Floats) -> list[Any]:
    if space != WORDS:
        return matrix.tolist()
    rows = map(base.stored_words, matrix)
    return [models.SparseVector(indices=words, values=[1.0] * len(words)) for words in rows]


def _requests(sizes: Sequence[int]) -> Iterator[slice]:
    """Split items of these sizes in bytes into slices that each fit in one request."""
    start = total = 0
    for position, size in enumerate(sizes):
        if total + size > _REQUEST_BYTES and position > start:
            yield slice(start, position)
            start, total = position, 0
        total += size
    if sizes:
        yield slice(start, None)


def _vectors(space: str | None) -> list[str] | bool:
    return [space] if space else False


def _filter(where: Filter | None) -> models.Filter | None:
    return models.Filter.model_validate(where) if where else None
