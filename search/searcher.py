"""The way into an index."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from ..core.arrays import Floats
from ..core.decoding import ImageLike
from ..core.entries import Region
from ..core.errors import UsageError, require_range
from ..core.progress import Progress
from ..core.threads import in_parallel
from ..descriptors.specs import split_names
from ..store import DEFAULT_NAME, StoreAddress, open_store
from ..store.filters import Where
from ..store.index import Index
from ..store.opening import require_catalog
from .answering import Request, answer
from .hits import Duplicate, Hits, Matches
from .queries import Query, is_folder, listed, query_vectors, with_folders_opened
from .ranking.candidates import K_FACTOR
from .ranking.scoring import Scorer, Weights
from .rerankers.table import find_reranker
from .texts import Text
from .tiles import best_tile_of_each_image


class Searcher:
    """Searches one index, always as it is now. It is thread-safe, and never blocks indexing.

    `store` is a folder or a Qdrant URL, by default `LOOKALIKE_STORE` or else `.lookalike`.
    `name` chooses among the indexes of a store.

    Example:
        ```
        with Searcher("my-store") as searcher:
            nearest = searcher.search("query.jpg")[0]
        ```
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
        k_factor: float = K_FACTOR,
        weights: Weights | None = None,
        region: Region | None = None,
        like: Query | Iterable[Query] = (),
        unlike: Query | Iterable[Query] = (),
        rerank: str | None = None,
        by_image: bool = False,
        offset: int = 0,
        max_distance: float | None = None,
    ) -> Hits:
        """Return the `k` images nearest to a picture, a `Text`, a `Vector` or an indexed id.

        Args:
            descriptors: Fused if several. By default, the index's own, with its weights.
            distance: By default, each descriptor's own.
            where: Conditions on labels and metadata, such as `"label=bus"` or `{"year": 2020}`.
            exact: Scan every stored vector instead of reranking Qdrant's candidates.
            k_factor: Trades time for recall. At least this many times `k` candidates are measured,
                and the graph is searched more widely in proportion. From 1 to 100.
            weights: One per descriptor, or a mapping from descriptor to weight.
            region: Search by this part of the picture: left, top, width, height.
            like: Further examples of what is wanted: pictures, or `Text`.
            unlike: Examples of what is not.
            rerank: `"diffusion"` also ranks by the candidates' likeness to each other.
                `"geometry"` puts first the images that `match` would return.
            by_image: In a tiled index, return only the best tile of each image.
            offset: Leave out this many of the nearest, for a later page.
            max_distance: Leave out the hits that are further away.

        Example:
            `searcher.search("query.jpg", k=5, where="label=bus", rerank="diffusion")`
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
            k_factor=k_factor,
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
        k_factor: float = K_FACTOR,
        weights: Weights | None = None,
        region: Region | None = None,
        like: Query | Iterable[Query] = (),
        unlike: Query | Iterable[Query] = (),
        rerank: str | None = None,
        by_image: bool = False,
        offset: int = 0,
        max_distance: float | None = None,
    ) -> list[Hits]:
        """Answer many queries as `search` does, in order, on all cores.

        Args:
            images: Anything that `search` takes, or folders, which stand for their pictures.

        Example:
            `first, second = searcher.search_many(["query.jpg", Text("a red bus")], k=5)`
        """
        require_range("k", k, 1)
        require_range("k_factor", k_factor, 1, 100)
        require_range("offset", offset, 0)
        require_range("The greatest distance", max_distance or 0, 0)
        index = self.snapshot()
        request = Request(
            index,
            None if descriptors is None else split_names(descriptors),
            distance,
            weights,
            index.filter(where),
            exact,
            k_factor,
            region,
            listed(like),
            listed(unlike),
            find_reranker(rerank),
        )
        ask = partial(answer, request)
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

        Example:
            `[(hit.uri, hit.in_query) for hit in searcher.match("screenshot.png")]`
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
        """Answer many queries as `match` does, in order, on all cores.

        Args:
            images: Anything that `match` takes, or folders, which stand for their pictures.

        Example:
            `[found.query for found in searcher.match_many(["uploads/"]) if not found]`
        """
        from .matching import answers
        from .matching.matcher import Matcher

        require_range("k", k, 1)
        index = self.snapshot()
        matcher, conditions = Matcher(index), index.filter(where)

        def ask(queries: Sequence[Query], k: int) -> list[Matches]:
            match = partial(answers.answer, matcher, k=k, where=conditions, region=region)
            return list(in_parallel(match, queries))

        if by_image and index.settings.tile:
            return best_tile_of_each_image(ask, with_folders_opened(images), k)
        return ask(with_folders_opened(images), k)

    def duplicates(
        self,
        *,
        related: bool = False,
        between: tuple[Where, Where] | None = None,
        descriptors: str | Iterable[str] | None = None,
        threshold: float | None = None,
        where: Where | None = None,
        progress: bool | None = None,
    ) -> list[Hits[Duplicate]]:
        """Return the groups of copies, largest first. The first of each is the one to keep.

        Every other member has been compared with it pixel by pixel, and has its `relation`.

        Args:
            related: Also add what `match` can verify, such as heavy crops. Those are not copies.
            between: Two filters. Only groups with a member in each of the two parts are returned.
            descriptors: Those that propose the suspects. By default, keypoints and thumbnails.
            threshold: Leave out copies whose `distance` from the first is greater, from 0 to 1.
            where: Compare only the images that pass this filter.
            progress: Whether to show a bar. By default, in a terminal or notebook.

        Example:
            `[hit.uri for group in searcher.duplicates() for hit in group if hit.copy_of]`
        """
        from .duplicates import Request, find_duplicates

        request = Request(related, between, descriptors, threshold, where)
        with Progress(progress) as bar:
            return find_duplicates(self.snapshot(), request, bar)

    def describe(self, image: ImageLike | Text, descriptor: str) -> Floats:
        """Return a picture's or text's vector under the index's settings and fitted state.

        Args:
            image: A picture, or words for a descriptor that understands them.
            descriptor: One of the index's.

        Example:
            `histogram = searcher.describe("query.jpg", "hsv")`
        """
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
