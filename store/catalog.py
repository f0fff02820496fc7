"""An index's catalog: its collections, settings and sources. One atomic write changes them all."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from secrets import token_hex
from time import time
from typing import Any, Self

from ..core.decoding import MAX_SIDE
from ..core.entries import FieldKind
from ..core.errors import StoreError, UsageError
from .base import Layout, Store
from .documents import NO_VECTOR, write_document
from .pictures import WRITER, writer_uri
from .records import Records
from .sources import Source

FORMAT = 2


@dataclass(frozen=True)
class Settings:
    """The settings that every vector of an index depends on. Changing one needs a rebuild."""

    max_side: int = MAX_SIDE
    tile: int = 0
    layout: Layout = field(default_factory=Layout)


@dataclass(frozen=True)
class CollectionInfo:
    """One descriptor's collection."""

    name: str
    pinned: str
    """The descriptor's spec with whatever it resolved to, such as a model's revision."""
    version: int
    size: int
    distances: list[str]
    """Those whose spaces are stored. The first is the default."""
    fitted_on: int | None = None
    """How many images its codebook or scales were fitted on, if it has any."""


@dataclass(frozen=True)
class Generation:
    """The collections that a search sees together."""

    settings: Settings
    collections: dict[str, CollectionInfo]
    """By descriptor."""
    weights: dict[str, float]
    """Each descriptor's weight in a search that names none."""
    records: str
    """The collection with one record per image."""
    documents: str
    """The collection with the records' aliases, and with spare copies of the shared documents."""

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        settings = document["settings"]
        return cls(
            Settings(**settings | {"layout": Layout(**settings["layout"])}),
            {spec: CollectionInfo(**info) for spec, info in document["collections"].items()},
            document["weights"],
            document["records"],
            document["documents"],
        )

    @property
    def of_descriptors(self) -> list[str]:
        """The names of the descriptors' collections."""
        return [info.name for info in self.collections.values()]

    @property
    def names(self) -> list[str]:
        """The names of all its collections."""
        return [self.records, self.documents, *self.of_descriptors]

    def open_records(self, store: Store) -> Records:
        """Return the reader and writer of its records."""
        return Records(store, self.records, self.documents)

    def create_records(self, store: Store) -> None:
        """Create the two collections that belong to no descriptor, unless they exist."""
        layout = Layout(self.settings.layout.shards, self.settings.layout.replicas)
        for name in (self.records, self.documents):
            store.create(name, 1, [NO_VECTOR], layout)


@dataclass
class Catalog:
    """The catalog of one index. Only the holder of the index's lease writes it."""

    name: str
    live: Generation
    pending: Generation | None = None
    """The generation that a rebuild is filling beside the live one."""
    generation: int = 0
    """The highest number that a collection's name has carried."""
    retired: dict[str, float] = field(default_factory=dict)
    """Collections that searches under way may still use, with the time they were replaced."""
    sources: list[Source] = field(default_factory=list)
    fields: dict[str, list[FieldKind]] = field(default_factory=dict)
    """The metadata keys, each with every kind that a source has given it."""
    counts: dict[str, int] = field(default_factory=dict)
    """The least number of points in each live collection. One that has fewer is damaged. The
    pictures of a `Writer` are left out."""
    unfinished: bool = False
    """Whether points may disagree with their records, as they do while a run is writing."""
    mending: bool = False
    """Whether damaged collections have been replaced by ones that still lack what was lost."""
    measured: bool = False
    """Whether every record has its picture's measures, and every point its size and format."""
    store: str = ""
    """The store's address when this was written, which tells that the store has since moved."""
    saved: float = 0.0
    revision: str = ""
    """Changes with every write."""
    format: int = FORMAT

    @classmethod
    def from_json(cls, document: dict[str, Any], address: str) -> Self:
        """Undo `dataclasses.asdict`, for a catalog that is now in the store or file `address`."""
        require_known_format(document, address)
        sources = [Source(**source) for source in document["sources"]]
        if document["store"] not in ("", address):
            sources = [source.beside(document["store"], address) for source in sources]
        ours = writer_uri(address, document["name"])
        sources = [replace(each, uri=ours) if each.id == WRITER else each for each in sources]
        return cls(
            **document
            | {
                "live": Generation.from_json(document["live"]),
                "pending": document["pending"] and Generation.from_json(document["pending"]),
                "sources": sources,
            }
        )

    @property
    def has_writer(self) -> bool:
        """Whether a `Writer` may add and remove pictures, which it does without the lease."""
        return any(source.id == WRITER for source in self.sources)

    def add_fields(self, fields: Mapping[str, Iterable[FieldKind]]) -> None:
        """Add to the types of value that each metadata key is known to hold."""
        for key, kinds in fields.items():
            self.fields[key] = sorted({*self.fields.get(key, []), *kinds})

    def save(self, store: Store) -> None:
        """Write it as a new revision, after a spare copy from which it can be restored."""
        self.store, self.saved, self.revision = store.address, time(), token_hex(8)
        document = asdict(self)
        write_document(store, catalog_name(self.name), document, None, self.live.documents)
        write_document(store, catalog_name(self.name), document)


def require_known_format(document: dict[str, Any], address: str) -> None:
    """Refuse a catalog that a later version of Lookalike wrote."""
    if document["format"] > FORMAT:
        raise StoreError(
            f"The index in {address} has format {document['format']}, and this Lookalike reads "
            f"up to {FORMAT}. Upgrade Lookalike."
        )


def require_valid_name(name: str) -> None:
    """Refuse a name that could not be part of a collection's or a file's."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise UsageError(
            f"An index's name has up to 64 lower-case letters, digits, - and _, unlike {name!r}."
        )


def collection_prefix(name: str) -> str:
    """What the names of an index's collections start with."""
    return f"lookalike.{name}."


def record_collections(name: str, generation: int) -> tuple[str, str]:
    """Name the collections `Generation.records` and `Generation.documents`."""
    start = f"{collection_prefix(name)}{generation}"
    return f"{start}.records", f"{start}.documents"


def catalog_name(name: str) -> str:
    """The document that is an index's catalog."""
    return f"{name}/catalog"


def restoring_name(name: str) -> str:
    """The document that exists while an export is read into an index that has no catalog yet."""
    return f"{name}/restoring"


def last_run_name(name: str) -> str:
    """The document that tells how an index's last run ended."""
    return f"{name}/last-run"
