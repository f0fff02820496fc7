"""Creating a generation's collections, making them live, and dropping the old ones.

A *generation* is a set of collections that searches use together. A rebuild makes a new one.
"""

import re
import time
from collections.abc import Callable, Sequence

from ...core.chunks import chunks
from ...store.base import Store
from ...store.catalog import Catalog, Generation, collection_prefix
from ...store.collection import Encoding, state_name
from ...store.documents import CATALOG, erase_arrays, write_arrays
from ...store.filters import payload_schemas
from ...store.pictures import FROM_WRITER, WRITER, Pictures, is_from_writer
from ...store.tags import TAGS, source_tag, tagged
from ...store.tiles import point_keys

GRACE_SECONDS = 900
"""How long a replaced collection stays for searches and evaluations that are under way."""


def collection_name(index: str, generation: int, position: int, spec: str) -> str:
    """Name a descriptor's collection. The position keeps similar specs apart."""
    slug = re.sub(r"[^a-z0-9]+", "-", spec.lower())[:48]
    return f"{collection_prefix(index)}{generation}.{position}-{slug}"


def next_generation(store: Store, index: str, catalog: Catalog | None) -> int:
    """A number that no collection of the index has carried."""
    names = (
        re.match(rf"{re.escape(collection_prefix(index))}(\d+)\.", n) for n in store.collections()
    )
    return 1 + max([catalog.generation if catalog else 0, *(int(n[1]) for n in names if n)])


def create_collection(store: Store, encoding: Encoding, generation: Generation) -> None:
    """Create an empty collection, with its fitted state and the spare copy of that."""
    info = encoding.info
    store.create(info.name, info.size, encoding.spaces.values(), generation.settings.layout)
    for documents in (generation.documents, CATALOG) if encoding.state else ():
        write_arrays(store, state_name(info.name), encoding.state, documents)


def switch(catalog: Catalog, generation: Generation) -> None:
    """Make a generation the live one. It takes effect when the catalog is saved."""
    catalog.retired |= dict.fromkeys({*catalog.live.names} - {*generation.names}, time.time())
    catalog.live, catalog.pending = generation, None


def count_points(store: Store, catalog: Catalog) -> None:
    """Note in the catalog how many points each live collection has."""
    points = records = None
    if catalog.has_writer:
        points = {"must_not": [FROM_WRITER]}
        records = {"must_not": [tagged([source_tag(WRITER)])]}
    catalog.counts = {name: store.count(name, points) for name in catalog.live.of_descriptors}
    catalog.counts[catalog.live.records] = store.count(catalog.live.records, records)


def expect_removals(catalog: Catalog, points: int) -> None:
    """Flag the catalog as unfinished, and lower its expected counts by the points to remove."""
    catalog.counts = {name: max(0, count - points) for name, count in catalog.counts.items()}
    catalog.unfinished = True


def delete_images(store: Store, catalog: Catalog, images: Sequence[str]) -> None:
    """Delete images' points from the live and the pending collections, and then their records."""
    records = catalog.live.open_records(store)
    tiles = {
        name: generation.settings.tile
        for generation in filter(None, [catalog.live, catalog.pending])
        for name in generation.of_descriptors
    }
    for collection, tile in tiles.items():
        keys = point_keys(store, collection, images, tile)
        for chunk in chunks((key for each in keys.values() for key in each), 1 << 16):
            store.delete(collection, chunk)
    found = records.fetch(images)
    for record in filter(is_from_writer, found.values()):
        Pictures(store, catalog.name).erase(record)
    records.delete(found)


def drop_unused(store: Store, index: str, catalog: Catalog | None) -> None:
    """Drop the index's collections that are neither live, nor pending, nor within their grace.

    Without a catalog it drops them all. `find_catalog` gives None only if they hold no image.
    """
    wanted: set[str] = set()
    if catalog:
        wanted = {*catalog.live.names, *(catalog.pending.names if catalog.pending else ())}
        wanted.add(Pictures(store, index).collection)
        wanted |= {n for n, since in catalog.retired.items() if time.time() - since < GRACE_SECONDS}
        catalog.retired = {n: since for n, since in catalog.retired.items() if n in wanted}
    for name in store.collections():
        if name.startswith(collection_prefix(index)) and name not in wanted:
            for documents in [CATALOG, *([catalog.live.documents] if catalog else [])]:
                erase_arrays(store, state_name(name), documents)
            store.drop(name)


def index_filters(store: Store, catalog: Catalog, generation: Generation) -> None:
    """Declare the type of the label and of every metadata key, so that the store can index them."""
    schemas = dict(payload_schemas(catalog.fields))
    if generation.settings.tile:
        schemas.pop("metadata.image", None)
        schemas["tile"] = "keyword"
    for name in generation.of_descriptors:
        store.index_fields(name, schemas)
    # An embedded store would load this index for every search, and is quick enough without.
    if store.shared:
        store.index_fields(generation.records, {TAGS: "integer"})


def build_graphs(
    store: Store, catalog: Catalog, generation: Generation, announce: Callable[[str], None]
) -> None:
    """Bring the filter indexes and HNSW graphs up to date, and reclaim deleted points' space."""
    specs = {info.name: spec for spec, info in generation.collections.items()}
    pictures = [Pictures(store, catalog.name).collection] if catalog.has_writer else []
    for name in [*generation.names, *pictures]:
        if store.wants_graph(name):
            announce(
                f"Building the search graph of {specs[name]}" if name in specs else "Compacting"
            )
            store.build_graph(name)
