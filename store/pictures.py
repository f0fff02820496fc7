"""The bytes of the pictures that a `Writer` adds, which have no file.

They are kept in the store, so that a rebuild can describe them again and a page can show them.
Each has a URI, `lookalike://STORE/NAME/KEY/HASH`, which `picture_urls.py` lets fsspec read.
"""

import json
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from .base import Filter, Layout, Store
from .documents import NO_VECTOR, erase_arrays, read_arrays, write_arrays
from .records import Record

WRITER = "writer"
"""The id and the kind of the source that stands for these pictures."""

FROM_WRITER: Filter = {"key": "source", "match": {"value": WRITER}}
"""The condition that a point is of such a picture."""


def writer_uri(address: str, index: str) -> str:
    """The URI of that source."""
    return f"lookalike://{quote(address, safe='')}/{index}"


def picture_place(key: str, content: str) -> str:
    """A picture's place in that source. A new one leaves the old in place until it is indexed."""
    return f"./{key}/{content}"


def is_from_writer(record: Record) -> bool:
    """Whether the store holds this image's bytes."""
    return record.listings[0].source == WRITER


class Pictures(NamedTuple):
    """One index's pictures, by place. They outlast its generations."""

    store: Store
    index_name: str

    @property
    def collection(self) -> str:
        """The collection that holds them."""
        return f"lookalike.{self.index_name}.pictures"

    def create(self, layout: Layout) -> None:
        """Create the collection, unless it exists."""
        self.store.create(self.collection, 1, [NO_VECTOR], Layout(layout.shards, layout.replicas))

    def write(self, record: Record, data: bytes) -> None:
        """Keep a picture, with a copy of its record for a repair."""
        arrays = {"bytes": data, "record": json.dumps(record).encode()}
        named = {name: np.frombuffer(each, np.uint8) for name, each in arrays.items()}
        write_arrays(self.store, record.listings[0].place, named, self.collection)

    def read(self, place: str) -> tuple[Record, bytes] | None:
        """Return what `write` was given, if it is there."""
        if arrays := read_arrays(self.store, place, self.collection):
            record = Record.from_json(json.loads(arrays["record"].tobytes()))
            return record, arrays["bytes"].tobytes()
        return None

    def erase(self, record: Record) -> None:
        """Delete a picture, if it is there."""
        erase_arrays(self.store, record.listings[0].place, self.collection)
