"""The first half of a repair: replacing damaged collections by copies of their intact points.

It sets the catalog's flag `mending`. An ordinary run then computes the points that are missing.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from ..core.errors import DamagedStoreError, NoCollectionError, StoreError
from ..core.progress import Progress
from ..store.base import Payload, Points, Store
from ..store.catalog import Catalog, catalog_name, collection_prefix, record_collections
from ..store.collection import Encoding, state_name
from ..store.documents import (
    CATALOG,
    prepare_documents,
    read_arrays,
    read_document,
    write_arrays,
)
from ..store.index import Index
from ..store.migration import stored_vectors, upgraded_records
from ..store.opening import find_catalog
from ..store.pictures import WRITER, Pictures, picture_place
from ..store.records import Listing, Record, Records, image_of
from ..store.verification import Fault, quick_faults
from .execution import generations

log = logging.getLogger("lookalike")

_UNREADABLE = (DamagedStoreError, NoCollectionError)


class LostCatalogError(StoreError):
    """Neither the catalog nor its spare copy can be read, so the collections cannot be used."""


def salvage(
    store: Store, name: str, progress: Progress, faults: Sequence[Fault] = ()
) -> Catalog | None:
    """Return an index's catalog, after replacing the collections that are damaged.

    Those are the ones in `faults`, and any that cannot be opened or have lost points. The caller
    holds the index's lease.
    """
    try:
        catalog = find_catalog(store, name, leased=True)
    except DamagedStoreError:
        catalog = _restore_catalog(store, name)
    if catalog is None:
        return None
    _restore_states(store, catalog)
    if catalog.has_writer:
        _drop_if_unreadable(store, Pictures(store, name).collection)
    found = [*faults, *quick_faults(Index(store, replace(catalog, mending=False)))]
    if damaged := {fault.collection for fault in found} & set(catalog.live.names):
        _replace(store, catalog, damaged, progress)
    return catalog


def _restore_catalog(store: Store, name: str) -> Catalog:
    """Write the newest spare copy back."""
    copies = []
    for collection in store.collections():
        if collection.startswith(collection_prefix(name)) and collection.endswith(".documents"):
            with suppress(*_UNREADABLE):
                copies.append(read_document(store, catalog_name(name), collection))
    _drop_if_unreadable(store, CATALOG)
    prepare_documents(store)
    if not any(copies):
        raise LostCatalogError(
            f"The catalog of the index {name!r} is lost, and so is its spare copy. Build the index "
            "again with `lookalike index SOURCE --rebuild`, where SOURCE may be an export."
        )
    newest = max(filter(None, copies), key=lambda copy: copy["saved"])
    catalog = Catalog.from_json(newest, store.address)
    catalog.unfinished = True
    catalog.save(store)
    return catalog


def _drop_if_unreadable(store: Store, collection: str) -> None:
    try:
        store.count(collection)
    except _UNREADABLE:
        store.drop(collection)


def _restore_states(store: Store, catalog: Catalog) -> None:
    for info in catalog.live.collections.values():
        if info.fitted_on and not read_arrays(store, state_name(info.name)):
            with suppress(*_UNREADABLE):
                if spare := read_arrays(store, state_name(info.name), catalog.live.documents):
                    write_arrays(store, state_name(info.name), spare)


def _replace(store: Store, catalog: Catalog, damaged: set[str], progress: Progress) -> None:
    old = catalog.live
    catalog.generation = number = generations.next_generation(store, catalog.name, catalog)
    records, documents = record_collections(catalog.name, number)
    collections = {
        spec: replace(info, name=generations.collection_name(catalog.name, number, position, spec))
        if info.name in damaged
        else info
        for position, (spec, info) in enumerate(old.collections.items())
    }
    new = replace(
        old,
        collections=collections,
        records=records if old.records in damaged else old.records,
        documents=documents if old.documents in damaged else old.documents,
    )
    new.create_records(store)
    for spec, info in collections.items():
        before = old.collections[spec].name
        encoding = Encoding(spec, info, read_arrays(store, state_name(before)))
        generations.create_collection(store, encoding, new)
        if before in damaged:
            progress.stage(f"Keeping what is intact of {spec}")
            with suppress(*_UNREADABLE):
                _copy_points(store, before, encoding)
    generations.switch(catalog, new)
    if old.records in damaged:
        progress.stage("Keeping what is intact of the records")
        with suppress(*_UNREADABLE):
            for page in old.open_records(store).pages():
                new.open_records(store).write(page, {})
        _records_from_points(store, catalog, new.open_records(store))
        catalog.measured = False
    catalog.counts, catalog.unfinished, catalog.mending = {}, True, True
    catalog.save(store)


def _copy_points(store: Store, damaged: str, encoding: Encoding) -> None:
    for page in store.scan(damaged, fields=True, page_size=encoding.page_size):
        vectors, intact = {}, np.array(["stamp" in each for each in page.payloads])
        for space in encoding.spaces:
            found = store.fetch(damaged, page.keys, space).in_order_of(page.keys)
            vectors[space] = found.vectors
            intact &= encoding.intact(
                Points(page.keys, found.vectors, page.payloads, page.scores), space
            )
        if intact.any():
            keys, payloads = (
                list(compress(page.keys, intact)),
                list(compress(page.payloads, intact)),
            )
            kept = {space: matrix[intact] for space, matrix in vectors.items()}
            store.upsert(encoding.info.name, keys, kept, payloads)


def _records_from_points(store: Store, catalog: Catalog, records: Records) -> None:
    """Rebuild lost records from their points, which know the content hash but not the file.

    The next run finds each file by that hash, as if it had moved, and need not describe it again.
    """
    for collection in catalog.live.of_descriptors:
        for page in store.scan(collection, fields=True):
            known = records.fetch(page.keys)
            lost = {
                key: payload
                for key, payload in zip(page.keys, page.payloads, strict=True)
                if key not in known and image_of(key, payload)[0] == key
            }
            # A point that has not been written since format 1 still says where its file is.
            old = {key: each for key, each in lost.items() if _is_format_1(each)}
            read = partial(stored_vectors, store, catalog, list(old))
            records.write(upgraded_records(catalog, old, read), {})
            newer = lost.keys() - old.keys()
            records.write({key: _from_point(store, catalog, key, lost[key]) for key in newer}, {})


def _is_format_1(point: Payload) -> bool:
    """Only format 1 stored a URI, and it stored a source's own URI as its id."""
    return "uri" in point and isinstance(point["source"], str) and not point["source"].isdecimal()


def _from_point(store: Store, catalog: Catalog, key: str, point: Payload) -> Record:
    metadata, stamp = json.dumps(point["metadata"]), point["stamp"]
    if point["source"] == WRITER:
        with suppress(*_UNREADABLE):
            if kept := Pictures(store, catalog.name).read(picture_place(key, stamp)):
                return kept[0]
    listings = tuple(
        Listing(source, "", "", None, "", None, point["label"], metadata, None, 0)
        for source in np.atleast_1d(point["source"]).tolist()
    )
    return Record(listings, stamp.partition(".")[0], None, stamp, point["details"])
