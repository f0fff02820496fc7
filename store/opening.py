"""Finding an index's catalog: migrating an old one, and telling a lost one from none."""

import re
from contextlib import ExitStack

from ..core.errors import DamagedStoreError, NoIndexError, StoreError
from .base import Store
from .catalog import (
    FORMAT,
    Catalog,
    catalog_name,
    collection_prefix,
    require_valid_name,
    restoring_name,
)
from .documents import CATALOG, read_document


def find_catalog(store: Store, name: str, leased: bool = False) -> Catalog | None:
    """Return an index's catalog, or None if there is no such index. It creates nothing new.

    An index of an older format is migrated first, for which the lease is taken unless `leased`.
    """
    require_valid_name(name)
    collections = store.collections()
    document = read_document(store, catalog_name(name)) if CATALOG in collections else None
    if document is None:
        if _has_points(store, name, collections):
            # A first run may have written both its catalog and its first points meanwhile.
            if CATALOG in store.collections() and read_document(store, catalog_name(name)):
                return find_catalog(store, name, leased)
            raise DamagedStoreError(CATALOG, f"it has lost the catalog of the index {name!r}")
        return None
    if document["format"] >= FORMAT:
        return Catalog.from_json(document, store.address)

    from .migration import migrate

    with ExitStack() as stack:
        if not leased:
            try:
                stack.enter_context(store.lease(name))
            except StoreError as error:
                raise StoreError(
                    f"The index {name!r} has format {document['format']}, and must be opened once "
                    f"with the right to write, to migrate it. {error}"
                ) from error
        return migrate(store, name)


def require_catalog(store: Store, name: str, leased: bool = False) -> Catalog:
    """Do as `find_catalog` does, but where there is no such index, say what there is instead."""
    if catalog := find_catalog(store, name, leased):
        return catalog
    parts = (re.fullmatch(r"lookalike\.([^.]+)\.\d+\..*", each) for each in store.collections())
    if others := sorted({part[1] for part in parts if part} - {name}):
        raise NoIndexError(
            f"There is no index {name!r} in {store.address}, only {', '.join(others)}. "
            "Choose one with --name."
        )
    raise NoIndexError(
        f"There is no index in {store.address}. Create one with `lookalike index FOLDER`."
    )


def _has_points(store: Store, name: str, collections: list[str]) -> bool:
    """Whether there are images without a catalog. A run saves the catalog before any image."""
    own = [each for each in collections if each.startswith(collection_prefix(name))]
    if not own or (CATALOG in collections and read_document(store, restoring_name(name))):
        return False
    return any(store.count(each) for each in own if not each.endswith(".documents"))
