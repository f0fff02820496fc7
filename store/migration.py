"""From format 1, which had no records, to format 2.

The descriptors' collections stay as they are: format 2 asks nothing of a point that format 1 did
not store. The records are made from those points, in new collections that count only once the new
catalog is written. So a migration that is cut short leaves format 1, and starts again.
"""

import json
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..core.arrays import Floats
from ..core.errors import DamagedStoreError
from ..core.reading.files import stamped_size
from ..core.reading.mounts import mounts_holding
from ..core.reading.signed_urls import without_secrets
from ..descriptors.weights import default_weights
from .base import Payload, Store
from .catalog import FORMAT, Catalog, catalog_name, last_run_name, record_collections
from .collection import Collection, state_name
from .documents import (
    CATALOG,
    erase_arrays,
    erase_document,
    read_arrays,
    read_document,
    write_arrays,
    write_document,
)
from .filters import payload_schemas
from .records import Listing, Record, hash_vectors, image_of
from .sources import EXAMPLES, Source

log = logging.getLogger("lookalike")

ReadVectors = Callable[[str], Mapping[str, Floats]]
"""Gives the vectors of a descriptor, by key."""

_CONTENT_HASH = re.compile(r"[0-9a-f]{20}")
_WORTH_SAYING = 20_000


def migrate(store: Store, name: str) -> Catalog:
    """Migrate an index, unless another process just has. The caller holds its lease."""
    document = read_document(store, catalog_name(name))
    if document["format"] >= FORMAT:
        return Catalog.from_json(document, store.address)
    catalog = upgraded_catalog(document)
    live = catalog.live
    for leftover in (live.records, live.documents):
        store.drop(leftover)
    live.create_records(store)

    for collection in live.of_descriptors:
        catalog.counts[collection] = 1  # If it cannot be read, it goes on counting as damaged.
        with suppress(DamagedStoreError):
            catalog.counts[collection] = store.count(collection)
            # Format 1 kept a column's payload index when it gained another kind of value.
            store.index_fields(collection, payload_schemas(catalog.fields))
        if state := read_arrays(store, state_name(collection)):
            write_arrays(store, state_name(collection), state, live.documents)
    if max(catalog.counts.values()) >= _WORTH_SAYING:
        log.warning(f"Migrating the index {name!r} to format {FORMAT}. This is done only once.")
    # Collections differ only where a run was cut short, so one of each size has every image.
    covered: set[int] = set()
    for collection, count in list(catalog.counts.items()):
        with suppress(DamagedStoreError):
            if count not in covered:
                _make_records(store, catalog, collection, some_exist=bool(covered))
                covered.add(count)
    catalog.counts[live.records] = store.count(live.records)

    erase_arrays(store, f"{name}/shards")
    last_run = read_document(store, last_run_name(name))
    if _without_secrets([document, last_run]) != [document, last_run]:
        write_document(store, _had_secrets(name), True)
        write_document(store, catalog_name(name), _without_secrets(document))
    if last_run:
        write_document(store, last_run_name(name), {"moved": 0} | _without_secrets(last_run))
    if read_document(store, _had_secrets(name)):
        # The engine's log and payload files keep the bytes of what has been overwritten.
        for collection in (*live.of_descriptors, CATALOG):
            with suppress(DamagedStoreError):
                store.purge(collection)
        erase_document(store, _had_secrets(name))
    catalog.save(store)
    return catalog


def upgraded_catalog(document: dict[str, Any]) -> Catalog:
    """Turn the catalog of a store or export of format 1 into one that has yet to get records.

    A source's id is the URI that it had, since that is what its points carry.
    """
    generation = document["generation"] + 1
    records, documents = record_collections(document["name"], generation)
    weights = default_weights(list(document["live"]["collections"]), {})
    sources = _without_secrets(document["sources"])
    changes = {
        "live": document["live"] | {"weights": weights, "records": records, "documents": documents},
        "pending": None,
        "generation": generation,
        "sources": [source | {"id": source["uri"]} for source in sources],
        "store": "",
        "unfinished": True,
        "format": FORMAT,
    }
    return Catalog.from_json(document | changes, "")


