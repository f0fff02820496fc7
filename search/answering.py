"""One call of `Searcher.search_many`: from its queries and options to each query's hits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..core.chunks import chunks
from ..core.entries import Region
from ..core.threads import core_count, in_parallel
from ..store.base import Filter
from ..store.gallery import Vectors, each_row, stacked
from ..store.index import Index
from .hits import Hit, Hits
from .queries import Query, query_name, query_vectors
from .ranking.nearest import Ranking, rank
from .ranking.scoring import Scorer, Weights
from .ranking.shortlists import Refinement, rank_refined
from .ranking.steering import Steering
from .rerankers.base import Reranker
from .texts import Text

_BATCH = 16
_SCANNED_TOGETHER = 1024
_IMAGES_PER_QUERY = 100
"""About how many images are scanned in the time that one query of Qdrant takes."""
_WIDER_FOR_WORDS = 10
"""What `k_factor` is multiplied by. A text lies outside the cloud of pictures that the graph links,
so its nearest pictures are not each other's neighbours, and a narrow search misses some."""


@dataclass(frozen=True)
class Request:
    """The options that all the queries of a call share. `Searcher.search` explains them."""

    index: Index
    descriptors: str | Iterable[str] | None
    distance: str | None
    weights: Weights | None
    where: Filter | None
    exact: bool
    k_factor: float
    region: Region | None
    like: Sequence[Query]
    unlike: Sequence[Query]
    reranker: type[Reranker] | None

    def scorer(self, for_text: bool = False) -> Scorer:
        """The distance to rank by: under all chosen descriptors, or those that understand text."""
        build = partial(Scorer, self.index, self.descriptors, self.distance, self.weights, for_text)
        if self.weights is not None:  # There is no end to the weights that a service may be sent.
            return build()
        specs = self.descriptors is not None and tuple(self.index.specs(self.descriptors))
        return self.index.remember(("scorer", specs, self.distance, for_text), build)


def answer(request: Request, queries: Sequence[Query], k: int) -> list[Hits]:
    """Return the `k` nearest images of each query, in the order of the queries."""
    pictures, texts = _pictures_and_texts(queries)
    of_pictures = iter(_by_pictures(request, pictures, k) if pictures or not texts else ())
    of_texts = iter(_by_texts(request, texts, k) if texts else ())
    return [next(of_texts if isinstance(query, Text) else of_pictures) for query in queries]


def _pictures_and_texts(queries: Sequence[Query]) -> tuple[list[Query], list[Query]]:
    """Indexed images and vectors count as pictures."""
    texts: list[Query] = [query for query in queries if isinstance(query, Text)]
    return [query for query in queries if not isinstance(query, Text)], texts


def _by_pictures(request: Request, queries: Sequence[Query], k: int) -> list[Hits]:
    """Pictures among the examples are relevance feedback, and texts steer every picture."""
    scorer = request.scorer()
    liked, liked_texts = _pictures_and_texts(request.like)
    unliked, unliked_texts = _pictures_and_texts(request.unlike)
    steering = Steering(scorer, liked_texts, unliked_texts)
    return _search(request, scorer, steering, liked, unliked, queries, k)


def _by_texts(request: Request, texts: Sequence[Query], k: int) -> list[Hits]:
    """With a liked picture, that picture is searched by, and the text becomes an example."""
    liked, liked_texts = _pictures_and_texts(request.like)
    if liked and not request.region:
        answers = []
        for text in texts:
            swapped = replace(request, like=[*liked[1:], text, *liked_texts])
            answers.append(Hits(_by_pictures(swapped, liked[:1], k)[0], query_name(text), text))
        return answers
    scorer = request.scorer(for_text=True)
    steering = Steering(scorer, request.like, request.unlike)
    return _search(request, scorer, steering, [], [], texts, k)


def _search(
    request: Request,
    scorer: Scorer,
    steering: Steering,
    liked: Sequence[Query],
    unliked: Sequence[Query],
    queries: Sequence[Query],
    k: int,
) -> list[Hits]:
    where, exact = request.where, request.exact
    has_words = any(
        isinstance(each, Text) for each in (*queries[:1], *request.like, *request.unlike)
    )
    k_factor = request.k_factor * (_WIDER_FOR_WORDS if has_words else 1)
    refinement = Refinement(
        steering(query_vectors(scorer, liked)),
        steering(query_vectors(scorer, unliked)),
        request.reranker and request.reranker(scorer),
        request.region,
    )

    def describe(batch: Sequence[Query]) -> Vectors:
        return steering(query_vectors(scorer, batch, request.region))

    def scan(batch: Sequence[Query]) -> list[Hits]:
        vectors = stacked(*in_parallel(describe, chunks(batch, _BATCH)))
        return _hits(scorer, rank(scorer, vectors, k, where, exact=True), batch)

    def ask(batch: Sequence[Query]) -> list[Hits]:
        rankings = [
            rank_refined(scorer, image, query, refinement, k, where, exact, k_factor)
            for image, query in zip(batch, each_row(describe(batch)), strict=True)
        ]
        return _hits(scorer, rankings, batch)

    if not refinement and (exact or _scanning_is_quicker(scorer, len(queries))):
        answers = map(scan, chunks(queries, _SCANNED_TOGETHER))
    else:
        size = min(_BATCH, len(queries) // core_count() or 1)
        answers = in_parallel(ask, chunks(queries, size))
    return [hits for batch in answers for hits in batch]


def _scanning_is_quicker(scorer: Scorer, queries: int) -> bool:
    """A scan reads each vector once for all the queries, and compares them on every core."""
    worth = _IMAGES_PER_QUERY * len(scorer.parts) * min(queries, _SCANNED_TOGETHER)
    return scorer.scans or (queries > 1 and scorer.index.count() <= worth)


def _hits(scorer: Scorer, rankings: list[Ranking], queries: Sequence[Query]) -> list[Hits]:
    keys = {key for ranking in rankings for key in ranking.keys}
    entries = scorer.index.fetch(list(keys))
    return [
        Hits(
            (
                Hit.of(entries[key], distance)
                for key, distance in zip(ranking.keys, ranking.distances.tolist(), strict=True)
                if key in entries
            ),
            query_name(query),
            query,
        )
        for ranking, query in zip(rankings, queries, strict=True)
    ]
