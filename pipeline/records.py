"""What a source says of its images, before any is read."""

from dataclasses import dataclass, field

from ..core.arrays import Floats
from ..core.entries import FieldKind, Scalar


@dataclass(slots=True)
class Record:
    """One image of a source."""

    key: str
    """The point id: see `core.entries.point_key`."""
    id: str
    """The row's own id, or else the URI."""
    uri: str
    """Canonical, and readable by `core.files.read_bytes`. Empty for a row with vectors only."""
    stamp: str | None
    """Changes when the content does. None for embedded bytes, which have to be hashed."""
    label: str | None = None
    metadata: dict[str, Scalar] = field(default_factory=dict)
    vectors: dict[str, Floats] | None = None
    """Precomputed vectors, by column."""
    shard: tuple[str, str] | None = None
    """The URI and change stamp of the shard, when its bytes are embedded in one."""


@dataclass(frozen=True)
class Failure:
    """An image, or a part of a source, that was skipped."""

    uri: str
    cause: str


@dataclass(frozen=True)
class Listing:
    """The next few thousand images of a source, at most."""

    records: list[Record] = field(default_factory=list)
    fields: dict[str, FieldKind] = field(default_factory=dict)
    """The kind of each metadata key among the records."""
    failures: list[Failure] = field(default_factory=list)
    """Rows that cannot be indexed, such as one with no path or a file that does not exist."""
    unlisted: list[Failure] = field(default_factory=list)
    """Subfolders or shards that could not be read, so that what they hold is unknown."""
