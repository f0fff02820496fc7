"""The unit of work that a plan hands to the workers."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.arrays import Floats
from ..core.entries import tile_key
from ..store.base import Payload


class Change(NamedTuple):
    """An image that some collections need to be brought up to date with."""

    key: str
    payload: Payload
    """Its `stamp` is None where embedded bytes have yet to be hashed."""
    todo: int
    """A bit for each collection to write to."""
    stored_tiles: int
    """How many points it has in the index now: 0 if it is new, 1 if the index is not tiled."""
    vectors: dict[str, Floats] | None


def point_keys(images: Sequence[tuple[str, int]]) -> list[str]:
    """Return every point's key for images given with their tile counts."""
    return [tile_key(key, number) for key, tiles in images for number in range(tiles)]
