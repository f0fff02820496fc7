"""The fsspec file system behind `lookalike://` URIs. The package's entry points name it."""

import io
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from fsspec import AbstractFileSystem

from . import open_store
from .pictures import Pictures

_open_store = lru_cache(maxsize=8)(open_store)


class StoredPictures(AbstractFileSystem):
    """Reads the pictures that a `Writer` has added, for a thumbnail or on a worker."""

    protocol = "lookalike"

    def open(self, path: str, *_: Any, **__: Any) -> io.BytesIO:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Return the picture at `STORE/NAME/KEY/HASH`."""
        address, name, place = path.split("/", 2)
        if found := Pictures(_open_store(unquote(address)), name).read(f"./{place}"):
            return io.BytesIO(found[1])
        raise FileNotFoundError(path)
