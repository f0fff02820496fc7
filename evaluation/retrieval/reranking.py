"""Applying a search's reranker to the rankings of an evaluation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from ...core.entries import Entry
from ...search.ranking.nearest import smallest
from ...search.rerankers.base import Prepared, Reranker, Shortlist
from ...store.gallery import Vectors
from .query_set import LabelQuery
from .task import Task


@dataclass(frozen=True)
class Reranking:
    """A reranker, with the queries and the gallery that it is to see."""

    reranker: Reranker
    task: Task

    def rerank_gallery(
        self, rows: slice, distances: Floats, between: Callable[[], Floats]
    ) -> Floats:
        """Return some queries' new distances, when the whole gallery fits in one shortlist."""
        relevance = self.task.relevance
        queries = list(map(self._prepared, range(len(relevance.queries))[rows]))
        keys = relevance.gallery.keys_at(slice(None))
        return self.reranker.rerank(Shortlist(keys, distances, queries, between))

    def rerank_shortlist(
        self, row: int, query: Vectors, ranking: Array, vectors_at: Callable[[Array], Vectors]
    ) -> Array:
        """Reorder the shortlist of one query's ranking. The images beyond it keep their order."""
        relevance, scorer = self.task.relevance, self.reranker.scorer
        prepared = self._prepared(row)
        proposed = relevance.gallery.positions(prepared.proposals)
        head = np.union1d(ranking[: self.reranker.depth], proposed[relevance.admits(row, proposed)])
        if not len(head):
            return ranking
        members = vectors_at(head)
        shortlist = Shortlist(
            relevance.gallery.keys_at(head),
            scorer.pairwise(query, members),
            [prepared],
            lambda: scorer.among(members),
        )
        order = smallest(self.reranker.rerank(shortlist), len(head))[0]
        rest = ranking[self.reranker.depth :]
        return np.concatenate([head[order], rest[~np.isin(rest, head)]])

    def _prepared(self, row: int) -> Prepared:
        task, queries = self.task, self.task.relevance.queries
        (key,) = queries.keys_at(slice(row, row + 1))
        query = Entry(key, key, "")
        if outside := task.outside.get(key):
            query = outside.text if isinstance(outside, LabelQuery) else outside.uri
        return self.reranker.prepare(query, None, task.filter_for(int(queries.groups[row])))
