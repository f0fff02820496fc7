"""Reading into the ledger the records that a run needs, which are seldom all of them."""

from collections.abc import Collection, Iterable, Mapping

from ...core.chunks import chunks
from ...store import tags
from ...store.index import Index
from ...store.records import Record
from ...store.sources import Source
from ...store.verification import Agreement
from .ledger import Ledger
from .spool import Spool
from .target import Target

MOST_SELECTED = 50_000
"""A run that has more rows than this to look up reads every record."""

_MOST_SELECTIONS = 4
"""Qdrant passes over every record to select some, in a fraction of the time to read them."""

_MOST_KEYS_KEPT = 500_000


class Loader:
    """Enters each record at most once. `index` is None before the first run."""

    def __init__(
        self, index: Index | None, target: Target, sources: Mapping[str, Source], ledger: Ledger
    ) -> None:
        self._index, self._target, self._sources, self._ledger = index, target, sources, ledger
        self.complete = index is None
        """Whether every record is in the ledger."""
        self.strays: Spool[tuple[str, str]] = Spool()
        """The collection and key of each point that belongs to no record."""
        self._loaded: set[str] = set()
        self._whole_sources: set[str] = set()
        self._selections = 0
        self.measuring = bool(index and target.reads_images and not index.catalog.measured)
        """Whether some images may lack their measures, so that no part can be passed over."""
        if index and (index.catalog.unfinished or target.staged or self.measuring):
            self.load_all()

    def load_all(self) -> None:
        """Enter all records. After a run that was cut short, first check the points by them."""
        if self.complete or not (index := self._index):
            return
        target, live = self._target, index.catalog.live.of_descriptors
        agreements = {
            target.bits([spec]): Agreement(index.store, info.name, target.settings.tile)
            for spec, info in target.existing.items()
            if index.catalog.unfinished or info.name not in live
        }
        self.complete = True
        for page in index.records.pages():
            behind = {bit: agreement.behind(page) for bit, agreement in agreements.items()}
            for bit, keys in behind.items():
                self._ledger.mark_behind(keys, bit)
            unmeasured = {key for key in page if self.measuring and not page[key].measures}
            self._enter(page, page if target.to_create else unmeasured.union(*behind.values()))
        for each in agreements.values():
            self.strays.extend((each.collection, key) for key in each.strays(index.records))
        self._loaded.clear()

    def load_source(self, source: str) -> None:
        """Enter the records of one source."""
        known = self._index.catalog.sources if self._index else []
        if source in self._whole_sources or source not in {each.id for each in known}:
            return
        self._whole_sources.add(source)
        if len(known) == 1:
            self.load_all()
        else:
            self.load_tagged([tags.source_tag(source)])

    def load_tagged(self, wanted: Collection[int]) -> None:
        """Enter the records that have any of these tags."""
        if self.complete or not (self._index and wanted):
            return
        self._selections += 1
        if self._selections <= _MOST_SELECTIONS and len(wanted) <= 2 * MOST_SELECTED:
            for page in self._index.records.pages(tags.tagged(wanted)):
                self._enter(page)
                if len(self._loaded) > _MOST_KEYS_KEPT:
                    break
            else:
                return
        self.load_all()

    def load_keys(self, keys: Iterable[str]) -> None:
        """Enter those of these records that exist."""
        if self._index and not self.complete:
            for chunk in chunks(keys):
                self._enter(self._index.records.fetch(chunk))

    def count(self, source: str) -> int:
        """Count the images that the index has from a source."""
        return self._index.records.count_of(source) if self._index else 0

    def _enter(self, page: Mapping[str, Record], behind: Collection[str] = ()) -> None:
        new = {key: record for key, record in page.items() if key not in self._loaded}
        if not self.complete:
            self._loaded.update(new)
        self._ledger.add_stored(new, self._sources, behind)
