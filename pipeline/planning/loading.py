"""Loading the records that a plan needs into its database. A small change needs only a few."""

from collections.abc import Collection, Iterable, Mapping

from ...core.chunks import chunks
from ...store import tags
from ...store.index import Index
from ...store.records import Record
from ...store.sources import Source
from ...store.verification import ConsistencyCheck
from .database import PlanDatabase
from .spool import Spool
from .target import Target

MAX_LOOKUPS = 50_000
"""With more rows than this to look up, loading every record is quicker."""

_MAX_FILTERED_SCANS = 4
"""Selecting records by tag scans them all, though several times as fast as loading them does."""

_MAX_KEYS_REMEMBERED = 500_000


class Loader:
    """Loads each record at most once. `index` is None before the first run."""

    def __init__(
        self,
        index: Index | None,
        target: Target,
        sources: Mapping[str, Source],
        database: PlanDatabase,
    ) -> None:
        self._index, self._target, self._sources, self._database = index, target, sources, database
        self.complete = index is None
        """Whether every record is in the database."""
        self.orphans: Spool[tuple[str, str]] = Spool()
        """The collection and key of each point that belongs to no record."""
        self._loaded: set[str] = set()
        self._whole_sources: set[str] = set()
        self._filtered_scans = 0
        self.measuring = bool(index and target.reads_images and not index.catalog.measured)
        """Whether some images may lack their measures, so that no part can be skipped."""
        if index and (index.catalog.unfinished or target.staged or self.measuring):
            self.load_all()

    def load_all(self) -> None:
        """Load all records. After an interrupted run, also find outdated and orphaned points."""
        if self.complete or not (index := self._index):
            return
        target, live = self._target, index.catalog.live.of_descriptors
        checks = {
            target.bits([spec]): ConsistencyCheck(index.store, info.name, target.settings.tile)
            for spec, info in target.existing.items()
            if index.catalog.unfinished or info.name not in live
        }
        self.complete = True
        for page in index.records.pages():
            outdated = {bit: check.outdated(page) for bit, check in checks.items()}
            for bit, keys in outdated.items():
                self._database.mark_outdated(keys, bit)
            unmeasured = {key for key in page if self.measuring and not page[key].measures}
            self._enter(page, page if target.to_create else unmeasured.union(*outdated.values()))
        for each in checks.values():
            self.orphans.extend((each.collection, key) for key in each.orphans(index.records))
        self._loaded.clear()

    def load_source(self, source: str) -> None:
        """Load the records of one source."""
        known = self._index.catalog.sources if self._index else []
        if source in self._whole_sources or source not in {each.id for each in known}:
            return
        self._whole_sources.add(source)
        if len(known) == 1:
            self.load_all()
        else:
            self.load_tagged([tags.source_tag(source)])

    def load_tagged(self, wanted: Collection[int]) -> None:
        """Load the records that have any of these tags. See `store/tags.py`."""
        if self.complete or not (self._index and wanted):
            return
        self._filtered_scans += 1
        if self._filtered_scans <= _MAX_FILTERED_SCANS and len(wanted) <= 2 * MAX_LOOKUPS:
            for page in self._index.records.pages(tags.tagged(wanted)):
                self._enter(page)
                if len(self._loaded) > _MAX_KEYS_REMEMBERED:
                    break
            else:
                return
        self.load_all()

    def load_keys(self, keys: Iterable[str]) -> None:
        """Load those of these records that exist."""
        if self._index and not self.complete:
            for chunk in chunks(keys):
                self._enter(self._index.records.fetch(chunk))

    def count(self, source: str) -> int:
        """Count the images that the index has from a source."""
        return self._index.records.count_of(source) if self._index else 0

    def _enter(self, page: Mapping[str, Record], outdated: Collection[str] = ()) -> None:
        new = {key: record for key, record in page.items() if key not in self._loaded}
        if not self.complete:
            self._loaded.update(new)
        self._database.add_stored(new, self._sources, outdated)
