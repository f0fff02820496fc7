"""One query of `Searcher.match`, from what the user gave to hits with outlines in pixels."""

import os
from collections.abc import Callable
from typing import NamedTuple

from ...core.arrays import Array
from ...core.decoding import decode, picture_size
from ...core.entries import Entry, Region
from ...core.reading.files import read_bytes
from ...store.base import Filter
from ...store.index import Index
from ..hits import Corners, Match, Matches
from ..queries import Query, locate, query_name, reading_query
from .geometry import LEAST_EVIDENCE
from .matcher import Matcher
from .views import QUERY_SIDE, View, squeezed_views, views_of


class Described(NamedTuple):
    """A query, ready to be matched."""

    views: list[View]
    further_views: Callable[[], list[View]]
    """Those to try if the first find nothing."""
    frame: Region
    """The part of the picture that the views were taken from."""
    size: tuple[int, int]
    """The whole picture's width and height."""


def answer(
    matcher: Matcher, query: Query, k: int, where: Filter | None, region: Region | None
) -> Matches:
    """Return the `k` best verified hits, or none with the reason."""
    views, further_views, frame, size = describe(matcher, query, region)
    overlaps = matcher.overlaps(views, k, where)
    # The one view that undoes a slant ranks the original high, so few candidates will do.
    overlaps = overlaps or matcher.overlaps(further_views(), k, where, spare=0)
    entries, hits = matcher.index.fetch(list(overlaps)), []
    for key, overlap in overlaps.items():
        if entry := entries.get(key):
            image_size = _size(matcher.index, entry)
            match = Match(
                **vars(entry),
                distance=overlap.distance,
                inliers=overlap.inliers,
                mirrored=overlap.mirrored,
                in_query=_in_pixels(overlap.in_query, frame),
                in_image=_in_pixels(overlap.in_image, entry.region or (0, 0, *image_size)),
                size=image_size,
            )
            hits.append(match)
    reason = None if hits else _why_none(views, where)
    return Matches(hits, query_name(query), query, size, reason)


def describe(matcher: Matcher, query: Query, region: Region | None = None) -> Described:
    """Find a picture's keypoints, or look up those of an indexed image."""
    source, region = locate(matcher.index, query, region)
    if isinstance(source, Entry):
        view, size = matcher.stored_view(source), _size(matcher.index, source)
        return Described([view], list, source.region or (0, 0, *size), size)
    with reading_query(query):
        if isinstance(source, str | os.PathLike):
            source = read_bytes(os.fsdecode(source))
        size, pixels = picture_size(source), decode(source, QUERY_SIDE, region)
    return Described(
        views_of(pixels.grey), lambda: squeezed_views(pixels.grey), region or (0, 0, *size), size
    )


def _size(index: Index, entry: Entry) -> tuple[int, int]:
    # A record that a repair has rebuilt may not know its picture's size.
    return index.picture_size(entry.key) or picture_size(entry.uri)


def _in_pixels(shares: Array, frame: Region) -> Corners:
    corners = (shares * frame[2:] + frame[:2]).round(1)
    return tuple((x, y) for x, y in corners.tolist())


def _why_none(views: list[View], where: Filter | None) -> str:
    count = max(len(view.features) for view in views)
    if count < LEAST_EVIDENCE:
        return (
            f"The query is blank, or too plain or small to recognise: it has {count} of the "
            f"{LEAST_EVIDENCE} keypoints that a match needs at least."
        )
    return f"No indexed image{' that passes the filter' if where else ''} shares a part with it."
