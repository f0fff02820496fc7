"""A source as the catalog remembers it, and the places of its images.

A record names its file by a *place* relative to the source, so the source's location is stored
once, and a project that moves together with its store needs no change to any record.
"""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from ..core.reading.uris import container_of, local_path, local_uri

EXAMPLES = 8
"""How many of a source's images the catalog names."""

_GLOB = re.compile(r"[*?[].*", re.DOTALL)


@dataclass(frozen=True)
class Source:
    """A collection of images. Its fields are fit for JSON, and work from any working folder."""

    uri: str
    """Canonical. A folder, a file or a glob."""
    kind: Literal["folder", "table", "writer"]
    uri_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    stamp_column: str | None = None
    id: str = ""
    """What records call it, which stays the same wherever it is."""
    examples: list[str] = field(default_factory=list)
    """The places of a few of its images, by which it is recognised beside a store that moved."""
    mounts: list[str] = field(default_factory=list)
    """The places of the mount points under which it has had images."""

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user has named, by option."""
        return {k: v for k, v in vars(self).items() if k.endswith("_column") and v}

    def place_of(self, uri: str, relative: bool = False) -> str:
        """Name a file relative to the source, if it lies in or beside it, or `relative` is set.

        >>> source = Source("/data/lists/all.csv", "table")
        >>> source.place_of("/data/lists/cats/a.jpg"), source.place_of("/other/b.jpg")
        ('../cats/a.jpg', '/other/b.jpg')
        >>> Source("s3://bucket/photos", "folder").place_of("s3://bucket/photos/cats/a.jpg")
        './cats/a.jpg'
        """
        base = self._base
        if base and uri.startswith(base):
            rest = uri[len(base) :]
            if rest[:1] in ("", "/") or rest.startswith(("#column=", "#member=")):
                return "." + rest
        if self._parent and uri.startswith("/" if relative else self._parent):
            folder, name = posixpath.split(uri)
            return _way_to(folder, self.uri) + name
        return uri

    def uri_of(self, place: str) -> str:
        """Undo `place_of`."""
        if place.startswith(".."):
            return posixpath.normpath(f"{self.uri}/{place}")
        return self._base + place[1:] if place.startswith(".") else place

    def beside(self, old_store: str, new_store: str) -> "Source":
        """Return the source where it is now, given that its embedded store has moved.

        It is taken to have come along if it lies in the same relative position, with some of the
        images that it had. That also holds for a copy of a whole project.
        """
        if not (self._parent and old_store.startswith("/") and new_store.startswith("/")):
            return self
        uri = posixpath.normpath(f"{new_store}/{posixpath.relpath(self.uri, old_store)}")
        moved = replace(self, uri=uri)
        nearby = [moved.uri_of(place) for place in self.examples if place.startswith(".")]
        files = [container_of(each) or each for each in nearby]
        if self.kind == "table" and not files:
            files = [_GLOB.sub("", uri)]
        return moved if local_uri(uri) == uri and any(map(os.path.exists, files)) else self

    @cached_property
    def _base(self) -> str:
        """What the URIs within it start with. A `file:` URL is escaped, so it cannot be joined."""
        return "" if local_path(self.uri) not in (None, self.uri) else self.uri.rstrip("/")

    @cached_property
    def _parent(self) -> str:
        """The local folder that holds it, with a final slash."""
        if not self.uri.startswith("/"):
            return ""
        return posixpath.join(posixpath.dirname(_GLOB.sub("", self.uri)), "")


@lru_cache(maxsize=4096)
def _way_to(folder: str, start: str) -> str:
    way = posixpath.relpath(folder, start)
    return f"{way}/" if way == ".." or way.startswith("../") else f"./{way}/"
