"""Carrying out a plan, in such a way that the run can be killed at any moment.

The catalog is flagged `unfinished` before the first write, and the flag is cleared after the last.
A run that finds it set compares every point with its record, and redoes what differs.
"""

import time
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, groupby
from operator import itemgetter

from ...core.chunks import chunks
from ...core.errors import SourceError
from ...core.progress import Progress
from ...descriptors.specs import canonical_spec
from ...store.base import Store
from ...store.catalog import Catalog, CollectionInfo, Generation, record_collections
from ...store.collection import Collection, Encoding
from ...store.pictures import Pictures
from ...store.tags import part_tag
from ..cluster import Workers
from ..planning.guards import too_many
from ..planning.part_versions import PartVersions, invalidate, read_versions, write_versions
from ..planning.plan import Plan
from ..planning.spool import Spool
from ..sources.rows import Failure
from ..summary import IncompleteRunError, Summary
from . import generations
from .catching_up import catch_up
from .extraction import Job, extract
from .fitting import fit
from .outcome import Outcome, Skipped


@dataclass
class Executor:
    """Brings an index into line with a plan. The caller holds the index's lease."""

    store: Store
    name: str
    plan: Plan
    workers: Workers
    progress: Progress
    allow_removals: bool
    summary: Summary
    _skipped: Spool[Skipped] = field(default_factory=Spool)
    _removed: dict[str, int] = field(default_factory=dict)
    """The images that were removed although the plan did not say so, with their tile counts."""

    def run(self, catalog: Catalog | None) -> None:
        """Execute the plan on the index that `catalog` describes, or on a new one."""
        plan, as_found = self.plan, asdict(catalog) if catalog else {}
        with closing(self._skipped):
            encodings, generation, number = self._collections(catalog)
            catalog = catalog or Catalog(self.name, generation, measured=plan.target.reads_images)
            catalog = self._begin(catalog, generation, number)
            for collection, orphans in groupby(plan.orphans, itemgetter(0)):
                for chunk in chunks(key for _, key in orphans):
                    self.store.delete(collection, chunk)
            self._write(generation, encodings)
            self.workers.close()
            objections = [*plan.objections, *self._remove(catalog)]
            if as_found.get("unfinished"):
                records = generation.open_records(self.store)
                for page in records.pages():
                    records.write_aliases(records.wrong_aliases(page))
            self._finish(catalog, generation, encodings, as_found)
        summary = self.summary
        indexed = summary.added + summary.updated + summary.moved + summary.unchanged
        if not (objections or indexed or summary.removed) and summary.failed:
            first = summary.failures[0]
            objections = [f"No image could be read. {first.uri}: {first.cause}."]
        if objections:
            raise IncompleteRunError(" ".join(objections))

    def _collections(self, catalog: Catalog | None) -> tuple[list[Encoding], Generation, int]:
        """Open the collections that exist, and fit and create the others."""
        target = self.plan.target
        number = generations.next_generation(self.store, self.name, catalog)
        encodings = [
            Collection(self.store, spec, target.existing[spec])
            if spec in target.existing
            else self._fitted(spec, generations.collection_name(self.name, number, position, spec))
            for position, spec in enumerate(target.specs)
        ]
        records = record_collections(self.name, number)
        if catalog:
            records = catalog.live.records, catalog.live.documents
        collections = {encoding.spec: encoding.info for encoding in encodings}
        generation = Generation(target.settings, collections, target.weights, *records)
        if not catalog:
            generation.create_records(self.store)
        elif replicas := target.settings.layout.replicas:
            # A rebuild keeps these two collections, and may have asked for more replicas.
            for name in records:
                self.store.replicate(name, replicas)
        for encoding in encodings:
            if encoding.spec in target.to_create:
                generations.create_collection(self.store, encoding, generation)
        return encodings, generation, number if target.to_create else 0

    def _fitted(self, spec: str, collection: str) -> Encoding:
        """Return a new collection's encoding, with its codebook and scales fitted if it has any."""
        plan = self.plan
        new = plan.target.to_create[spec]
        descriptor = new.descriptor
        if descriptor.column and not descriptor.size:
            if descriptor.column not in plan.vector_sizes:
                raise SourceError(f"No row has a vector in the column {descriptor.column!r}.")
            descriptor = descriptor.sized(plan.vector_sizes[descriptor.column])
        pinned = canonical_spec(spec, descriptor)
        info = CollectionInfo(
            collection, pinned, descriptor.version, descriptor.size, new.distances
        )
        return fit(Encoding(spec, info, {}), plan.to_describe, plan.target.settings, self.workers)

    def _begin(self, catalog: Catalog, generation: Generation, number: int) -> Catalog:
        """Save the collections and sources in the catalog, before any record refers to them."""
        plan = self.plan
        catalog.generation = max(catalog.generation, number)
        catalog.pending = generation if plan.target.staged else None
        catalog.sources = list(plan.sources)
        catalog.add_fields(plan.fields)
        if catalog.has_writer:
            Pictures(self.store, self.name).create(generation.settings.layout)
        if plan.writes or not catalog.revision:
            shrinking = plan.counts["described"] if generation.settings.tile else 0
            generations.expect_removals(catalog, shrinking + len(plan.orphans))
            catalog.save(self.store)
            generations.index_filters(self.store, catalog, generation)
        return catalog

    def _write(self, generation: Generation, encodings: list[Encoding]) -> None:
        """Rewrite the records that need no reading, and then describe images on the workers."""
        plan, records = self.plan, generation.open_records(self.store)
        job = Job(generation.settings, encodings, (generation.records, generation.documents))

        def take(outcome: Outcome) -> None:
            if outcome.records:  # Workers that push leave nothing to write.
                outcome.write_to(records, generation.settings.tile)
            self.summary.count(outcome.counts)
            for each in outcome.skipped:
                self.summary.fail(Failure(each.update.uri or str(each.update.after.id), each.cause))
                self._skipped.append(each)

        if plan.to_rewrite:
            self.progress.stage("Updating records", len(plan.to_rewrite))
        for changes in chunks(plan.to_rewrite):
            take(extract(job, changes))
            self.progress.advance(len(changes))
        if self.store.shared:
            job = replace(job, push_to=self.store.address, fence=self.store.fence)
        for batch, outcome in self.workers.run(
            "Indexing", extract, job, plan.to_describe, len(plan.to_describe)
        ):
            if outcome is None:
                crashed = Skipped(batch[0].key, batch[0].unpack(), "it kills its worker", False)
                outcome = Outcome(skipped=[crashed])
            take(outcome)

    def _remove(self, catalog: Catalog) -> list[str]:
        """Delete the images that have gone or become corrupt. Return the objections to any held."""
        plan, objections, guarded = self.plan, [], set()
        # A read error may be temporary, so the image keeps its old vectors. It is lost only if its
        # content is bad, or if those vectors are in collections that are being replaced.
        lost = Counter(
            listing.source
            for each in self._skipped
            if each.update.before and (each.bad_content or plan.target.staged)
            for listing in each.update.after.listings
        )
        for source in plan.sources if not self.allow_removals else ():
            if source.id in plan.listed and lost[source.id]:
                gone = lost[source.id] + plan.listed[source.id]
                stored = catalog.live.open_records(self.store).count_of(source.id)
                if reason := too_many(gone, stored, source.uri, gone >= stored):
                    objections.append(reason)
                    guarded.add(source.id)
        if objections and plan.target.staged:
            raise IncompleteRunError(f"{' '.join(objections)} The index was not switched over.")

        self._removed = {
            each.key: each.update.tiles
            for each in self._skipped
            if each.update.before
            and each.bad_content
            and not guarded & {listing.source for listing in each.update.after.listings}
        }
        if catalog.mending and self.allow_removals:
            self._removed |= dict.fromkeys(self._still_outdated(), 1)
        if records := len(plan.to_remove) + len(self._removed):
            points = plan.counts["removed"] + sum(self._removed.values())
            generations.expect_removals(catalog, max(points, records))
            catalog.save(self.store)
            for images in chunks(chain((each.key for each in plan.to_remove), self._removed)):
                generations.delete_images(self.store, catalog, images)
            self.summary.removed += points
        return objections

    def _still_outdated(self) -> list[str]:
        """The keys of the images that some collection still lacks, now that the work is done."""
        failed = (each.key for each in self._skipped if each.update.outdated)
        return [key for key in chain(self.plan.unsupplied, failed) if key not in self._removed]

    def _finish(
        self, catalog: Catalog, generation: Generation, encodings: list[Encoding], as_found: object
    ) -> None:
        """Build the graphs, make the generation live, and complete the catalog and the summary."""
        plan, summary = self.plan, self.summary
        outdated = self._still_outdated()
        if outdated and catalog.mending:
            raise IncompleteRunError(
                f"{len(outdated):,} images are still missing from the index, because their files "
                "cannot be read. Run `lookalike check --repair` again once they can, or add "
                "--allow-removals to do without them."
            )
        if (
            plan.target.staged
            and summary.failed
            and not self.store.count(generation.of_descriptors[0])
        ):
            first = summary.failures[0]
            raise IncompleteRunError(
                f"No image could be read, so the index was not switched over. {first.uri}: "
                f"{first.cause}."
            )
        start = time.perf_counter()
        # Even a run without changes builds what writers and searches have asked for meanwhile.
        generations.build_graphs(self.store, catalog, generation, self.progress.stage)
        summary.graph_seconds = time.perf_counter() - start

        versions = self._versions_after_run()
        if catalog.unfinished or versions != read_versions(self.store, catalog):
            write_versions(self.store, catalog, versions)
        in_use = {
            listing.source
            for each in self._skipped
            if each.update.before and each.key not in self._removed
            for listing in each.update.before.listings
        }
        catalog.sources = [s for s in catalog.sources if s.id not in plan.forgotten - in_use]
        if catching_up := plan.target.staged and catalog.has_writer:
            catch_up(self.store, catalog, generation, encodings)
        generations.switch(catalog, generation)
        if catalog.unfinished:
            generations.count_points(self.store, catalog)
        catalog.unfinished, catalog.mending = bool(outdated), False
        catalog.measured = plan.target.reads_images and (
            catalog.measured or (not outdated and self._all_measured(generation))
        )
        if asdict(catalog) != as_found or catalog.store != self.store.address:
            catalog.save(self.store)
        if catching_up:
            catch_up(self.store, catalog, generation, encodings)
        generations.drop_unused(self.store, self.name, catalog)

        stale = sum(
            each.update.tiles
            for each in self._skipped
            if each.key not in self._removed and not plan.target.staged
        )
        changed = summary.added + summary.updated + summary.moved + stale + plan.counts["held"]
        summary.unchanged = max(
            0, plan.listed_points(self.store, catalog) + plan.counts["leaving"] - changed
        )

    def _all_measured(self, generation: Generation) -> bool:
        pages = generation.open_records(self.store).pages()
        return all(record.measures for page in pages for record in page.values())

    def _versions_after_run(self) -> PartVersions:
        """The plan's part versions, with those invalidated in which an image failed."""
        plan = self.plan
        versions = {
            id_: dict(each) for id_, each in plan.versions.items() if id_ not in plan.forgotten
        }
        for each in self._skipped:
            before = each.update.before.listings if each.update.before else ()
            for listing in (*before, *each.update.after.listings):
                invalidate(versions, listing.source, part_tag(listing.source, listing.part))
        return versions
