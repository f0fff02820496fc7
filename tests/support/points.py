"""Points written straight to a store's collection, without an index around them."""

import uuid

from lookalike.core.spaces import EUCLID
from lookalike.store.base import Layout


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
