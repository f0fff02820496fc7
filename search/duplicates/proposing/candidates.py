"""Finding the suspects among an index's images, from their stored vectors alone."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array, Floats
from ....core.chunks import chunks
from ....core.progress import Progress
from ....core.threads import in_parallel
from ....descriptors.local.features import Features
from ....descriptors.local.words import words_of
from ....descriptors.specs import expand_specs
from ....descriptors.table import KEYPOINTS
from ....store.collection import Collection
from ....store.index import Index
from ..holdings import Holdings
from ..placement import WHOLE
from . import keypoints, thumbnails
from .neighbours import nearest_pairs
from .suspects import Suspects

THUMBNAIL = "thumbnail"

_PAGE = 256
_SHORTLIST = 12
"""How many images Qdrant is asked for, to find what a new one may be a copy of."""
_PROJECTED = 64
_LEAST_COSINE = 0.97


class Route(NamedTuple):
    """One descriptor's way to suspects."""

    compact: Callable[[Floats], tuple[Array, ...]]
    """Reduces a page of vectors to what is held in memory: some arrays, with a row for each."""
    suspects: Callable[..., Suspects]
    """Takes those arrays for all the images."""
    shortlist: Callable[[Collection, Floats], list[str]]
    """Asks Qdrant for the images that are like one vector."""


def chosen_descriptors(
    index: Index, descriptors: str | Iterable[str] | None, warn: Callable[[str], None]
) -> list[str]:
    """Return those that are to propose the suspects, and say if better ones could be added."""
    if descriptors is not None:
        named = expand_specs(descriptors)
        has_keypoints = KEYPOINTS in named and KEYPOINTS in index.descriptors
        if has_keypoints and len(named) == 1:
            return named
        return [*[KEYPOINTS] * has_keypoints, *index.specs(named)]
    if missing := [spec for spec in _ROUTES if spec not in index.descriptors]:
        lost = {
            KEYPOINTS: "framed, letterboxed and some trimmed copies are missed",
            THUMBNAIL: "copies of plain or stretched pictures are missed",
        }.get(",".join(missing), "only very close copies are found")
        warn(
            f"This index has no {' or '.join(missing)}, so {lost}. To find them all, run "
            f"`lookalike reindex --descriptors {','.join(missing)}`."
        )
    return [spec for spec in _ROUTES if spec not in missing] or index.specs()


def find_suspects(holdings: Holdings, specs: list[str], new: Array, bar: Progress) -> Suspects:
    """Return the suspects in which one or both are `new`, which is a mask over the contents."""
    found = []
    for spec in specs if new.any() else ():
        collection, route = holdings.index.collection(spec), _ROUTES.get(spec, _ANY_DESCRIPTOR)
        numbers = np.arange(len(holdings))
        if not new.all():
            numbers = _with_shortlists(holdings, collection, route, np.flatnonzero(new), bar)
        bar.stage(f"Reading {spec}", len(numbers))
        numbers, *columns = _read(holdings, collection, route, numbers, bar)
        bar.stage("Looking for suspects")
        if len(numbers) > 1:
            suspects = route.suspects(*columns).renumbered(numbers)
            found.append(suspects.chosen(new[suspects.firsts] | new[suspects.seconds]))
    return Suspects.joined(*found)


def _with_shortlists(
    holdings: Holdings, collection: Collection, route: Route, new: Array, bar: Progress
) -> Array:
    """Add to some contents those that Qdrant finds to be like them."""
    bar.stage("Looking up what is new", len(new))
    found = set(new.tolist())
    for _, vectors in _pages(holdings, collection, new):
        for keys in in_parallel(lambda vector: route.shortlist(collection, vector), vectors):
            found.update(holdings.numbers[key] for key in keys if key in holdings.numbers)
            bar.advance(1)
    return np.array(sorted(found))


def _read(
    holdings: Holdings, collection: Collection, route: Route, numbers: Array, bar: Progress
) -> list[Array]:
    """Return those of some contents that the collection has, and then `route.compact` of them."""
    columns, filled = [numbers[:0]], 0
    for found, vectors in _pages(holdings, collection, numbers):
        page = found, *route.compact(vectors)
        if not filled:
            columns = [np.empty((len(numbers), *each.shape[1:]), each.dtype) for each in page]
        for column, each in zip(columns, page, strict=True):
            column[filled : filled + len(found)] = each
        filled += len(found)
        bar.advance(len(found))
    return [column[:filled] for column in columns]


def _pages(
    holdings: Holdings, collection: Collection, numbers: Array
) -> Iterator[tuple[Array, Floats]]:
    """Yield some contents' numbers and vectors, in the order given."""

    def fetch(page: list[int]) -> tuple[Array, Floats]:
        keys = [holdings.keys_of(number)[0] for number in page]
        points = collection.fetch(keys).in_order_of(keys)
        return np.array([holdings.numbers[key] for key in points.keys]), points.vectors

    return (page for page in in_parallel(fetch, chunks(numbers.tolist(), _PAGE)) if len(page[0]))


def _sharing_keypoints(collection: Collection, vector: Floats) -> list[str]:
    words = np.unique(words_of(Features.unpacked(vector).signatures))
    weights, name = np.ones(len(words), np.float32), collection.info.name
    return (
        collection.store.sharing_words(name, words, weights, _SHORTLIST).keys if len(words) else []
    )


def _nearest(collection: Collection, vectors: Floats) -> list[str]:
    queries = np.atleast_2d(vectors)
    answers = collection.nearest(collection.canonical, queries, _SHORTLIST // 2, 4 * _SHORTLIST)
    return [key for points in answers for key in points.keys]


def _nearest_thumbnails(collection: Collection, vector: Floats) -> list[str]:
    return _nearest(collection, thumbnails.in_every_symmetry(vector))


def _projected(vectors: Floats) -> tuple[Floats]:
    """Any descriptor in a few dimensions. The root keeps large values from drowning the rest."""
    random = np.random.default_rng(0)
    directions = random.standard_normal((vectors.shape[1], _PROJECTED), np.float32)
    return (np.sign(vectors) * np.sqrt(np.abs(vectors)) @ directions,)


def _unmoved_suspects(vectors: Floats) -> Suspects:
    """Such a descriptor does not say where a copy lies, so the guess is that it has not moved."""
    pairs = nearest_pairs(vectors, np.eye(_PROJECTED, dtype=np.float32)[None], _LEAST_COSINE)
    return Suspects(*pairs, np.tile(WHOLE, (len(pairs[0]), 1)))


_ROUTES = {
    KEYPOINTS: Route(keypoints.compact, keypoints.suspects, _sharing_keypoints),
    THUMBNAIL: Route(thumbnails.compact, thumbnails.suspects, _nearest_thumbnails),
}
"""The better guess at a placement comes first."""
_ANY_DESCRIPTOR = Route(_projected, _unmoved_suspects, _nearest)
