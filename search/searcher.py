"""The way into an index."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from ..core.arrays import Floats
from ..core.chunks import chunks
from ..core.decoding import ImageLike
from ..core.entries import Region
from ..core.errors import UsageError, require_range
from ..core.progress import Progress
from ..core.threads import core_count, in_parallel
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.base import Filter
from ..store.filters import Where
from ..store.gallery import Vectors, each_row, stacked
from ..store.index import Index
from ..store.opening import require_catalog
from .hits import Hit, Hits, Matches
from .queries import Query, is_folder, listed, query_name, query_vectors, with_folders_opened
from .ranking import Ranking, rank
from .rerankers.table import find_reranker
from .scoring import Scorer, Weights
from .shortlists import Refinement, rank_refined
from .tiles import best_tile_of_each_image

_BATCH = 16
_SCANNED_TOGETHER = 1024
_IMAGES_PER_QUERY = 100
"""About how many images are scanned in the time that one query of Qdrant takes."""


class Searcher:
    """Searches one index, always as it is now. It is thread-safe, and never blocks indexing.

    `store` is a folder or a Qdrant URL, by default `LOOKALIKE_STORE` or else `.lookalike`.
    """

    def __init__(self, store: StoreAddress = None, name: str = DEFAULT_NAME) -> None:
        self._store = open_store(store)
        try:
            self._index = Index(self._store, require_catalog(self._store, name))
        except BaseException:
            self.close()
            raise

    def snapshot(self) -> Index:
        """Return the index's current generation, for work that must keep to one."""
        self._index = index = self._index.current()
        return index

    def search(
        self,
        image: Query,
        *,
        descriptors: str | Iterable[str] | None = None,
        distance: str | None = None,
        k: int = 10,
        where: Where | None = None,
        exact: bool = False,
        weights: Weights | None = None,
        region: Region | None = None,
        like: Query | Iterable[Query] = (),
        unlike: Query | Iterable[Query] = (),
        rerank: str | None = None,
        by_image: bool = False,
        offset: int = 0,
        max_distance: float | None = None,
    ) -> Hits:
        """Return the `k` images nearest to a picture, a `Vector`, or an indexed image's id.

        Args:
            descriptors: Fused if several. By default, the index's own, with its weights.
            distance: By default, each descriptor's own.
            where: Conditions on labels and metadata, such as `"label=bus"` or `{"year": 2020}`.
            exact: Scan every stored vector instead of reranking Qdrant's candidates.
            weights: One per descriptor, or a mapping from descriptor to weight.
            region: Search by this part of the picture: left, top, width, height.
            like: Further examples of what is wanted.
            unlike: Examples of what is not.
            rerank: `"diffusion"` also ranks by the candidates' likeness to each other.
                `"geometry"` puts first the images that `match` would return.
            by_image: In a tiled index, return only the best tile of each image.
            offset: Leave out this many of the nearest, for a later page.
            max_distance: Leave out the hits that are further away.
        """
        if isinstance(image, list | tuple) or is_folder(image):
            raise UsageError(
                "Give several queries to search_many, further examples as like=, and a "
                "descriptor's values as a Vector."
            )
        return self.search_many(
            [image],
            descriptors=descriptors,
            distance=distance,
            k=k,
            where=where,
            exact=exact,
            weights=weights,
            region=region,
            like=like,
            unlike=unlike,
            rerank=rerank,
            by_image=by_image,
            offset=offset,
            max_distance=max_distance,
        )[0]

    def search_many(
        self,
        images: Iterable[Query],
        *,
        descriptors: str | Iterable[str] | None = None,
        distance: str | None = None,
        k: int = 10,
        where: Where | None = None,
        exact: bool = False,
        weights: Weights | None = None,
        region: Region | None = None,
        like: Query | Iterable[Query] = (),
        unlike: Query | Iterable[Query] = (),
        rerank: str | None = None,
        by_image: bool = False,
        offset: int = 0,
        max_distance: float | None = None,
    ) -> list[Hits]:
        """Answer many queries as `search` does, in order, on all cores. One may be a folder."""
        require_range("k", k, 1)
        require_range("offset", offset, 0)
        require_range("The greatest distance", max_distance or 0, 0)
        reranker = find_reranker(rerank)
        index = self.snapshot()
        scorer = Scorer(index, descriptors, distance, weights)
        conditions = index.filter(where)
        refinement = Refinement(
            query_vectors(scorer, listed(like)),
            query_vectors(scorer, listed(unlike)),
            reranker and reranker(scorer),
            region,
        )
        ask = partial(_search, scorer, refinement, conditions, exact)
        if by_image and index.settings.tile:
            ask = partial(best_tile_of_each_image, ask)
        results = ask(with_folders_opened(images), offset + k)
        limit = math.inf if max_distance is None else max_distance
        for hits in results:
            hits[:] = [hit for hit in hits[offset:] if hit.distance <= limit]
        return results

    def match(
        self,
        image: Query,
        *,
        k: int = 10,
        where: Where | None = None,
        region: Region | None = None,
        by_image: bool = False,
    ) -> Matches:
        """Return up to `k` images that hold this very picture or object, or that it holds.

        Every hit is verified by geometry, and has the shared part's outline in both pictures. If
        there is none, the result's `reason` says why. The options are as in `search`.
        """
        if isinstance(image, list | tuple) or is_folder(image):
            raise UsageError("Give several queries to match_many.")
        return self.match_many([image], k=k, where=where, region=region, by_image=by_image)[0]

    def match_many(
        self,
        images: Iterable[Query],
        *,
        k: int = 10,
        where: Where | None = None,
        region: Region | None = None,
        by_image: bool = False,
    ) -> list[Matches]:
        """Answer many queries as `match` does, in order, on all cores. One may be a folder."""
        from .matching.answers import answer
        from .matching.matcher import Matcher

        require_range("k", k, 1)
        index = self.snapshot()
        matcher, conditions = Matcher(index), index.filter(where)

        def ask(queries: Sequence[Query], k: int) -> list[Matches]:
            return list(in_parallel(lambda q: answer(matcher, q, k, conditions, region), queries))

        if by_image and index.settings.tile:
            return best_tile_of_each_image(ask, with_folders_opened(images), k)
        return ask(with_folders_opened(images), k)

    def duplicates(
        self,
        *,
        descriptors: str | Iterable[str] | None = None,
        threshold: float | None = None,
        where: Where | None = None,
        progress: bool | None = None,
    ) -> list[Hits]:
        """Return the groups of near-duplicates. A lower `threshold` is stricter."""
        from .duplicates import find_duplicates

        with Progress(progress) as bar:
            return find_duplicates(self.snapshot(), descriptors, threshold, where, bar)

    def describe(self, image: ImageLike, descriptor: str) -> Floats:
        """Return a picture's vector under the index's settings and fitted state."""
        scorer = Scorer(self.snapshot(), [descriptor])
        if len(scorer.parts) > 1:
            raise UsageError(f"{descriptor} names several descriptors. Choose one.")
        return query_vectors(scorer, [image])[0][0]

    def close(self) -> None:
        """Release the store."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _search(
    scorer: Scorer,
    refinement: Refinement,
    where: Filter | None,
    exact: bool,
    queries: Sequence[Query],
    k: int,
) -> list[Hits]:
    def describe(batch: Sequence[Query]) -> Vectors:
        return query_vectors(scorer, batch, refinement.region)

    def scan(batch: Sequence[Query]) -> list[Hits]:
        vectors = stacked(*in_parallel(describe, chunks(batch, _BATCH)))
        return _hits(scorer, rank(scorer, vectors, k, where, exact=True), batch)

    def ask(batch: Sequence[Query]) -> list[Hits]:
        rankings = [
            rank_refined(scorer, image, query, refinement, k, where, exact)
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
