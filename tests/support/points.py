"""Points written straight to a store's collection, without an index around them."""

import uuid

from lookalike.core.spaces import EUCLID
from lookalike.store import base
from lookalike.store.base import Layout
from lookalike.store.embedded.registry import shards_of


def keys_of(numbers):
    return [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in numbers]


def fill(store, vectors, numbers=None, name="points", space=EUCLID, payload=None):
    """Create a collection if need be, and write a point for each vector."""
    numbers = range(len(vectors)) if numbers is None else list(map(int, numbers))
    payload = payload or (lambda number: {"label": f"class{number % 3}", "number": number})
    store.create(name, vectors.shape[1], [space], Layout())
    store.upsert(name, keys_of(numbers), {space.name: vectors}, list(map(payload, numbers)))


def contents(store, name="points", space=EUCLID):
    return {
        key: (vector.tobytes(), payload)
        for page in store.scan(name, space.name, fields=True)
        for key, vector, payload in zip(page.keys, page.vectors, page.payloads, strict=True)
    }


def build_graphs_from(monkeypatch, points):
    """Let a collection of so many points have a graph, and let searches use it."""
    monkeypatch.setattr(base, "GRAPH_FROM", points)
    monkeypatch.setattr(base, "SCAN_FILTERED_BELOW", points // 6)


def engine_info(store, name="points"):
    """What the engine itself says of an embedded collection."""
    return shards_of(store.address).read(name, lambda shard: shard.engine.info())


def walks_a_graph(store, name="points", space=EUCLID):
    """Whether searches are approximate: the narrowest one misses what a scan finds."""
    stored = store.page(name, None, 200, space.name)[0].vectors
    queries = (stored + stored[::-1]) / 2
    walked, scanned = (store.nearest(name, space.name, queries, 1, ef) for ef in (1, None))
    return any(a.scores[0] > b.scores[0] * 1.001 for a, b in zip(walked, scanned, strict=True))
