"""Making a plan: list the sources, recognise the images, apply the guards."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

from ...core.errors import MissingSourceError, SourceError
from ...core.progress import Progress
from ...core.remote import is_web
from ...store.base import Store
from ...store.index import Index
from ...store.sources import Source
from ...store.verification import Agreement
from ..execution.extraction import Job
from ..sources.walking import find_root
from ..workers import Workers
from . import identity
from .comparing import inspect
from .guards import Verdict, is_empty, judge
from .ledger import Ledger
from .ownership import Sources
from .plan import Plan, SourcePlan
from .settled import read_marks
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
        self._sources, self._workers, self._progress = sources, workers, progress
        self._by_id = {source.id: source for source in sources.remembered}
        self._tables = [source.id for source in sources.remembered if source.kind == "table"]
        self._ledger = Ledger()
        self._strays: Spool[tuple[str, str]] = Spool()
        self._load_records = cache(self._read_index)

    def plan(self, allow_removals: bool) -> Plan:
        """Work out what the run has to do."""
        with closing(self._ledger) as ledger:
            self._progress.stage("Looking for changes")
            survey = Survey(
                self._target, ledger, self._load_records, self._workers, [self._store.address]
            )
            marks = {}
            if self._index and not self._target.staged:
                marks = read_marks(self._store, self._index.catalog)
            reports = {
                source.id: survey.list_source(source, self._by_id[source.id], marks.get(source.id))
                for source in self._sources.listed
            }
            reports |= {report.source.id: report for report in self._deserted_sources(reports)}
            self._recognise(survey, reports)
            verdicts = {id_: judge(each, ledger, allow_removals) for id_, each in reports.items()}
            return self._assemble(survey, reports, verdicts, marks)

    def _read_index(self) -> None:
        """Read the records and, after a run that was cut short, check the points against them."""
        if not (index := self._index):
            return
        target, live = self._target, index.catalog.live.of_descriptors
        agreements = {
            target.bits([spec]): Agreement(self._store, info.name, target.settings.tile)
            for spec, info in target.existing.items()
            if index.catalog.unfinished or info.name not in live
        }
        for page in index.records.pages() if agreements else ():
            for bit, agreement in agreements.items():
                self._ledger.mark_behind(agreement.behind(page), bit)
        for each in agreements.values():
            self._strays.extend((each.collection, key) for key in each.strays(index.records))
        self._ledger.load(index.records, self._by_id, all_behind=bool(target.to_create))

    def _deserted_sources(self, reports: dict[str, SourceReport]) -> list[SourceReport]:
        """The folders that a listed one has absorbed, and the sources that may have moved to it."""
        deserted = [SourceReport(source, departed=True) for source in self._sources.absorbed]
        for source in self._sources.remembered if self._ledger.listed else ():
            if source.id in reports or source in self._sources.absorbed:
                continue
            if problem := _why_missing(source):
                deserted.append(
                    SourceReport(source, named=False, departed=True, problems=[problem])
                )
            elif is_empty(source.uri):
                deserted.append(SourceReport(source, named=False))
        for report in deserted:
            self._load_records()
            self._ledger.vanish_parts(report.source.id)
        return deserted

    def _recognise(self, survey: Survey, reports: dict[str, SourceReport]) -> None:
        ledger = self._ledger
        for source, part, failure in identity.drop_repeated_names(ledger, self._tables):
            survey.failures.append(failure)
            reports[source].unsettle(part)
        identity.gather_touched(ledger)

        unlisted = self._by_id.keys() - reports.keys()
        if self._target.reads_images and ledger.listed:
            migrated = ledger.value("SELECT EXISTS (SELECT * FROM stored WHERE migrated)")
            with closing(Spool[tuple[int, str]]()) as rows:
                rows.extend(identity.rows_to_inspect(ledger, unlisted))
                task, job = partial(inspect, migrated), Job(self._target.settings)
                for batch, found in self._workers.run("Comparing", task, job, rows, len(rows)):
                    pairs = zip(batch, found or [None], strict=True)
                    identity.enter_inspections(ledger, ((n, it) for (n, _), it in pairs if it))
        doubtful = [id_ for id_, each in reports.items() if each.problems and not each.departed]
        identity.pair_images(ledger, unlisted, doubtful)
        identity.mark_replaced(ledger, self._tables, _departed(reports))

    def _assemble(
        self,
        survey: Survey,
        reports: dict[str, SourceReport],
        verdicts: dict[str, Verdict],
        marks: dict[str, set[int]],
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

        for source, part in identity.parts_in_doubt(ledger):
            if source in reports:
                reports[source].unsettle(part)
            marks.pop(source, None)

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
            listed={
                id_: SourcePlan(ledger.listings[id_], verdicts[id_].lost, each.marks, each.complete)
                for id_, each in listed.items()
            },
            marks={id_: each for id_, each in marks.items() if id_ not in reports},
            **work._asdict(),
            strays=self._strays,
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
