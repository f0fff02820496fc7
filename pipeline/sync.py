"""One run: list the sources, make a plan, and execute it or only show it."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from ..core.errors import SourceError
from ..core.progress import Progress
from ..descriptors.base import Descriptor
from ..descriptors.specs import parse_descriptor
from ..descriptors.table import KEYPOINTS
from ..store.base import Store
from ..store.catalog import Catalog
from ..store.index import Index
from .cluster import Workers
from .execution import generations
from .execution.executor import Executor
from .execution.fitting import needs_refit
from .planning.ownership import merge_sources
from .planning.plan import Plan
from .planning.planner import Planner
from .planning.target import Request, Target, choose_target
from .sources import Source
from .summary import MOST_LISTED, IncompleteRunError, Summary

log = logging.getLogger("lookalike")


@dataclass
class Sync:
    """Brings an index into line with the `named` sources, or with `all_sources`."""

    store: Store
    name: str
    request: Request
    named: Sequence[Source]
    all_sources: bool
    allow_removals: bool
    workers: Workers
    progress: Progress
    summary: Summary

    def run(self, catalog: Catalog | None) -> None:
        """Plan and execute. The caller holds the index's lease."""
        generations.drop_unused(self.store, self.name, catalog)
        with closing(self._plan(catalog)) as plan:
            if catalog and not catalog.mending and (plan.writes or catalog.unfinished):
                Index(self.store, catalog).require_whole()
            if plan.to_describe and self.workers.is_local:
                for descriptor in _descriptors(plan.target):
                    descriptor.preload(self.progress)
            Executor(
                self.store,
                self.name,
                plan,
                self.workers,
                self.progress,
                self.allow_removals,
                self.summary,
            ).run(catalog)
            if catalog and not self.request.rebuild:
                _explain_unweighted(plan.target)

    def preview(self, catalog: Catalog | None) -> None:
        """Put the plan in the summary, without writing anything."""
        index = catalog and Index(self.store, catalog)
        with closing(self._plan(catalog)) as plan:
            self.workers.close()
            self.summary.plan = list(islice(plan.steps(index), MOST_LISTED))
            self.summary.count(plan.counts)
            changed = sum(plan.counts[kind] for kind in ("updated", "moved", "removed", "held"))
            stored = plan.listed_points(self.store, catalog) if catalog else 0
            self.summary.unchanged = max(0, stored + plan.counts["entering"] - changed)
            if plan.objections:
                raise IncompleteRunError(" ".join(plan.objections), self.summary)

    def _plan(self, catalog: Catalog | None) -> Plan:
        target = choose_target(catalog, self.request)
        plan = self._plan_for(catalog, target)
        if catalog and (refit := self._to_refit(catalog, plan)):
            plan.close()
            log.warning(f"Fitting {', '.join(refit)} again, now that the index has grown.")
            plan = self._plan_for(catalog, choose_target(catalog, self.request, refit))
        for failure in plan.failures:
            self.summary.fail(failure)
        return plan

    def _plan_for(self, catalog: Catalog | None, target: Target) -> Plan:
        known = catalog.sources if catalog else []
        # A new collection needs every image, and so does one that has lost some.
        everything = self.all_sources or target.staged or bool(catalog and catalog.mending)
        sources = merge_sources(known, self.named, everything)
        if not sources.remembered:
            raise SourceError("The index has no sources left. Add one with `lookalike index`.")
        index = catalog and Index(self.store, catalog)
        planner = Planner(self.store, index, target, sources, self.workers, self.progress)
        return planner.plan(self.allow_removals)

    def _to_refit(self, catalog: Catalog, plan: Plan) -> list[str]:
        """The descriptors that were fitted on too few images, and should be fitted again now."""
        if plan.objections:
            return []
        stored = catalog.counts.get(catalog.live.records, 0)
        if catalog.unfinished:
            stored = self.store.count(catalog.live.records)
        total = stored + plan.counts["added"] - len(plan.to_remove)
        return [
            spec
            for spec, info in catalog.live.collections.items()
            if plan.target.existing.get(spec) == info and needs_refit(spec, info, stored, total)
        ]


def _descriptors(target: Target) -> list[Descriptor]:
    stored = [parse_descriptor(info.pinned) for info in target.existing.values()]
    return stored + [new.descriptor for new in target.to_create.values()]


def _explain_unweighted(target: Target) -> None:
    unused = [
        s for s in target.to_create if not target.weights[s] and s not in ("thumbnail", KEYPOINTS)
    ]
    if unused:
        log.warning(
            f"Searches use {', '.join(unused)} only when --descriptors or --weights says so, "
            "because fusing more descriptors can rank worse."
        )
