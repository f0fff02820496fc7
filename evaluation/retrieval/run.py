"""Scoring each descriptor and distance: rank blocks of queries in parallel, and measure them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...core.arrays import Array
from ...core.progress import Progress
from ...core.threads import in_parallel
from ...search.ranking.scoring import Scorer
from ...search.rerankers.table import find_reranker
from ...store.gallery import Vectors
from .examples import extremes
from .image_labels import NONE
from .measures import Measures, measure
from .rankers import ExhaustiveRanker, SearchRanker, fetch_vectors, load_vectors
from .reranking import Reranking
from .scores import TOP, PerQuery, Score
from .task import Task
from .trec import RUN_DEPTH, RunWriter


@dataclass(frozen=True)
class Run:
    """The settings that every row of the results table shares."""

    task: Task
    depth: int | None
    exact: bool
    """Whether to compare with every image instead of searching the store. True if no `depth`."""
    rerank: str | None
    at: Sequence[int]
    cutoffs: Sequence[int]
    """`at`, plus the default cut-offs, which the curves and the mean of P@1 to P@10 need."""
    trec: RunWriter | None
    bar: Progress

    def score(self, scorers: Sequence[Scorer]) -> Iterator[Score]:
        """Yield a score for each scorer. They share descriptors, whose vectors are read once."""
        task, vectors = self.task, None
        if self.exact:
            self.bar.stage(f"Reading {scorers[0].descriptor}")
            vectors = load_vectors(scorers[0], task.relevance.gallery, task.where)
        for scorer in scorers:
            self.bar.stage(f"{scorer.descriptor} {scorer.distance}", len(task.relevance.queries))
            yield self._summary(scorer, *self._measure(scorer, vectors))

    def _measure(self, scorer: Scorer, vectors: Vectors | None) -> tuple[Measures, Array]:
        task, relevance = self.task, self.task.relevance
        method = find_reranker(self.rerank)
        reranking = method and Reranking(method(scorer), task)
        if vectors:
            ranker = ExhaustiveRanker(scorer, relevance, vectors, self.depth, reranking)
        else:
            assert self.depth
            ranker = SearchRanker(scorer, relevance, task.filter_for, self.depth, reranking)
        kept = (self.depth or RUN_DEPTH) if self.trec else TOP
        measures, tops = [], []

        def measure_block(start: int) -> tuple[Measures, Array]:
            rows = slice(start, start + ranker.block)
            rankings = ranker(rows, self._query_vectors(scorer, vectors, rows))
            found = measure(relevance.judge(rows, rankings), relevance.counts[rows], self.cutoffs)
            return found, rankings[:, :kept].copy()

        def rankings() -> Iterator[Array]:
            starts = range(0, len(relevance.queries), ranker.block)
            for found, block in in_parallel(measure_block, starts):
                measures.append(found)
                tops.append(block[:, :TOP].copy())
                self.bar.advance(len(block))
                yield block

        if self.trec:
            name = ".".join(filter(None, [scorer.descriptor, scorer.distance, self.rerank]))
            self.trec.write(name, chain.from_iterable(rankings()))
        else:
            deque(rankings(), maxlen=0)
        return Measures.joined(measures), np.concatenate(tops)

    def _query_vectors(self, scorer: Scorer, gallery: Vectors | None, rows: slice) -> Vectors:
        task, own = self.task, self.task.relevance.own[rows]
        if task.described:
            return [task.described[part.collection.spec][rows] for part in scorer.parts]
        if gallery and (own != NONE).all():
            return [matrix[own] for matrix in gallery]
        return fetch_vectors(scorer, task.relevance.queries.keys_at(rows))

    def _summary(self, scorer: Scorer, measures: Measures, tops: Array) -> Score:
        task, relevance = self.task, self.task.relevance
        labels, hit_labels = relevance.queries.labels, relevance.labels_at(tops)
        per_query = PerQuery(measures, self.cutoffs, task.classes, labels, hit_labels)
        best, worst = extremes(task, measures.average_precision, tops)
        return Score(
            **vars(per_query.means(self.at)[0]),
            descriptor=scorer.descriptor,
            distance=scorer.distance,
            per_query=per_query,
            best=best,
            worst=worst,
        )
