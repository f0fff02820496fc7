"""JSON documents and raw arrays, kept as points of one collection that every index shares."""

import io
import json
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from ..core.arrays import State
from ..core.entries import point_key
from ..core.spaces import Space
from .base import Layout, Payload, Store

CATALOG = "lookalike.catalog"

_PIECE = 4 << 20


def prepare_documents(store: Store, replicas: int | None = None) -> None:
    """Create the collection, unless it exists, and give it at least `replicas` replicas."""
    if CATALOG not in store.collections():
        store.create(CATALOG, 1, [Space("none", "euclid")], Layout(shards=1, replicas=replicas))
    elif replicas:
        store.replicate(CATALOG, replicas)


def read_document(store: Store, name: str) -> Any:
    """Return a document, or None."""
    payloads = store.fetch(CATALOG, [point_key(name)], fields=True).payloads
    return json.loads(payloads[0]["json"]) if payloads else None


def write_document(store: Store, name: str, document: Any, tags: Payload | None = None) -> None:
    """Replace a document in one atomic write. `tags` are payload keys to find it by."""
    payload = {"name": name, "json": json.dumps(document), **(tags or {})}
    store.upsert(CATALOG, [point_key(name)], {"none": np.zeros((1, 1), np.float32)}, [payload])


def erase_document(store: Store, name: str) -> None:
    """Delete a document, if it exists."""
    store.delete(CATALOG, [point_key(name)])


def encode_arrays(arrays: State) -> str:
    """Return NumPy's `.npz` format in base 64."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return b64encode(buffer.getvalue()).decode()


def decode_arrays(text: str) -> State:
    """Undo `encode_arrays`."""
    with np.load(io.BytesIO(b64decode(text)), allow_pickle=False) as arrays:
        return dict(arrays)


def read_arrays(store: Store, name: str) -> State:
    """Return named arrays, or none if they were never written whole."""
    pieces = read_document(store, name) or 0
    text = "".join(read_document(store, f"{name}/{piece}") for piece in range(pieces))
    return decode_arrays(text) if text else {}


def write_arrays(store: Store, name: str, arrays: State) -> None:
    """Write named arrays in pieces that fit a request, and their count last."""
    erase_arrays(store, name)
    text = encode_arrays(arrays)
    starts = range(0, len(text), _PIECE)
    for piece, start in enumerate(starts):
        write_document(store, f"{name}/{piece}", text[start : start + _PIECE])
    write_document(store, name, len(starts))


def erase_arrays(store: Store, name: str) -> None:
    """Delete named arrays, their count first."""
    if pieces := read_document(store, name):
        erase_document(store, name)
        store.delete(CATALOG, [point_key(f"{name}/{piece}") for piece in range(pieces)])
