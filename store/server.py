"""A Qdrant server, over REST."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient, models

from ..core.arrays import Floats
from ..core.errors import StoreError, UsageError
from ..core.spaces import Space
from . import base
from .base import Fields, Filter, Layout, Payload, Points, Store
from .lease import expiring_lease
from .retries import Retries, WaitTimeoutError

_METRICS = {"euclid": models.Distance.EUCLID, "manhattan": models.Distance.MANHATTAN}

# The server stops reading at 32 MiB. A float takes up to 24 bytes of JSON.
_REQUEST_BYTES = 12 << 20
_FLOAT_BYTES = 24


class ServerStore(Store):
    """Reads its key from `QDRANT_API_KEY`, in each process, so that no key ever travels."""

    shared = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise UsageError("Leave credentials out of the store's URL, and set QDRANT_API_KEY.")
        key = os.environ.get("QDRANT_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("QDRANT_API_KEY holds characters that an HTTP header cannot carry.")
        self.address = url.rstrip("/")
        self._retry = Retries(self.address, key)
        # On a connection that is kept open, Qdrant's answers stall for 40 ms. A new one costs far
        # less than that, unless it needs a TLS handshake.
        kept_open = 32 if parts.scheme == "https" else 0
        try:
            self._client = QdrantClient(
                url=self.address,
                headers={"api-key": key} if key else None,
                timeout=int(os.environ.get("LOOKALIKE_TIMEOUT_SECONDS", 60)),
                check_compatibility=False,
                # Skips a search of every vector for texts that the client should embed.
                cloud_inference=True,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=kept_open),
            )
        except ValueError as error:
            raise UsageError(f"The store's URL is not valid: {error}") from None

    def collections(self) -> list[str]:
        return sorted(each.name for each in self._retry(self._client.get_collections).collections)

    def create(self, collection: str, size: int, spaces: Iterable[Space], layout: Layout) -> None:
        request = partial(
            self._client.create_collection,
            collection,
            vectors_config={space.name: _vector_params(space, size, layout) for space in spaces},
            shard_number=layout.shards,
            replication_factor=layout.replicas,
        )
        try:
            self._retry(request)
        except StoreError:
            if collection not in self.collections():
                raise

    def drop(self, collection: str) -> None:
        self._retry(partial(self._client.delete_collection, collection))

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
                vectors={space: matrix[part].tolist() for space, matrix in vectors.items()},
                payloads=list(payloads[part]),
            )
            self._write(self._client.upsert, collection, batch)

    def update_payloads(self, collection: str, changes: Mapping[str, Payload]) -> None:
        operations = [
            models.SetPayloadOperation(set_payload=models.SetPayload(payload=payload, points=[key]))
            for key, payload in changes.items()
        ]
        for part in _requests([len(str(payload)) for payload in changes.values()]):
            self._write(self._client.batch_update_points, collection, operations[part])

    def delete(self, collection: str, keys: Sequence[str]) -> None:
        for part in _requests([40] * len(keys)):
            self._write(self._client.delete, collection, list(keys[part]))

    def fetch(
        self, collection: str, keys: Sequence[str], space: str | None = None, fields: Fields = False
    ) -> Points:
        request = partial(self._client.retrieve, collection, keys, fields, _vectors(space))
        return Points.from_records(self._retry(request) if keys else [], space, fields)

    def page(
        self,
        collection: str,
        start: str | None,
        limit: int,
        space: str | None = None,
        fields: Fields = False,
        where: Filter | None = None,
    ) -> tuple[Points, str | None]:
        records, following = self._retry(
            lambda: self._client.scroll(
                collection,
                _filter(where),
                limit,
                offset=start,
                with_payload=fields,
                with_vectors=_vectors(space),
            )
        )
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
        request = partial(
            models.QueryRequest,
            using=using,
            limit=limit,
            filter=_filter(where),
            with_vector=False,
            with_payload=False,
            params=models.SearchParams(
                hnsw_ef=breadth and max(limit, breadth),
                exact=not breadth,
                quantization=models.QuantizationSearchParams(rescore=True),
                acorn=models.AcornSearchParams(enable=True, max_selectivity=1.0),
            ),
        )
        requests = [request(query=query) for query in queries.tolist()]
        answers = self._retry(partial(self._client.query_batch_points, collection, requests))
        return [Points.from_records(answer.points, None, False) for answer in answers]

    def count(self, collection: str, where: Filter | None = None, exact: bool = True) -> int:
        return self._retry(lambda: self._client.count(collection, _filter(where), exact)).count

    def count_values(self, collection: str, key: str) -> dict[str, int]:
        request = partial(self._client.facet, collection, key, limit=base.MOST_VALUES, exact=True)
        return {str(hit.value): hit.count for hit in self._retry(request).hits if hit.count}

    def index_fields(self, collection: str, schemas: Mapping[str, str]) -> None:
        indexed = self._retry(partial(self._client.get_collection, collection)).payload_schema
        for path in schemas.keys() - indexed.keys():
            schema = models.PayloadSchemaType(schemas[path])
            self._write(self._client.create_payload_index, collection, path, schema)

    def wants_graph(self, collection: str) -> bool:
        return False

    def build_graph(self, collection: str) -> None:
        """A server builds its graphs by itself, in the background."""

    def lease(self, name: str) -> AbstractContextManager[Callable[[], None]]:
        return expiring_lease(self, name)

    def close(self) -> None:
        self._client.close()

    def _write(self, method: Callable[..., Any], *arguments: Any) -> None:
        def request() -> None:
            answer = method(*arguments, wait=True)
            for result in answer if isinstance(answer, list) else [answer]:
                if result.status != models.UpdateStatus.COMPLETED:
                    raise WaitTimeoutError

        self._retry(request)


def _vector_params(space: Space, size: int, layout: Layout) -> models.VectorParams:
    graph = space.graph
    int8 = models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    )
    return models.VectorParams(
        size=size,
        distance=_METRICS[space.metric],
        quantization_config=int8 if graph.quantize or layout.quantize else None,
        hnsw_config=models.HnswConfigDiff(
            m=graph.links,
            ef_construct=graph.build_breadth,
            full_scan_threshold=base.scan_threshold_kb(size),
            payload_m=0,
        ),
        on_disk=layout.on_disk,
    )


def _requests(sizes: Sequence[int]) -> Iterator[slice]:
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
