"""Grouping the hits of a tiled index by the image that they are cut from."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from .hits import Hits
from .queries import Query

Answer = TypeVar("Answer", bound=Hits)

_GROWTH = 4


def best_tile_of_each_image(
    ask: Callable[[Sequence[Query], int], list[Answer]], queries: Sequence[Query], k: int
) -> list[Answer]:
    """Return, for each query, the best tile of each of its `k` nearest images.

    `ask(queries, depth)` searches for tiles. It is repeated with a growing depth, until the hits
    cover `k` images or the index has no more.
    """
    answers: dict[int, Answer] = {}
    depth = k
    while waiting := [row for row in range(len(queries)) if row not in answers]:
        depth *= _GROWTH
        for row, hits in zip(waiting, ask([queries[row] for row in waiting], depth), strict=True):
            best = {}
            for hit in hits:
                best.setdefault(hit.metadata["image"], hit)
            if len(best) >= k or len(hits) < depth:
                hits[:] = list(best.values())[:k]
                answers[row] = hits
    return [answers[row] for row in range(len(queries))]
