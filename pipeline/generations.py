"""Creating collections, switching to them, and clearing away those that are done with."""

import re
import time
from collections.abc import Callable

from ..store.base import Layout, Store
from ..store.catalog import Catalog, Generation, collection_prefix
from ..store.collection import Encoding, state_name
from ..store.documents import erase_arrays, write_arrays
from ..store.filters import payload_schemas

GRACE_SECONDS = 900
"""How long a replaced collection stays for searches and evaluations that are under way."""


def collection_name(index: str, catalog: Catalog | None, position: int, spec: str) -> str:
    """Name a collection of the next generation. The position keeps similar specs apart."""
    generation = catalog.generation + 1 if catalog else 1
    slug = re.sub(r"[^a-z0-9]+", "-", spec.lower())[:48]
    return f"{collection_prefix(index)}{generation}.{position}-{slug}"


def create_collection(store: Store, encoding: Encoding, layout: Layout) -> None:
    """Create an empty collection, with its fitted state."""
    info = encoding.info
    store.create(info.name, info.size, encoding.spaces.values(), layout)
    if encoding.state:
        write_arrays(store, state_name(info.name), encoding.state)


def switch(catalog: Catalog, generation: Generation) -> None:
    """Make a generation the live one. It takes effect when the catalog is saved."""
    replaced = _names(catalog.live) - _names(generation)
    catalog.retired |= dict.fromkeys(replaced, time.time())
    catalog.live, catalog.pending = generation, None


def sweep(store: Store, index: str, catalog: Catalog | None) -> None:
    """Drop the index's collections that are neither live, nor pending, nor within their grace."""
    wanted: set[str] = set()
    if catalog:
        wanted = _names(catalog.live) | _names(catalog.pending)
        wanted |= {n for n, since in catalog.retired.items() if time.time() - since < GRACE_SECONDS}
        catalog.retired = {n: since for n, since in catalog.retired.items() if n in wanted}
    for name in store.collections():
        if name.startswith(collection_prefix(index)) and name not in wanted:
            erase_arrays(store, state_name(name))
            store.drop(name)


def index_filters(store: Store, catalog: Catalog, generation: Generation) -> None:
    """Make every label and metadata key quick to filter by."""
    for info in generation.collections.values():
        store.index_fields(info.name, payload_schemas(catalog.fields))


def build_graphs(
    store: Store, catalog: Catalog, generation: Generation, announce: Callable[[str], None]
) -> None:
    """Bring up to date the filter indexes and the search graphs that have fallen behind."""
    index_filters(store, catalog, generation)
    for spec, info in generation.collections.items():
        if store.wants_graph(info.name):
            announce(f"Building the search graph of {spec}")
            store.build_graph(info.name)


def _names(generation: Generation | None) -> set[str]:
    return {info.name for info in generation.collections.values()} if generation else set()
