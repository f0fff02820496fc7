"""The unit of work that a plan hands to the workers."""

import pickle
from typing import Literal, NamedTuple

from ...core.arrays import Floats
from ...store.records import Listing, Record, digest

Kind = Literal["added", "updated", "moved", "unchanged"]

MEASURE = 1 << 62
"""The bit of `Change.todo` that has an image decoded and measured, even if it needs no vector."""


class Update(NamedTuple):
    """The new record of one image, and what a worker needs to compute its vectors."""

    after: Record
    """The new record, still without the hash, size and measures that reading the file will give."""
    uri: str
    """Where to read it. Unlike the record, it has the signature of a signed URL."""
    vectors: dict[str, Floats] | None = None
    """Precomputed vectors, by column."""
    before: Record | None = None
    kind: Kind = "added"
    """How a summary counts it."""
    tiles: int = 0
    """How many points it has in the index now: 0 if it is new, 1 if the index is not tiled."""
    outdated: bool = False
    """Whether some collection needs its point even if the image has not changed."""
    data: bytes | None = None
    """The bytes of a picture that a `Writer` is adding, which has no file."""

    def pack(self) -> bytes:
        """Pickle it, so that the client can pass it on without parsing it."""
        return pickle.dumps(self, pickle.HIGHEST_PROTOCOL)


class Change(NamedTuple):
    """An update on its way to a worker. The client needs only the key and the mask."""

    key: str
    todo: int
    """A bit mask. Bit i asks for the vector of `Target.specs[i]`; see also `MEASURE`."""
    packed: bytes

    def unpack(self) -> Update:
        """Undo `Update.pack`."""
        return pickle.loads(self.packed)


def fingerprinted(listing: Listing) -> Listing:
    """Return a listing with its fingerprint, which is never 0."""
    fingerprint = int.from_bytes(digest(repr(listing[:-1])), signed=True) or 1
    return Listing(*listing[:-1], fingerprint)


def with_content(listing: Listing, content: str, size: int) -> Listing:
    """Give the listing of an image embedded in a table its stamp, which is its content hash."""
    return listing if listing.stamp else fingerprinted(listing._replace(stamp=content, size=size))
