"""What listing a source produces, before any image is read: parts, pages and rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...core.arrays import Floats
from ...core.entries import FieldKind, Value

PAGE_SIZE = 4096
"""The most rows in one page."""

LISTING_RULES = 2
"""A version number in every part's stamp. Raise it if unchanged files would give other rows."""


@dataclass(slots=True)
class Row:
    """One image of a source: a row of a table, or a file in a folder."""

    uri: str
    """Canonical, and readable by `core.files.read_bytes`. Empty for a row with vectors only."""
    stamp: str
    """Changes when the content may have. Empty for embedded bytes, which have to be hashed."""
    size: int | None = None
    """In bytes, if known without reading the image."""
    label: str | None = None
    metadata: dict[str, Value] = field(default_factory=dict)
    id: str | None = None
    """The value in the table's id column, if there is one."""
    vectors: dict[str, Floats] | None = None
    """Precomputed vectors, by column."""
    relative: bool = False
    """Whether the table gives the path relative to itself."""
    more_labels: Sequence[str] = ()
    """The labels after the first, if the table gives several."""

    def set_labels(self, labels: Sequence[str]) -> None:
        """Give it no label, one or several."""
        self.label, self.more_labels = labels[0] if labels else None, labels[1:]


@dataclass(frozen=True)
class Failure:
    """An image, or a part of a source, that was skipped."""

    uri: str
    cause: str


class File(NamedTuple):
    """A file below a source."""

    uri: str
    folder: str
    """Where it was found, relative to the source. Empty at the top."""
    name: str
    stamp: str


class Part(NamedTuple):
    """One folder of a source, without its subfolders, or one shard or archive."""

    name: str
    """Unique within the source, and unchanged if the source is moved."""
    stamp: str
    """Changes when its rows may have. Empty if that cannot be told."""
    files: list[File]


@dataclass(frozen=True)
class Page:
    """Up to `PAGE_SIZE` rows of one part."""

    part: str = ""
    rows: list[Row] = field(default_factory=list)
    fields: dict[str, FieldKind] = field(default_factory=dict)
    """The kind of each metadata key among the rows."""
    failures: list[Failure] = field(default_factory=list)
    """Rows that cannot be indexed, such as one with no path or a file that does not exist."""
    unlisted: list[Failure] = field(default_factory=list)
    """Subfolders or shards that could not be read, so that what they hold is unknown."""
    self_contained: bool = True
    """Whether an unchanged part implies unchanged rows. Not so if they point to other files."""
    warnings: list[str] = field(default_factory=list)
    """For the client to log. A page may be made on a worker, whose log the user does not see."""


class Lister(Protocol):
    """Lists one source in two steps, so that a part that has not changed need not be opened."""

    def parts(self) -> Iterator[Part | Failure]:
        """Yield the parts in a repeatable order, and a Failure for each that cannot be listed."""
        ...

    def pages(self, parts: Sequence[Part]) -> Iterator[Page]:
        """Yield at least one page for each of the parts, in order."""
        ...
