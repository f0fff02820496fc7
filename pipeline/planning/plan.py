"""All that a run is going to do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...core.entries import FieldKind
from ...core.reading.signed_urls import without_secrets
from ...store.base import Store
from ...store.catalog import Catalog
from ...store.index import Index
from ...store.sources import Source
from ..sources.rows import Failure
from ..summary import Step
from .changes import Change
from .settled import Marks
from .spool import Spool
from .target import Target
from .updates import Removal


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Made without writing anything, and not changed by the executor. Close it after use."""

    target: Target
    sources: Sequence[Source]
    """Those to remember, with any that are about to be forgotten."""
    forgotten: frozenset[str]
    """The ids of the sources that have moved, or become part of another."""
    listed: Mapping[str, int]
    """The ids of the sources that were listed, each with how many images it has lost."""
    marks: Marks
    """As they will be, if every image can be read."""

    to_describe: Spool[Change]
    to_rewrite: Spool[Change]
    """Changes of place, stamp, label or metadata, for which no image is read."""
    to_remove: Spool[Removal]
    strays: Spool[tuple[str, str]]
    """The collection and key of each point that belongs to no image."""
    left_behind: Spool[str]
    """The images that some collection lacks, and that none of the listed rows can supply."""

    counts: Counter[str]
    """How many images, or tiles, are to be `added`, `updated`, `moved` and `removed`, how many are
    `held` back from removal, how many are `described` again, and how many changed ones are
    `entering` or `leaving` the sources that were listed."""
    failures: Spool[Failure]
    objections: Sequence[str]
    """Why removals were held back, or sources could not be listed."""
    fields: Mapping[str, set[FieldKind]]
    vector_sizes: Mapping[str, int]

    @property
    def writes(self) -> bool:
        """Whether any record or point changes."""
        work = self.to_describe, self.to_rewrite, self.to_remove, self.strays
        return any(work) or bool(self.target.to_create)

    def listed_points(self, store: Store, catalog: Catalog) -> int:
        """Count the images, or tiles, that the index has from the sources that were listed."""
        first = catalog.live.of_descriptors[0]
        if self.listed.keys() >= {source.id for source in catalog.sources}:
            return store.last_count(first)
        ids = sorted(self.listed)
        return (
            store.count(first, {"must": [{"key": "source", "match": {"any": ids}}]}) if ids else 0
        )

    def steps(self, index: Index | None) -> Iterator[Step]:
        """Spell out what happens to each image that does not stay as it is."""
        for spool in (self.to_rewrite, self.to_describe):
            for change in spool:
                update = change.unpack()
                uri = without_secrets(update.uri) or update.after.id or change.key
                if update.kind == "moved":
                    assert index and update.before
                    yield Step("move", uri, index.entry(change.key, update.before).uri)
                elif update.kind != "unchanged":
                    yield Step("add" if update.kind == "added" else "update", uri)
        yield from (Step("remove", removal.uri) for removal in self.to_remove)

    def close(self) -> None:
        """Delete the temporary files."""
        for value in vars(self).values():
            if isinstance(value, Spool):
                value.close()
