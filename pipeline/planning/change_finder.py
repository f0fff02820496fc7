"""Listing the sources, and finding the rows that differ from the index's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...core.entries import FieldKind
from ...core.errors import MissingSourceError, SourceError
from ...core.reading.signed_urls import without_secrets
from ...store.sources import EXAMPLES, Source
from ...store.tags import part_tag
from ..cluster import Workers
from ..sources import lister_of, warn_once
from ..sources.found import suffix
from ..sources.rows import Failure, Part
from ..sources.shard_files import LIST_SUFFIXES
from .comparing import Difference, KnownPart, ListingJob, compare, compare_on_worker
from .database import PlanDatabase
from .loading import MAX_LOOKUPS, Loader
from .part_versions import HAS_IMAGES, UNKNOWN, version_of
from .spool import Spool
from .target import Target

_MIN_ROWS_FOR_WORKERS = 4000
"""Changed table files are compared on local workers once they have this many indexed rows."""


@dataclass
class SourceReport:
    """How the listing of one source went."""

    source: Source
    named: bool = True
    """Whether the run was asked to sync it. If not, it was only found to be missing or empty."""
    is_gone: bool = False
    """Whether it is missing, or has become part of another folder."""
    has_images: bool = False
    failed_rows: int = 0
    problems: list[str] = field(default_factory=list)
    """Why the listing may lack images that still exist."""
    versions: dict[int, int] = field(default_factory=dict)
    """By part tag, the version that each part has once the run has done its work."""
    examples: list[str] = field(default_factory=list)
    mounts: set[str] = field(default_factory=set)

    def has_rows_in(self, part: str) -> None:
        """Note that a part lists an image."""
        self.has_images = True
        if self.versions[tag := part_tag(self.source.id, part)] != UNKNOWN:
            self.versions[tag] |= HAS_IMAGES

    def invalidate(self, part: str) -> None:
        """Have the next run compare a part again."""
        self.versions[part_tag(self.source.id, part)] = UNKNOWN


class ChangeFinder:
    """Lists sources one by one, and collects their failures, metadata keys and vector sizes."""

    def __init__(
        self,
        target: Target,
        database: PlanDatabase,
        loader: Loader,
        workers: Workers,
        skip: Sequence[str],
    ) -> None:
        self._target, self._database, self._loader = target, database, loader
        self._workers, self._skip = workers, skip
        self.failures: Spool[Failure] = Spool()
        self.fields: dict[str, set[FieldKind]] = {"image": {"text"}} if target.settings.tile else {}
        self.vector_sizes: dict[str, int] = {}
        self._examples: dict[str, str] = {}
        self._warned: set[str] = set()
        self._neural = target.neural

    def list_source(
        self, source: Source, stored: Source, indexed_versions: Mapping[int, int] | None
    ) -> SourceReport:
        """List a source, skipping the parts that still have their `indexed_versions`.

        `stored` is the source without the signature of a signed URL.
        """
        report, seen = SourceReport(stored), set()
        if indexed_versions is None:
            self._loader.load_source(source.id)
        try:
            job = ListingJob(
                self._target.settings,
                source=stored,
                lister=lister_of(source, self._skip, list(self._target.columns.values())),
                reads_images=self._target.reads_images,
            )
            changed = self._changed_parts(job, indexed_versions or {}, seen, report)
            parts = (
                KnownPart(part, self._database.fingerprints(source.id, part.name))
                for part in self._with_records(changed, indexed_versions or {}, report)
            )
            if source.kind == "table":
                self._compare_shards(job, list(parts), report)
            else:
                for part in parts:
                    self._enter(compare(job, [part]), report)
        except SourceError as error:
            report.is_gone = isinstance(error, MissingSourceError)
            report.problems.append(str(error))
            report.versions = dict.fromkeys(report.versions, UNKNOWN)
            self._loader.load_source(source.id)
        self._database.vanish_parts(source.id, but=seen)
        return report

    def expect(self, images: int) -> None:
        """Let the workers get ready while the listing goes on."""
        self._workers.expect(images, list(self._examples.values()), self._neural)

    def _changed_parts(
        self,
        job: ListingJob,
        indexed_versions: Mapping[int, int],
        seen: set[str],
        report: SourceReport,
    ) -> Iterator[Part]:
        for part in job.lister.parts():
            if isinstance(part, Failure):
                report.problems.append(_cannot_list(part))
                continue
            seen.add(part.name)
            if len(report.examples) < EXAMPLES:
                report.examples.append(job.source.place_of(without_secrets(part.files[0].uri)))
            tag = part_tag(job.source.id, part.name)
            version, before = version_of(part), indexed_versions.get(tag, UNKNOWN)
            if version != UNKNOWN and version == before & ~HAS_IMAGES:
                report.versions[tag] = before
                report.has_images |= bool(before & HAS_IMAGES)
            else:
                report.versions[tag] = version
                yield part

    def _with_records(
        self, changed: Iterator[Part], indexed_versions: Mapping[int, int], report: SourceReport
    ) -> Iterator[Part]:
        """Yield the changed parts, after loading their records and those of the parts that have
        gone.

        Once many files have changed, the records of the whole source are loaded instead.
        """
        first, files = [], 0
        for part in changed:
            first.append(part)
            files += len(part.files)
            if files > MAX_LOOKUPS or self._loader.complete:
                self._loader.load_source(report.source.id)
                break
        else:
            tags = {
                part_tag(report.source.id, part.name) for part in first
            } & indexed_versions.keys()
            self._loader.load_tagged(tags | (indexed_versions.keys() - report.versions.keys()))
        yield from first
        yield from changed

    def _compare_shards(
        self, job: ListingJob, shards: list[KnownPart], report: SourceReport
    ) -> None:
        indexed = sum(len(fingerprints) for _, fingerprints in shards)
        # A list is one large file, whose rows the client takes a page at a time.
        lists = any(suffix(part.files[0].name) in LIST_SUFFIXES for part, _ in shards)
        if lists or len(shards) < 2 or (self._workers.is_local and indexed < _MIN_ROWS_FOR_WORKERS):
            return self._enter(compare(job, shards), report)
        self._workers.expect(indexed, [shards[0].part.files[0].uri], self._neural)
        for batch, differences in self._workers.run(
            "Listing shards", compare_on_worker, job, shards, len(shards), batch_size=_batch(shards)
        ):
            if differences is None:
                [(part, _)] = batch
                failure = Failure(part.files[0].uri, "it kills its worker")
                differences = [Difference(part.name, unlisted=[failure])]
            self._enter(differences, report)
        return None

    def _enter(self, differences: Iterable[Difference], report: SourceReport) -> None:
        source = report.source
        for each in differences:
            if each.rows:
                report.has_rows_in(each.part)
            report.failed_rows += len(each.failures)
            report.problems += map(_cannot_list, each.unlisted)
            report.mounts |= set(map(source.place_of, each.mounts))
            self.failures.extend(each.failures)
            warn_once(each.warnings, self._warned)
            for name, kind in each.fields.items():
                self.fields.setdefault(name, set()).add(kind)
            self.vector_sizes = each.vector_sizes | self.vector_sizes
            if each.example:
                self._examples.setdefault(source.id, each.example)
            if each.failures or each.unlisted or not each.self_contained:
                report.invalidate(each.part)
            if each.listed:
                self._database.add_listed(each.listed)
                self.expect(self._database.listed)
            if each.unseen is not None:
                self._database.vanish(source.id, each.part, each.unseen)


def _batch(shards: Sequence[KnownPart]) -> int:
    """How many table files to compare in one task. If there are many, they are usually small."""
    return max(1, min(16, len(shards) // 256))


def _cannot_list(failure: Failure) -> str:
    return f"Cannot list {failure.uri}: {failure.cause}."
