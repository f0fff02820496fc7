"""JSON documents and raw arrays, kept as points of a collection that has no use for vectors.

By default that is the one collection that every index of a store shares.
"""

import io
import json
import logging
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.arrays import State
from ..core.entries import point_key
from ..core.errors import DamagedStoreError
from ..core.spaces import Space
from .base import Layout, Payload, Store

log = logging.getLogger("lookalike")

CATALOG = "lookalike.catalog"

NO_VECTOR = Space("none", "euclid")
"""A point must have a vector, so these have a single zero."""

_PIECE = 4 << 20


def prepare_documents(store: Store, replicas: int | None = None) -> None:
    """Create the collection, unless it exists, and give it at least `replicas` replicas."""
    if CATALOG not in store.collections():
        store.create(CATALOG, 1, [NO_VECTOR], Layout(shards=1, replicas=replicas))
    if replicas and (kept := store.replicate(CATALOG, replicas)) < replicas:
        log.warning(f"The server keeps only {kept} of {replicas} replicas, as each needs a node.")


def write_payloads(store: Store, collection: str, payloads: Mapping[str, Payload]) -> None:
    """Write points that are nothing but their payloads."""
    if payloads:
        zeros = {NO_VECTOR.name: np.zeros((len(payloads), 1), np.float32)}
        store.upsert(collection, list(payloads), zeros, list(payloads.values()))


def read_document(store: Store, name: str, collection: str = CATALOG) -> Any:
    """Return a document, or None."""
    payloads = store.fetch(collection, [point_key(name)], fields=True).payloads
    try:
        return json.loads(payloads[0]["json"]) if payloads else None
    except (KeyError, ValueError):
        raise DamagedStoreError(collection, f"its document {name} cannot be read") from None


def write_document(
    store: Store, name: str, document: Any, tags: Payload | None = None, collection: str = CATALOG
) -> None:
    """Replace a document in one atomic write. `tags` are payload keys to find it by."""
    payload = {"name": name, "json": json.dumps(document), **(tags or {})}
    write_payloads(store, collection, {point_key(name): payload})


def erase_document(store: Store, name: str, collection: str = CATALOG) -> None:
    """Delete a document, if it exists."""
    store.delete(collection, [point_key(name)])


def encode_arrays(arrays: State) -> str:
    """Return NumPy's `.npz` format in base 64."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return b64encode(buffer.getvalue()).decode()


def decode_arrays(text: str) -> State:
    """Undo `encode_arrays`."""
    with np.load(io.BytesIO(b64decode(text)), allow_pickle=False) as arrays:
        return dict(arrays)


def read_arrays(store: Store, name: str, collection: str = CATALOG) -> State:
    """Return named arrays, or none unless they are there whole."""
    count = read_document(store, name, collection) or 0
    pieces = [read_document(store, f"{name}/{piece}", collection) for piece in range(count)]
    return decode_arrays("".join(pieces)) if pieces and all(pieces) else {}


def write_arrays(store: Store, name: str, arrays: State, collection: str = CATALOG) -> None:
    """Write named arrays in pieces that fit a request, and their count last."""
    erase_arrays(store, name, collection)
    text = encode_arrays(arrays)
    starts = range(0, len(text), _PIECE)
    for piece, start in enumerate(starts):
        write_document(store, f"{name}/{piece}", text[start : start + _PIECE], None, collection)
    write_document(store, name, len(starts), None, collection)


def erase_arrays(store: Store, name: str, collection: str = CATALOG) -> None:
    """Delete named arrays, their count first."""
    if pieces := read_document(store, name, collection):
        erase_document(store, name, collection)
        store.delete(collection, [point_key(f"{name}/{piece}") for piece in range(pieces)])
