"""One narrow interface over Qdrant, embedded or a server, and the index's catalog."""

import os

from ..core.errors import UsageError
from .base import Fence, Store

StoreAddress = str | os.PathLike[str] | None

DEFAULT_STORE = ".lookalike"
DEFAULT_NAME = "images"


def open_store(address: StoreAddress = None, fence: Fence | None = None) -> Store:
    """Open a folder or a Qdrant URL, by default `LOOKALIKE_STORE` or else `.lookalike`.

    The URLs of a cluster's nodes are separated by commas. Nothing is created until something is
    written. A worker passes its client's `Store.fence`, to write under the client's lease.
    """
    address = os.fspath(address or os.environ.get("LOOKALIKE_STORE") or DEFAULT_STORE)
    if address.lower().startswith(("http://", "https://")):
        from .server.store import ServerStore

        return ServerStore(address, fence)
    if "://" in address or address.endswith((":6333", ":6334")):
        raise UsageError(
            "A store is a local folder, or a URL that starts with http:// or https://."
        )
    from .embedded.store import EmbeddedStore

    return EmbeddedStore(address)
