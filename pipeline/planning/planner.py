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
from .comparing import inspect
from .guards import Verdict, is_empty, judge
from .ledger import Ledger
from .loading import Loader
from .ownership import Sources
from .plan import Plan
from .settled import Marks, read_marks, unsettle
from .spool import Spool
from .survey import SourceReport, Survey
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
        self._ledger = Ledger()
        progress.stage("Looking for changes")
        self._loader = Loader(index, target, self._by_id, self._ledger)

    def plan(self, allow_removals: bool) -> Plan:
        """Work out what the run has to do."""
        with closing(self._ledger) as ledger:
            survey = Survey(
                self._target, ledger, self._loader, self._workers, [self._store.address]
            )
            marks = {}
            if self._index and not (self._target.staged or self._loader.measuring):
                marks = read_marks(self._store, self._index.catalog)
            reports = {
                source.id: survey.list_source(source, self._by_id[source.id], marks.get(source.id))
                for source in self._sources.listed
            }
            reports |= {report.source.id: report for report in self._deserted_sources(reports)}
            self._recognise(survey, reports)
            verdicts = {
                id_: judge(each, ledger, self._loader, allow_removals)
                for id_, each in reports.items()
            }
            return self._assemble(survey, reports, verdicts, marks)

    def _deserted_sources(self, reports: dict[str, SourceReport]) -> list[SourceReport]:
        """The folders that a listed one has absorbed, and the sources that may have moved to it."""
        deserted = [SourceReport(source, departed=True) for source in self._sources.absorbed]
        for source in self._sources.remembered if self._ledger.listed else ():
            if source.id in (*reports, WRITER) or source in self._sources.absorbed:
                continue
            if problem := _why_missing(source):
                deserted.append(
                    SourceReport(source, named=False, departed=True, problems=[problem])
                )
            elif is_empty(source.uri):
                deserted.append(SourceReport(source, named=False))
        for report in deserted:
            self._loader.load_source(report.source.id)
            self._ledger.vanish_parts(report.source.id)
        return deserted

    def _recognise(self, survey: Survey, reports: dict[str, SourceReport]) -> None:
        ledger, loader = self._ledger, self._loader
        identity.load_namesakes(ledger, loader)
        for source, part, failure in identity.drop_repeated_names(ledger, self._tables):
            survey.failures.append(failure)
            reports[source].unsettle(part)
        identity.gather_touched(ledger)

        # Files may have come from a local source that the run does not list.
        unlisted = [s.id for s in self._by_id.values() if s.id not in reports and local_path(s.uri)]
        if self._target.reads_images and ledger.listed:
            migrated = ledger.value("SELECT EXISTS (SELECT * FROM stored WHERE migrated)")
            with closing(Spool[tuple[int, str]]()) as rows:
                rows.extend(identity.rows_to_inspect(ledger, unlisted, loader.complete))
                task, job = partial(inspect, migrated), Job(self._target.settings)
                for batch, found in self._workers.run("Comparing", task, job, rows, len(rows)):
                    pairs = zip(batch, found or [None], strict=True)
                    identity.enter_inspections(ledger, ((n, it) for (n, _), it in pairs if it))
        doubtful = [id_ for id_, each in reports.items() if each.problems and not each.departed]
        if unlisted:
            identity.load_copies(ledger, loader)
        identity.pair_images(ledger, unlisted, doubtful)
        identity.mark_replaced(ledger, self._tables, _departed(reports))

    def _assemble(
        self,
        survey: Survey,
        reports: dict[str, SourceReport],
        verdicts: dict[str, Verdict],
        marks: Marks,
    ) -> Plan:
        ledger, remembered = self._ledger, self._sources.remembered
        named = [verdicts[id_] for id_, report in reports.items() if report.named]
        objections = [reason for verdict in named for reason in verdict.objections]
        held = sum(verdict.held for verdict in named)
        # A new source that turned out to hold nothing would fail every later run.
        empty = {id_ for id_, each in reports.items() if not (each.has_images or each.failed_rows)}
        known = {source.id for source in self._index.catalog.sources} if self._index else set()
        objections += (
            f"{reports[id_].source.uri} holds no images."
            for id_ in sorted(empty - known)
            if not verdicts[id_].objections
        )
        # A new collection would lack the images that are held back.
        if objections and (empty >= reports.keys() or (self._target.staged and held)):
            raise SourceError(" ".join(objections))

        marks = marks | {id_: report.marks for id_, report in reports.items()}
        for source, part in identity.parts_in_doubt(ledger):
            unsettle(marks, source, part_tag(source, part))

        listed = {id_: each for id_, each in reports.items() if each.named and not each.departed}
        updates = Updates(ledger, self._index, self._target, remembered, _departed(reports))
        work = updates.work(listed)
        work.counts["held"] = held
        return Plan(
            target=self._target,
            sources=[
                _revised(source, reports.get(source.id), verdicts.get(source.id))
                for source in remembered
                if source.id not in empty - known
            ],
            forgotten=frozenset(id_ for id_ in _departed(reports) if not verdicts[id_].objections),
            listed={id_: verdicts[id_].lost for id_ in listed},
            marks=marks,
            **work._asdict(),
            strays=self._loader.strays,
            failures=survey.failures,
            objections=objections,
            fields=survey.fields,
            vector_sizes=survey.vector_sizes,
        )


def _departed(reports: dict[str, SourceReport]) -> Sequence[str]:
    return [id_ for id_, report in reports.items() if report.departed]


def _revised(source: Source, report: SourceReport | None, verdict: Verdict | None) -> Source:
    if not (report and verdict):
        return source
    return replace(
        source, examples=report.examples or source.examples, mounts=sorted(verdict.mounts)
    )


def _why_missing(source: Source) -> str | None:
    try:
        # A web server's answer to a URL without its signature would say nothing.
        if not is_web(source.uri):
            find_root(source.uri)
    except SourceError as error:
        return str(error) if isinstance(error, MissingSourceError) else None
    return None
