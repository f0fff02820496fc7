"""What an index remembers of a source."""

from dataclasses import dataclass
from typing import Literal

LISTING_SIZE = 4096
"""The most records in one listing."""


@dataclass(frozen=True)
class Source:
    """A collection of images. Its fields are fit for JSON, and work from any working folder."""

    uri: str
    """Canonical. A folder, a file or a glob."""
    kind: Literal["folder", "table"]
    uri_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
