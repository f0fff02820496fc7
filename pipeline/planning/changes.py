"""The unit of work that a plan hands to the workers."""

import pickle
from typing import Literal, NamedTuple

from ...core.arrays import Floats
from ...store.records import Listing, Record, digest

Kind = Literal["added", "updated", "moved", "unchanged"]

MEASURE = 1 << 62
"""The bit of `Change.todo` that has an image decoded and measured, even if it needs no vector."""


class Update(NamedTuple):
    """What is to become of one image."""

    after: Record
    """Complete but for what only reading the image can tell."""
    uri: str
    """Where to read it. Unlike the record, it has the signature of a signed URL."""
    vectors: dict[str, Floats] | None = None
    """Precomputed vectors, by column."""
    before: Record | None = None
    kind: Kind = "added"
    """How a summary counts it."""
    tiles: int = 0
    """How many points it has in the index now: 0 if it is new, 1 if the index is not tiled."""
    behind: bool = False
    """Whether some collection lacks it even if it has not changed."""
    data: bytes | None = None
    """Its bytes, if they are at hand and have no URI yet."""

    def pack(self) -> bytes:
        """Serialise it, in the process that will need it least."""
        return pickle.dumps(self, pickle.HIGHEST_PROTOCOL)


class Change(NamedTuple):
    """An update on its way to a worker. The client passes a new image's on without opening it."""

    key: str
    todo: int
    """A bit for each collection whose vector has to be computed, and `MEASURE`."""
    packed: bytes

    def unpack(self) -> Update:
        """Undo `Update.pack`."""
        return pickle.loads(self.packed)


def fingerprinted(listing: Listing) -> Listing:
    """Return a listing with its fingerprint, which is never 0."""
    fingerprint = int.from_bytes(digest(repr(listing[:-1])), signed=True) or 1
    return Listing(*listing[:-1], fingerprint)


def with_content(listing: Listing, content: str, size: int) -> Listing:
    """Complete the listing of embedded bytes, whose hash is their only stamp."""
    return listing if listing.stamp else fingerprinted(listing._replace(stamp=content, size=size))
