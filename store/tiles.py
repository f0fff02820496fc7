"""In a tiled index an image has many points, and the first of them says how many."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core.entries import tile_key
from .base import Filter, Store
from .records import image_of

TILE_FIELDS = ["tile", "region"]
"""The payload keys that say which image a point belongs to, and where it lies there."""


def point_keys(
    store: Store, collection: str, images: Sequence[str], tile: int
) -> dict[str, list[str]]:
    """Return the keys that each image's points have in a collection, whose tiles are `tile`."""
    keys = {image: [image] for image in images}
    if tile and images:
        first = store.fetch(collection, images, fields=["tile"])
        for image, count in map(image_of, first.keys, first.payloads):
            keys[image] = [tile_key(image, number) for number in range(count)]
    return keys


def filter_by_image(conditions: Any, keys_of: Callable[[str], list[str]]) -> Filter:
    """Rewrite a filter's tests of the key `image`, which is an id, as tests of the image's key.

    An id can change, as when a folder moves together with its store. The key does not.
    """
    if conditions.get("key") == "metadata.image":
        keys = keys_of(conditions["match"]["value"])
        return {"key": "tile", "match": {"any": keys}} if keys else {"has_id": []}
    if "key" in conditions or "has_id" in conditions:
        return conditions
    return {
        clause: [filter_by_image(part, keys_of) for part in parts]
        for clause, parts in conditions.items()
    }
