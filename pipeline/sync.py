"""One run, from the plan to the switch.

Every step can be cut short. Points carry the stamps of what they were made from, so the next run's
plan finds whatever is missing, stale or half-written.
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain

from ..core.chunks import chunks
from ..core.errors import SourceError
from ..core.progress import Progress
from ..core.uris import embedded_row
from ..descriptors.learned.column import Column
from ..descriptors.specs import canonical_spec, parse_descriptor
from ..store.base import Store
from ..store.catalog import Catalog, CollectionInfo, Generation, read_catalog
from ..store.collection import Collection, Encoding
from . import generations
from .changes import point_keys
from .extraction import Job, Outcome, Skipped, extract, hash_images
from .fitting import fit, outgrown
from .guards import objection
from .known_shards import KnownShards
from .ownership import merge_sources
from .plan import Plan, shard_mark, shard_of_mark
from .records import Failure
from .sources import Source
from .spool import Spool
from .summary import IncompleteRunError, Summary
from .target import Request, Target, choose_target
from .workers import Workers

log = logging.getLogger("lookalike")


@dataclass
class Sync:
    """Brings an index into line with its sources. The caller holds the index's lease."""

    store: Store
    name: str
    workers: Workers
    progress: Progress
    check_lease: Callable[[], None]
    allow_removals: bool
    summary: Summary

    def run(self, request: Request, named: Sequence[Source], all_sources: bool) -> None:
        """Sync the named sources, and with `all_sources` those that the index remembers too."""
        catalog = read_catalog(self.store, self.name)
        generations.sweep(self.store, self.name, catalog)
        remembered = [Source(**source) for source in catalog.sources] if catalog else []
        sources, chosen = merge_sources(remembered, [*remembered, *named] if all_sources else named)
        if not sources:
            raise SourceError("The index has no sources left. Add one with `lookalike index`.")
        known_shards = KnownShards(self.store, self.name)

        target = choose_target(catalog, request)
        plan = self._plan(target, sources, chosen, known_shards)
        if refit := self._outgrown(catalog, target, plan):
            plan.close()
            log.warning(f"Fitting {', '.join(refit)} again, now that the index has grown.")
            target = choose_target(catalog, request, refit)
            plan = self._plan(target, sources, chosen, known_shards)

        with closing(plan), closing(Spool[Skipped]()) as skipped:
            self._require_work(plan, target)
            known = known_shards.all()
            known_shards.replace({each.source.uri: each.shards & known for each in plan.reports})
            self._settle_doubts(plan, target)
            encodings = self._encodings(catalog, target, plan)
            generation = Generation(target.settings, {e.spec: e.info for e in encodings})
            catalog = self._begin(catalog, target, generation, plan, sources)
            self._relabel(plan, generation)
            self._describe(plan, target, encodings, skipped)
            self.workers.close()
            objections = self._remove(plan, target, generation, skipped)
            self._finish(catalog, generation, plan)
            known_shards.replace(_settled_shards(plan, skipped))
        if objections:
            raise IncompleteRunError(" ".join(objections))

    def _plan(
        self, target: Target, sources: list[Source], chosen: list[int], known: KnownShards
    ) -> Plan:
        self.progress.stage("Looking for changes")
        plan = Plan(self.store, target, sources, known.all())
        neural = any(parse_descriptor(spec).neural for spec in target.specs)
        for number in range(len(sources)) if target.staged else chosen:
            plan.add_source(number, partial(self.workers.expect, neural=neural))
        return plan

    def _outgrown(self, catalog: Catalog | None, target: Target, plan: Plan) -> list[str]:
        if not catalog or any(report.problems for report in plan.reports):
            return []
        gone = sum(plan.ledger.counts(report.number)[1] for report in plan.reports)
        return [
            spec
            for spec, info in catalog.live.collections.items()
            if target.existing.get(spec) == info
            and outgrown(spec, info, plan.stored, plan.ledger.total() - gone)
        ]

    def _require_work(self, plan: Plan, target: Target) -> None:
        """Stop, with nothing changed, if no source is usable or a new collection would lack one."""
        for failure in plan.failures:
            self.summary.fail(failure)
        unusable = not any(report.listed for report in plan.reports)
        for report in plan.reports:
            at_stake = target.staged and plan.ledger.counts(report.number)[1]
            if (unusable or at_stake) and (
                reason := objection(report, plan.ledger, 0, self.allow_removals)
            ):
                raise SourceError(reason)

    def _settle_doubts(self, plan: Plan, target: Target) -> None:
        job = Job(target.settings)
        for batch, stamps in self.workers.run(
            "Comparing", hash_images, job, plan.doubts, len(plan.doubts)
        ):
            plan.settle_doubts(batch, stamps or [None] * len(batch))
        self.summary.updated += plan.summary.updated
        self.summary.unchanged += plan.summary.unchanged

    def _encodings(self, catalog: Catalog | None, target: Target, plan: Plan) -> list[Encoding]:
        """Open the collections that exist, and fit and create the others."""
        encodings: list[Encoding] = []
        for position, spec in enumerate(target.specs):
            if spec in target.existing:
                encodings.append(Collection(self.store, spec, target.existing[spec]))
                continue
            wish = target.wishes[spec]
            descriptor = wish.descriptor
            if isinstance(descriptor, Column) and not descriptor.size:
                if descriptor.name not in plan.vector_sizes:
                    raise SourceError(f"No row has a vector in the column {descriptor.name!r}.")
                descriptor = replace(descriptor, size=plan.vector_sizes[descriptor.name])
            info = CollectionInfo(
                generations.collection_name(self.name, catalog, position, spec),
                canonical_spec(spec, descriptor),
                descriptor.version,
                descriptor.size,
                wish.distances,
            )
            encoding = fit(Encoding(spec, info, {}), plan.changes, target.settings, self.workers)
            self.check_lease()
            generations.create_collection(self.store, encoding, target.settings.layout)
            encodings.append(encoding)
        return encodings

    def _begin(
        self,
        catalog: Catalog | None,
        target: Target,
        generation: Generation,
        plan: Plan,
        sources: list[Source],
    ) -> Catalog:
        """Enter the collections and sources in the catalog, before any point needs them."""
        catalog = catalog or Catalog(self.name, generation)
        before = asdict(catalog)
        catalog.generation += bool(target.wishes)
        catalog.pending = generation if target.staged else None
        # A new source that turned out to hold nothing would fail every later run.
        empty = {report.source.uri for report in plan.reports if not report.listed}
        empty -= {source["uri"] for source in catalog.sources}
        catalog.sources = [asdict(source) for source in sources if source.uri not in empty]
        for key, kinds in plan.fields.items():
            catalog.fields[key] = sorted({*catalog.fields.get(key, []), *kinds})
        if asdict(catalog) != before:
            self._save(catalog)
            generations.index_filters(self.store, catalog, generation)
        return catalog

    def _relabel(self, plan: Plan, generation: Generation) -> None:
        for changes in chunks(plan.relabels):
            self.check_lease()
            for position, info in enumerate(generation.collections.values()):
                payloads = {
                    key: change.payload
                    for change in changes
                    if change.todo >> position & 1
                    for key in point_keys([(change.key, change.stored_tiles)])
                }
                self.store.update_payloads(info.name, payloads)

    def _describe(
        self, plan: Plan, target: Target, encodings: list[Encoding], skipped: Spool[Skipped]
    ) -> None:
        push_to = self.store.address if self.store.shared else None
        job = Job(target.settings, encodings, push_to, self.store.fence)
        for batch, outcome in self.workers.run(
            "Indexing", extract, job, plan.changes, len(plan.changes)
        ):
            self.check_lease()
            outcome = outcome or Outcome(skipped=[Skipped(batch[0], "it kills its worker", False)])
            if not job.push_to:
                outcome.write_to(self.store, job)
            self.summary.added += outcome.added
            self.summary.updated += outcome.updated
            self.summary.removed += len(outcome.surplus)
            for image in outcome.skipped:
                payload = image.change.payload
                self.summary.fail(Failure(payload["uri"] or payload["id"], image.cause))
                if image.change.stored_tiles:
                    skipped.append(image)

    def _remove(
        self, plan: Plan, target: Target, generation: Generation, skipped: Spool[Skipped]
    ) -> list[str]:
        """Delete what has gone, source by source. Return the reasons for what was kept."""

        def lost(source: Source) -> Iterable[tuple[str, int]]:
            # Old vectors outlast a failed read, which may pass, unless the collection is replaced.
            return (
                (image.change.key, image.change.stored_tiles)
                for image in skipped
                if image.change.payload["source"] == source.uri
                and (image.bad_content or target.staged)
            )

        objections = []
        for report in plan.reports:
            losses = sum(1 for _ in lost(report.source))
            if reason := objection(report, plan.ledger, losses, self.allow_removals):
                if target.staged and losses:
                    raise IncompleteRunError(f"{reason} The index was not switched over.")
                objections.append(reason)
                continue
            for images in chunks(chain(plan.ledger.unlisted(report.number), lost(report.source))):
                self.check_lease()
                keys = point_keys(images)
                for info in generation.collections.values():
                    self.store.delete(info.name, keys)
                self.summary.removed += len(keys)
        return objections

    def _finish(self, catalog: Catalog, generation: Generation, plan: Plan) -> None:
        summary = self.summary
        if summary.failed and not (summary.added or summary.updated or summary.unchanged):
            first = summary.failures[0]
            raise IncompleteRunError(f"No image could be read. {first.uri}: {first.cause}.")
        start = time.perf_counter()
        generations.build_graphs(self.store, catalog, generation, self.progress.stage)
        summary.graph_seconds = time.perf_counter() - start
        if catalog.pending or summary.added or summary.removed or summary.updated or plan.relabels:
            generations.switch(catalog, generation)
            self._save(catalog)
        generations.sweep(self.store, self.name, catalog)

    def _save(self, catalog: Catalog) -> None:
        self.check_lease()
        catalog.save(self.store)


def _settled_shards(plan: Plan, skipped: Iterable[Skipped]) -> dict[str, set[str]]:
    """Each source's shards, but for those with an image whose old vectors may have stayed."""
    rows = (embedded_row(image.change.payload["uri"]) for image in skipped)
    unsettled = {shard_of_mark(shard_mark(row.shard, "")) for row in rows if row}
    return {
        report.source.uri: {mark for mark in report.shards if shard_of_mark(mark) not in unsettled}
        for report in plan.reports
        if not report.problems
    }
