"""Working out what a run has to do, before anything is written."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b

from ..core.entries import FieldKind
from ..core.errors import SourceError
from ..store.base import Payload, Store
from .changes import Change
from .ledger import Ledger, Row
from .ownership import owner_of
from .records import Failure, Listing, Record
from .sources import Source, list_source
from .spool import Spool
from .summary import Summary
from .target import Target

log = logging.getLogger("lookalike")

_NEW = Row(None, None, "", 0, 0, 0, 0)
_LISTED = _NEW._replace(listed=1)


@dataclass
class SourceReport:
    """How the listing of one source went."""

    source: Source
    number: int
    listed: int = 0
    borrowed: int = 0
    """Images that it lists and another source owns."""
    problems: list[str] = field(default_factory=list)
    """Why the listing may lack images that still exist."""
    shards: set[str] = field(default_factory=set)
    """The marks of its shards of embedded images."""


class Plan:
    """Sorts every listed image into: describe it, update its payload, hash it first, or leave it.

    `known_shards` are the marks of the shards whose embedded images are all indexed as they are.
    """

    def __init__(
        self, store: Store, target: Target, sources: Sequence[Source], known_shards: set[str]
    ) -> None:
        self.changes: Spool[Change] = Spool()
        self.relabels: Spool[Change] = Spool()
        self.doubts: Spool[Change] = Spool()
        """Images embedded in a shard that changed, which may or may not have changed with it."""
        self.failures: Spool[Failure] = Spool()
        self.reports: list[SourceReport] = []
        self.fields: dict[str, set[FieldKind]] = {"image": {"text"}} if target.settings.tile else {}
        self.vector_sizes: dict[str, int] = {}
        self.examples: list[str] = []
        """An image of each source."""
        self.summary = Summary()

        self._store, self._target, self._sources = store, target, sources
        self._known_shards = known_shards
        self._everything = (1 << len(target.specs)) - 1
        self._precomputed = sum(1 << target.specs.index(spec) for spec in target.columns)
        self.ledger = Ledger(cache(lambda uri: owner_of(uri, sources)))
        for position, spec in enumerate(target.specs):
            if spec in target.existing:
                self.ledger.load(store, target.existing[spec].name, 1 << position)
        if target.replaced:
            self.ledger.load_replaced(store, target.replaced)
        self.stored = self.ledger.total()

    def add_source(self, number: int, expect: Callable[[int, Sequence[str]], None]) -> None:
        """List one of the sources, telling `expect` the work and the examples as they grow."""
        report = SourceReport(self._sources[number], number)
        self.reports.append(report)
        columns = list(self._target.columns.values())
        try:
            for listing in list_source(
                report.source, skip=[self._store.address], vector_columns=columns
            ):
                self._add_listing(listing, report)
                expect(len(self.changes) + len(self.doubts), self.examples)
        except SourceError as error:
            report.problems.append(str(error))
        if not (report.listed or report.problems):
            report.problems.append(f"{report.source.uri} holds no images.")
        if report.borrowed:
            log.warning(
                f"{report.borrowed:,} images of {report.source.uri} were indexed from another "
                "source first, and keep its labels."
            )

    def settle_doubts(self, doubts: Sequence[Change], stamps: Sequence[str | None]) -> None:
        """Sort embedded images whose bytes have now been hashed."""
        rows = self.ledger.look_up([doubt.key for doubt in doubts])
        for doubt, stamp in zip(doubts, stamps, strict=True):
            doubt.payload["stamp"] = stamp
            self._sort(doubt, rows[doubt.key])

    def close(self) -> None:
        """Delete the temporary files."""
        for part in (self.changes, self.relabels, self.doubts, self.failures, self.ledger):
            part.close()

    def _add_listing(self, listing: Listing, report: SourceReport) -> None:
        if listing.records and listing.records[0].uri and not report.listed:
            self.examples.append(listing.records[0].uri)
        report.listed += len(listing.records) + len(listing.failures)
        report.problems += (f"Cannot list {part.uri}: {part.cause}." for part in listing.unlisted)
        for failure in listing.failures:
            self.failures.append(failure)
        for name, kind in listing.fields.items():
            self.fields.setdefault(name, set()).add(kind)
        shards = {record.shard for record in listing.records if record.shard}
        marks = {shard: shard_mark(*shard) for shard in shards}
        report.shards.update(marks.values())
        known = {shard for shard, mark in marks.items() if mark in self._known_shards}

        rows = self.ledger.look_up([record.key for record in listing.records])
        claimed = []
        for record in listing.records:
            row = rows.get(record.key, _NEW)
            if row.owner not in (None, report.number):
                report.borrowed += 1
                self.summary.unchanged += 0 if row.listed else row.tiles
            elif row.listed:
                if report.source.kind == "table":
                    cause = (
                        f"the id {record.id!r} is a duplicate, and only its first row is indexed"
                    )
                    self.failures.append(Failure(record.uri or record.id, cause))
            else:
                rows[record.key] = _LISTED
                claimed.append((record.key, record.stamp))
                self._add_record(record, row, report.source, record.shard in known)
        self.ledger.mark_listed(report.number, claimed)

    def _add_record(self, record: Record, row: Row, source: Source, shard_known: bool) -> None:
        payload = _payload(record, source, bool(self._target.settings.tile))
        change = Change(record.key, payload, self._everything, row.tiles, record.vectors)
        for column, vector in (record.vectors or {}).items():
            self.vector_sizes.setdefault(column, len(vector))
        if record.stamp is None and row.held:
            if not (shard_known and row.details == payload["details"]):
                return self.doubts.append(change)
            payload["stamp"] = row.stamp
        return self._sort(change, row)

    def _sort(self, change: Change, row: Row) -> None:
        if not (row.whole and row.stamp == change.payload["stamp"]):
            return self.changes.append(change)
        details = change.payload["details"]
        todo = self._everything & ~row.held
        if details != row.details:
            todo |= self._precomputed
            self.relabels.append(change._replace(todo=self._everything & ~todo))
        if todo:
            self.changes.append(change._replace(todo=todo))
        elif details.partition("@")[0] != row.details.partition("@")[0]:
            self.summary.updated += row.tiles
        else:
            self.summary.unchanged += row.tiles
        return None


def shard_mark(uri: str, stamp: str) -> str:
    """Name one version of a shard."""
    return f"{_digest(uri)}-{_digest(stamp)}"


def shard_of_mark(mark: str) -> str:
    """The part of a mark that is the same for every version."""
    return mark.partition("-")[0]


def _payload(record: Record, source: Source, tiled: bool) -> Payload:
    metadata = {**record.metadata, "image": record.id} if tiled else record.metadata
    vectors = [vector.tobytes() for vector in (record.vectors or {}).values()]
    details = _digest(repr((source.uri, record.label, metadata, vectors)))
    payload = {"uri": record.uri, "label": record.label, "metadata": metadata}
    stamp = record.stamp
    if record.id != record.uri:
        payload["id"] = record.id
        # A row with an id of its own can come to name another file, or move within its shards.
        if record.shard:
            details = f"{details}@{_digest(record.uri)}"
        else:
            stamp = f"{stamp}@{_digest(record.uri)}"
    return payload | {"source": source.uri, "stamp": stamp, "details": details}


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
