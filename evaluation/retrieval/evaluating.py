"""`evaluate`, the entry point for measuring retrieval quality."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ...core.errors import UsageError, require_range
from ...core.progress import Progress
from ...core.threads import single_threaded_libraries
from ...descriptors.specs import split_names
from ...search import Searcher
from ...search.ranking.scoring import Scorer, Weights
from ...search.rerankers.table import find_reranker
from ...store.filters import Where
from ...store.index import Index
from .image_labels import NONE
from .measures import CUTOFFS
from .protocol import LARGE, LARGE_DEPTH, Protocol
from .results import Scores
from .run import Run
from .task import prepare_task
from .trec import RunWriter

Location = str | os.PathLike[str]

_IMAGES_PER_SEARCH = 1000
"""In an embedded store, one top-100 search takes about as long as reading this many vectors."""


def evaluate(
    searcher: Searcher,
    descriptors: str | Iterable[str] | None = None,
    distances: str | Iterable[str] | None = None,
    *,
    fuse: bool = False,
    weights: Weights | None = None,
    rerank: str | None = None,
    include_self: bool = False,
    depth: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    at: int | Iterable[int] | None = None,
    group_by: str | None = None,
    where: Where | None = None,
    query_where: Where | None = None,
    query_set: Location | None = None,
    text: bool = False,
    qrels: Location | None = None,
    trec: Location | None = None,
    progress: bool | None = None,
) -> Scores:
    """Score retrieval against the index's labels, with one row per descriptor and distance.

    Each image is a query, is left out of its own results, and ranks all the others. Above 50,000
    images the default is 1,000 seeded queries at depth 100.

    Args:
        searcher: The index to use.
        descriptors: By default, all that the index has.
        distances: By default, each descriptor's own.
        fuse: Score the descriptors together, as a search does, instead of one by one.
        weights: For `fuse`: one per descriptor, or a mapping from descriptor to weight.
        rerank: `"diffusion"` or `"geometry"`, as in a search.
        include_self: Count the query among its own results, as some papers do.
        depth: Score the top hits of real searches of the store. 0 ranks every image.
        queries: Draw this many queries with `seed`. 0 uses all.
        at: The cut-offs. By default 1 to 10, and 20 to 100 in tens.
        group_by: A metadata key. Images that share the query's value are left out with it.
        where: Keep to the images that match, as in a search.
        query_where: Take the queries from the indexed images that match this instead.
        query_set: Take the queries from this folder or table instead.
        text: Take the labels' names as text queries instead, one for each label.
        qrels: A TREC file that says what is relevant, instead of the labels.
        trec: A folder to write a TREC run of each row to, with `qrels.txt`.
        progress: Whether to show a bar. By default, in a terminal or notebook.

    Example:
        `for score in evaluate(searcher): print(score.descriptor, score.map, score.precision[10])`
    """
    for name, value in (("depth", depth), ("queries", queries), ("seed", seed)):
        require_range(name, value or 0, 0)
    find_reranker(rerank)
    if weights is not None and not fuse:
        raise UsageError("Weights apply to fused descriptors. Add --fuse.")
    if include_self and group_by:
        raise UsageError("--group-by leaves the query out, so it cannot go with --include-self.")
    if query_set and query_where:
        raise UsageError("Take the queries from --query-set or from --query-where, not both.")
    if text and (query_set or query_where or group_by or include_self):
        raise UsageError(
            "With --text the queries are the labels' names, so --query-set, --query-where, "
            "--group-by and --include-self do not apply."
        )
    at = None if at is None else _checked_cutoffs(at, depth)
    query_set, qrels = (os.fspath(path) if path else None for path in (query_set, qrels))

    index = searcher.snapshot()
    specs = index.specs(descriptors)
    with Progress(progress) as bar, single_threaded_libraries():
        bar.stage("Reading labels")
        chosen = None if descriptors is None else specs
        if text and not fuse:
            usable = Scorer(index, specs, weights=[1] * len(specs), for_text=True)
            chosen = [part.collection.spec for part in usable.parts]
        families = _scorers(index, chosen, distances, fuse, weights, text)
        task = prepare_task(
            index,
            [part.collection.spec for scorers in families for part in scorers[0].parts],
            where=where,
            query_where=query_where,
            query_set=query_set,
            text=text,
            qrels=qrels,
            group_by=group_by,
            include_self=include_self,
            queries=queries,
            seed=seed,
            with_ids=bool(trec),
        )
        gallery = task.relevance.gallery
        exact = not depth
        if depth is None and len(gallery) > LARGE:
            depth = max([LARGE_DEPTH, *(at or ())])
            worth_a_scan = len(gallery) <= _IMAGES_PER_SEARCH * len(task.relevance.queries)
            exact = worth_a_scan and not index.store.shared
        usual = [k for k in CUTOFFS if not depth or k <= depth]
        at = at or usual
        writer = RunWriter(Path(trec), task.relevance) if trec else None
        run = Run(task, depth or None, exact, rerank, at, sorted({*usual, *at}), writer, bar)
        rows = [row for scorers in families for row in run.score(scorers)]

    protocol = Protocol(
        images=len(gallery),
        classes=gallery.label_count(),
        unlabelled=int(np.count_nonzero(gallery.labels == NONE)),
        queries=len(task.relevance.queries),
        eligible=task.eligible,
        without_relevant=task.without_relevant,
        seed=seed,
        depth=depth or None,
        include_self=include_self,
        group_by=task.encoder.group_by,
        rerank=rerank,
        weights=_fusion_weights(families[0][0]),
        where=_filter_text(where),
        query_where=_filter_text(query_where),
        query_set=query_set,
        qrels=qrels,
        text=text,
        exact=exact,
    )
    return Scores(rows, protocol)


def _scorers(
    index: Index,
    specs: list[str] | None,
    distances: str | Iterable[str] | None,
    fuse: bool,
    weights: Weights | None,
    text: bool,
) -> list[list[Scorer]]:
    """One scorer per row, in families that read the same vectors."""
    named = None if distances is None else list(dict.fromkeys(split_names(distances)))
    if named == []:
        raise UsageError("Name at least one distance.")
    if fuse:
        return [[Scorer(index, specs, name, weights, text) for name in named or [None]]]
    return [
        [Scorer(index, [spec], name) for name in named or index.collection(spec).info.distances]
        for spec in specs or index.ranking_descriptors
    ]


def _fusion_weights(scorer: Scorer) -> dict[str, float] | None:
    shares = {part.collection.spec: part.share for part in scorer.parts}
    return shares if len(shares) > 1 else None


def _checked_cutoffs(at: int | Iterable[int], depth: int | None) -> list[int]:
    given = list(at) if isinstance(at, Iterable) else [at]
    if not given or not all(isinstance(k, int | np.integer) and k > 0 for k in given):
        raise UsageError(f"Cut-offs are whole numbers from 1 up, not {at!r}.")
    if depth and max(given) > depth:
        raise UsageError(f"The cut-off {max(given)} lies beyond the depth of {depth}.")
    return sorted(set(map(int, given)))


def _filter_text(where: Where | None) -> str | None:
    if isinstance(where, Mapping):
        where = [f"{key}={value}" for key, value in where.items()]
    return (where if isinstance(where, str) else " and ".join(where or ())) or None
