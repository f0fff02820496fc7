"""Fencing: making the server itself refuse the writes of a run that has lost its lease.

A run and its workers never write to a collection by its name, but through an alias that contains
their lease's token. The next run deletes those aliases before it starts. A late write then names no
collection and fails, however long its sender was suspended and whatever its clock says.

A lease is in force for as long as its alias of the catalog exists. That alias is created when the
lease is taken, and is never recreated while the lease is used.
"""

from collections.abc import Iterable

from qdrant_client import QdrantClient, models

from ...core.errors import StoreError
from ..base import Fence
from ..documents import CATALOG
from .nodes import catch_up


class LeaseLostError(StoreError):
    """The run may no longer write to its index."""


def alias(fence: Fence, collection: str) -> str:
    """The name by which a lease's holder writes to a collection."""
    return f"{collection}.writer.{fence.index}.{fence.token}"


def require(client: QdrantClient, fence: Fence) -> None:
    """Raise unless the lease is still in force."""
    catch_up(client)
    _require_among(_aliases(client, fence.index), fence)


def grant(client: QdrantClient, fence: Fence, collections: Iterable[str]) -> None:
    """Let a lease's holder write to more collections."""
    if collections := list(collections):
        create_aliases(client, fence, collections)
        # A run that took over a moment ago has not seen these aliases, so they must not be used.
        _require_among(_aliases(client, fence.index), fence)


def create_aliases(client: QdrantClient, fence: Fence, collections: Iterable[str]) -> None:
    """Create a lease's aliases. Once that returns, the node has caught up with its cluster."""
    client.update_collection_aliases([_creation(alias(fence, each), each) for each in collections])


def revoke_others(client: QdrantClient, fence: Fence) -> None:
    """End every other lease on the index.

    Each run creates its own alias before it looks for others', so two cannot both keep theirs.
    """
    while True:
        names = _aliases(client, fence.index)
        _require_among(names, fence)
        if not (others := [name for name in names if not name.endswith(fence.token)]):
            return
        _delete(client, others)


def revoke(client: QdrantClient, fence: Fence) -> None:
    """End one's own lease."""
    _delete(client, [name for name in _aliases(client, fence.index) if name.endswith(fence.token)])


def _aliases(client: QdrantClient, index: str) -> list[str]:
    """The aliases of all the leases on an index."""
    return [
        each.alias_name
        for each in client.get_aliases().aliases
        if each.alias_name.startswith(alias(Fence(index, token=""), each.collection_name))
    ]


def _require_among(names: list[str], fence: Fence) -> None:
    if alias(fence, CATALOG) not in names:
        raise LeaseLostError(
            f"Another run took over the index {fence.index!r} while this one was out of touch "
            "with the server. Run again to resume."
        )


def _delete(client: QdrantClient, names: Iterable[str]) -> None:
    # Qdrant waits for all of its nodes to apply a change of aliases only if the change creates one,
    # so a temporary alias is created and deleted in the same request.
    temporary = f"{CATALOG}.passing"
    client.update_collection_aliases(
        [_creation(temporary, CATALOG), *map(_deletion, [temporary, *names])]
    )


def _creation(name: str, collection: str) -> models.CreateAliasOperation:
    new = models.CreateAlias(collection_name=collection, alias_name=name)
    return models.CreateAliasOperation(create_alias=new)


def _deletion(name: str) -> models.DeleteAliasOperation:
    return models.DeleteAliasOperation(delete_alias=models.DeleteAlias(alias_name=name))
