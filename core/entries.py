"""An indexed image: how it is named, and what is known of it besides its vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha1
from typing import Literal
from uuid import NAMESPACE_URL

Scalar = str | int | float | bool
Value = Scalar | list[Scalar]
"""What a metadata key holds. A filter matches a list if it matches any element."""
FieldKind = Literal["text", "integer", "number", "boolean", "date"]
"""The type of a metadata key, or of its elements. A date is stored as RFC 3339 text in UTC."""

Region = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of the upright picture at full size."""

_NAMESPACE = NAMESPACE_URL.bytes


def point_key(*names: str) -> str:
    """Return the UUID5 of some names, such as a source's id and a place within that source.

    It equals `str(uuid.uuid5(NAMESPACE_URL, "\\0".join(names)))`, which takes three times as long.
    """
    digits = sha1(_NAMESPACE + "\0".join(names).encode(), usedforsecurity=False).hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def tile_key(image_key: str, number: int) -> str:
    """Return the point id of an image's tile. The first tile keeps the image's own."""
    return point_key(image_key, str(number)) if number else image_key


@dataclass(frozen=True)
class Entry:
    """An indexed image, or one tile of it."""

    key: str
    """The point id, unique in the index."""
    id: str
    """The table row's own id, or else the URI. A tile's ends in `#xywh=` and its region."""
    uri: str
    label: str | None = None
    metadata: Mapping[str, Value] = field(default_factory=dict, hash=False)
    region: Region | None = None
    """Where a tile lies in its image."""
    stamp: str = field(default="", repr=False)
    """An opaque version string that changes whenever the image's content does."""
    more_labels: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """The labels after the first, for an image that has several."""

    @property
    def labels(self) -> tuple[str, ...]:
        """All its labels."""
        return () if self.label is None else (self.label, *self.more_labels)
