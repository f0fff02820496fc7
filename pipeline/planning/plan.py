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
from .part_versions import PartVersions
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
    versions: PartVersions
    """The part versions to store after the run, provided that every image can be read."""

    to_describe: Spool[Change]
    to_rewrite: Spool[Change]
    """Changes of place, stamp, label or metadata, for which no image is read."""
    to_remove: Spool[Removal]
    orphans: Spool[tuple[str, str]]
    """The collection and key of each point that belongs to no image."""
    unsupplied: Spool[str]
    """The keys of outdated images that no listed row names, which this run cannot describe."""

    counts: Counter[str]
    """Numbers of images, or of tiles, under these keys.

        added, updated, moved, removed   as in the summary
        held                             kept by a guard
        described                        indexed already, and getting new vectors
        entering, leaving                joining or leaving the sources that this run lists
    """
    failures: Spool[Failure]
    objections: Sequence[str]
    """Why removals were held back, or sources could not be listed."""
    fields: Mapping[str, set[FieldKind]]
    vector_sizes: Mapping[str, int]

    @property
    def writes(self) -> bool:
        """Whether any record or point changes."""
        work = self.to_describe, self.to_rewrite, self.to_remove, self.orphans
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
        """Yield the lines of `--dry-run`: one for each image that changes."""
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
