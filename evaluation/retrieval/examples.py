"""The queries that did best and worst, for a report to show."""

import numpy as np

from ...core.arrays import Array
from .image_labels import NONE
from .scores import Example
from .task import Task

_SHOWN = 5


def extremes(
    task: Task, average_precision: Array, tops: Array
) -> tuple[list[Example], list[Example]]:
    """Return the best and the worst queries, from different classes where there are enough."""
    relevance = task.relevance
    order = np.argsort(-average_precision, kind="stable")
    best = _from_different_classes(order[: (len(order) + 1) // 2], relevance.queries.labels)
    worst = _from_different_classes(order[(len(order) + 1) // 2 :][::-1], relevance.queries.labels)
    hits = {row: relevance.gallery.keys_at(tops[row][tops[row] != NONE]) for row in best + worst}
    queries = dict(zip(hits, relevance.queries.keys_at(np.array(list(hits))), strict=True))
    entries = task.index.fetch(list(set(queries.values()).union(*hits.values())))

    def examples(rows: list[int]) -> list[Example]:
        found = []
        for row in rows:
            query = task.outside.get(queries[row]) or entries.get(queries[row])
            # An image can be removed from the index while it is being evaluated.
            if query and all(key in entries for key in hits[row]):
                relevant = relevance.judge(slice(row, row + 1), tops[row : row + 1])[0].tolist()
                shown = [entries[key] for key in hits[row]]
                score = float(average_precision[row])
                found.append(Example(query, score, shown, relevant[: len(shown)]))
        return found

    return examples(best), examples(worst)


def _from_different_classes(rows: Array, labels: Array) -> list[int]:
    """Take the first few rows, preferring those whose label has not yet appeared."""
    repeats = np.ones(len(rows), bool)
    repeats[np.unique(labels[rows], return_index=True)[1]] = False
    return rows[np.sort(np.argsort(repeats, kind="stable")[:_SHOWN])].tolist()