def upgraded_records(
    catalog: Catalog, points: Mapping[str, Payload], read: ReadVectors
) -> dict[str, Record]:
    """Make the records of points of format 1, and note in the catalog where their files are."""
    sources = {source.id: source for source in catalog.sources}
    specs = catalog.live.collections
    columns = [read(spec) for spec in specs if spec.partition(":")[0] == "column"]
    records: dict[str, Record] = {}
    uris: dict[str, list[str]] = {}
    for key, stored in points.items():
        if image_of(key, stored)[0] != key:
            continue
        payload = upgraded_payload(stored)
        # A run that was cut short can have left a folder's images without their source.
        owner = payload["source"]
        source = sources.setdefault(owner, Source(owner, "folder", id=owner))
        uris.setdefault(owner, []).append(payload["uri"])
        metadata = payload["metadata"]
        if catalog.live.settings.tile:
            metadata = {name: value for name, value in metadata.items() if name != "image"}
        stamp = payload["stamp"].partition("@")[0]
        vectors = hash_vectors(each[key] for each in columns if key in each)
        listing = Listing(
            source=owner,
            part="",
            place=payload["uri"] and source.place_of(payload["uri"]),
            id=payload.get("id"),
            stamp=stamp,
            size=stamped_size(stamp),
            label=payload["label"],
            metadata=json.dumps(metadata),
            vectors=vectors,
            fingerprint=0,
        )
        content = stamp if _CONTENT_HASH.fullmatch(stamp) else None
        content = vectors if len(columns) == len(specs) else content
        records[key] = Record((listing,), content, None, payload["stamp"], payload["details"])
    for owner, found in uris.items():
        source = sources[owner]
        sources[owner] = replace(
            source,
            examples=source.examples or [source.place_of(uri) for uri in found[:EXAMPLES] if uri],
            mounts=sorted({*source.mounts, *map(source.place_of, mounts_holding(found))}),
        )
    catalog.sources = list(sources.values())
    return records


def stored_vectors(store: Store, catalog: Catalog, keys: list[str], spec: str) -> dict[str, Floats]:
    """Read precomputed vectors, which the store holds just as their table did."""
    info = catalog.live.collections[spec]
    points = Collection(store, spec, info).fetch(keys)
    return dict(zip(points.keys, points.vectors, strict=True))


def upgraded_payload(payload: Payload) -> Payload:
    """Return a point's payload, less the secrets of signed URLs."""
    return _without_secrets(payload)


def _make_records(store: Store, catalog: Catalog, collection: str, some_exist: bool) -> None:
    records = catalog.live.open_records(store)
    for page in store.scan(collection, fields=True):
        points = dict(zip(page.keys, page.payloads, strict=True))
        present = records.fetch(page.keys) if some_exist else {}
        missing = {key: payload for key, payload in points.items() if key not in present}
        read = partial(stored_vectors, store, catalog, list(missing))
        records.write(upgraded_records(catalog, missing, read), {})
        _erase_secrets(store, catalog, points)


def _erase_secrets(store: Store, catalog: Catalog, points: dict[str, Payload]) -> None:
    """Rewrite the payloads that hold signed URLs."""
    changes = {}
    for key, payload in points.items():
        if (cleaned := upgraded_payload(payload)) != payload:
            changes[key] = {name: each for name, each in cleaned.items() if each != payload[name]}
    if changes:
        write_document(store, _had_secrets(catalog.name), True)
    # The first collection comes last, so that a migration that starts again finds what is left.
    for collection in reversed(catalog.live.of_descriptors) if changes else ():
        present = store.fetch(collection, list(changes)).keys
        store.update_payloads(collection, {key: changes[key] for key in present})


def _had_secrets(name: str) -> str:
    """Name the document that tells a resumed migration that files may still hold old secrets."""
    return f"{name}/had-secrets"


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return without_secrets(value) if isinstance(value, str) else value
