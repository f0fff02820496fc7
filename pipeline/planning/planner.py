"""Making a plan: list the sources, recognise the images, apply the guards."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...core.errors import MissingSourceError, SourceError
from ...core.progress import Progress
from ...core.reading.remote import is_web
from ...core.reading.uris import local_path
from ...store.base import Store
from ...store.index import Index
from ...store.pictures import WRITER
from ...store.sources import Source
from ...store.tags import part_tag
from ..cluster import Workers
from ..execution.extraction import Job
from ..sources.walking import find_root
from . import identity
from .change_finder import ChangeFinder, SourceReport
from .comparing import inspect
from .database import PlanDatabase
from .guards import RemovalDecision, decide_removals, is_empty
from .loading import Loader
from .ownership import Sources
from .part_versions import PartVersions, invalidate, read_versions
from .plan import Plan
from .spool import Spool
from .target import Target
from .updates import Updates


class Planner:
    """Makes one plan. `index` is None before the first run."""

    def __init__(
        self,
        store: Store,
        index: Index | None,
        target: Target,
        sources: Sources,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._store, self._index, self._target = store, index, target
        self._sources, self._workers = sources, workers
        self._by_id = {source.id: source for source in sources.remembered}
        self._tables = [source.id for source in sources.remembered if source.kind == "table"]
        self._database = PlanDatabase()
        progress.stage("Looking for changes")
        self._loader = Loader(index, target, self._by_id, self._database)

    def plan(self, allow_removals: bool) -> Plan:
        """Work out what the run has to do."""
        with closing(self._database) as database:
            finder = ChangeFinder(
                self._target, database, self._loader, self._workers, [self._store.address]
            )
            versions = {}
            if self._index and not (self._target.staged or self._loader.measuring):
                versions = read_versions(self._store, self._index.catalog)
            reports = {
                source.id: finder.list_source(
                    source, self._by_id[source.id], versions.get(source.id)
                )
                for source in self._sources.listed
            }
            reports |= {report.source.id: report for report in self._missing_or_absorbed(reports)}
            self._recognise(finder, reports)
            decisions = {
                id_: decide_removals(each, database, self._loader, allow_removals)
                for id_, each in reports.items()
            }
            return self._assemble(finder, reports, decisions, versions)

    def _missing_or_absorbed(self, reports: dict[str, SourceReport]) -> list[SourceReport]:
        """Report on the unlisted sources whose images may now belong to a listed one.

        Those are the folders inside a listed folder, and the sources that are missing or empty.
        """
        found = [SourceReport(source, is_gone=True) for source in self._sources.absorbed]
        for source in self._sources.remembered if self._database.listed else ():
            if source.id in (*reports, WRITER) or source in self._sources.absorbed:
                continue
            if problem := _why_missing(source):
                found.append(SourceReport(source, named=False, is_gone=True, problems=[problem]))
            elif is_empty(source.uri):
                found.append(SourceReport(source, named=False))
        for report in found:
            self._loader.load_source(report.source.id)
            self._database.vanish_parts(report.source.id)
        return found

    def _recognise(self, finder: ChangeFinder, reports: dict[str, SourceReport]) -> None:
        """Decide which new or changed rows are images that the index already has."""
        database, loader = self._database, self._loader
        identity.load_possible_matches(database, loader)
        for source, part, failure in identity.drop_repeated_names(database, self._tables):
            finder.failures.append(failure)
            reports[source].invalidate(part)
        identity.gather_touched(database)

        # Files may have come from a local source that the run does not list.
        unlisted = [s.id for s in self._by_id.values() if s.id not in reports and local_path(s.uri)]
        if self._target.reads_images and database.listed:
            migrated = database.value("SELECT EXISTS (SELECT * FROM stored WHERE migrated)")
            with closing(Spool[tuple[int, str]]()) as rows:
                rows.extend(identity.rows_to_inspect(database, unlisted, loader.complete))
                task, job = partial(inspect, migrated), Job(self._target.settings)
                for batch, found in self._workers.run("Comparing", task, job, rows, len(rows)):
                    pairs = zip(batch, found or [None], strict=True)
                    identity.enter_inspections(database, ((n, it) for (n, _), it in pairs if it))
        incomplete = [id_ for id_, each in reports.items() if each.problems and not each.is_gone]
        if unlisted:
            identity.load_copies(database, loader)
        identity.pair_images(database, unlisted, incomplete)
        identity.mark_replaced(database, self._tables, _gone_sources(reports))

    def _assemble(
        self,
        finder: ChangeFinder,
        reports: dict[str, SourceReport],
        decisions: dict[str, RemovalDecision],
        versions: PartVersions,
    ) -> Plan:
        """Turn the database into a plan, or raise `SourceError` if the run must not start."""
        database, remembered = self._database, self._sources.remembered
        named = [decisions[id_] for id_, report in reports.items() if report.named]
        objections = [reason for decision in named for reason in decision.objections]
        held = sum(decision.held for decision in named)
        # A new source that turned out to hold nothing would fail every later run.
        empty = {id_ for id_, each in reports.items() if not (each.has_images or each.failed_rows)}
        known = {source.id for source in self._index.catalog.sources} if self._index else set()
        objections += (
            f"{reports[id_].source.uri} holds no images."
            for id_ in sorted(empty - known)
            if not decisions[id_].objections
        )
        # A new collection would lack the images that are held back.
        if objections and (empty >= reports.keys() or (self._target.staged and held)):
            raise SourceError(" ".join(objections))

        versions = versions | {id_: report.versions for id_, report in reports.items()}
        for source, part in identity.parts_to_compare_again(database):
            invalidate(versions, source, part_tag(source, part))

        listed = {id_: each for id_, each in reports.items() if each.named and not each.is_gone}
        updates = Updates(database, self._index, self._target, remembered, _gone_sources(reports))
        work = updates.work(listed)
        work.counts["held"] = held
        return Plan(
            target=self._target,
            sources=[
                _revised(source, reports.get(source.id), decisions.get(source.id))
                for source in remembered
                if source.id not in empty - known
            ],
            forgotten=frozenset(
                id_ for id_ in _gone_sources(reports) if not decisions[id_].objections
            ),
            listed={id_: decisions[id_].lost for id_ in listed},
            versions=versions,
            **work._asdict(),
            orphans=self._loader.orphans,
            failures=finder.failures,
            objections=objections,
            fields=finder.fields,
            vector_sizes=finder.vector_sizes,
        )


def _gone_sources(reports: dict[str, SourceReport]) -> Sequence[str]:
    return [id_ for id_, report in reports.items() if report.is_gone]


def _revised(
    source: Source, report: SourceReport | None, decision: RemovalDecision | None
) -> Source:
    """Return a source with the example images and mount points that this run has found."""
    if not (report and decision):
        return source
    return replace(
        source, examples=report.examples or source.examples, mounts=sorted(decision.mounts)
    )


def _why_missing(source: Source) -> str | None:
    try:
        # A web server's answer to a URL without its signature would say nothing.
        if not is_web(source.uri):
            find_root(source.uri)
    except SourceError as error:
        return str(error) if isinstance(error, MissingSourceError) else None
    return None
