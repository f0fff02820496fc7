"""What an index is made of: one JSON document, so that one write switches everything."""

import re
from dataclasses import asdict, dataclass, field
from secrets import token_hex
from typing import Any, Self

from ..core.decoding import MAX_SIDE
from ..core.entries import FieldKind
from ..core.errors import NoIndexError, StoreError, UsageError
from .base import Layout, Store
from .documents import CATALOG, read_document, write_document

FORMAT = 1


@dataclass(frozen=True)
class Settings:
    """What all of an index's vectors depend on."""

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
    """The collections that a search sees together, by descriptor."""

    settings: Settings
    collections: dict[str, CollectionInfo]

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        settings = document["settings"]
        return cls(
            Settings(**settings | {"layout": Layout(**settings["layout"])}),
            {spec: CollectionInfo(**info) for spec, info in document["collections"].items()},
        )


@dataclass
class Catalog:
    """Only the holder of the index's lease writes it."""

    name: str
    live: Generation
    pending: Generation | None = None
    """Being built beside the live one."""
    generation: int = 0
    """The highest number that a collection's name has carried."""
    retired: dict[str, float] = field(default_factory=dict)
    """Collections that searches under way may still use, with the time they were replaced."""
    sources: list[dict[str, Any]] = field(default_factory=list)
    fields: dict[str, list[FieldKind]] = field(default_factory=dict)
    """The metadata keys, each with every kind that a source has given it."""
    revision: str = ""
    """Changes with every write."""
    format: int = FORMAT

    @classmethod
    def from_json(cls, document: dict[str, Any], where: str) -> Self:
        """Undo `dataclasses.asdict`, refusing a format from the future."""
        if document["format"] > FORMAT:
            raise StoreError(
                f"The index in {where} has format {document['format']}, and this Lookalike reads "
                f"up to {FORMAT}. Upgrade Lookalike."
            )
        pending = document["pending"] and Generation.from_json(document["pending"])
        return cls(
            **document | {"live": Generation.from_json(document["live"]), "pending": pending}
        )

    def save(self, store: Store) -> None:
        """Write it, as a new revision."""
        self.revision = token_hex(8)
        write_document(store, f"{self.name}/catalog", asdict(self))


def require_valid_name(name: str) -> None:
    """Refuse a name that could not be part of a collection's or a file's."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise UsageError(
            f"An index's name has up to 64 lower-case letters, digits, - and _, unlike {name!r}."
        )


def collection_prefix(name: str) -> str:
    """What the names of an index's collections start with."""
    return f"lookalike.{name}."


def last_run_name(name: str) -> str:
    """The document that tells how an index's last run ended."""
    return f"{name}/last-run"


def read_catalog(store: Store, name: str) -> Catalog | None:
    """Read an index's catalog from a store that has the catalog collection."""
    document = read_document(store, f"{name}/catalog")
    return document and Catalog.from_json(document, store.address)


def require_catalog(store: Store, name: str) -> Catalog:
    """Read an index's catalog, or say what there is instead. It creates nothing."""
    require_valid_name(name)
    collections = store.collections()
    if CATALOG in collections and (catalog := read_catalog(store, name)):
        return catalog
    parts = (re.fullmatch(r"lookalike\.([^.]+)\.\d+\..*", each) for each in collections)
    if others := sorted({part[1] for part in parts if part} - {name}):
        raise NoIndexError(
            f"There is no index {name!r} in {store.address}, only {', '.join(others)}. "
            "Choose one with --name."
        )
    raise NoIndexError(
        f"There is no index in {store.address}. Create one with `lookalike index FOLDER`."
    )
