"""The `lookalike` command with records and points thrown away, to show its own memory."""

from lookalike.app.cli import main
from lookalike.store.documents import CATALOG
from lookalike.store.embedded.store import EmbeddedStore

upsert = EmbeddedStore.upsert


def upsert_only_the_catalog(store, collection, *points):
    if collection == CATALOG:
        upsert(store, collection, *points)


EmbeddedStore.upsert = upsert_only_the_catalog
main()
