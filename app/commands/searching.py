"""The commands that search: search and match."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...core.errors import UsageError
from ..console import print_json, print_table, say, warn
from ..options import (
    NAME,
    STORE,
    Descriptors,
    Json,
    Name,
    Rerank,
    Store,
    Weights,
    Where,
    box,
    numbers,
)

if TYPE_CHECKING:
    from ...search.hits import Corners, Hits, Matches

Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a contact sheet.")]
ByImage = Annotated[
    bool, Option("--by-image", help="In a tiled index, show only each image's best tile.")
]
Region = Annotated[
    str | None, Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="Search by part of the picture.")
]


def search(
    images: Annotated[
        list[str] | None,
        Argument(metavar="IMAGE...", help="Queries: files, folders, URLs or indexed ids."),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="Search by words, or add them to each image. Repeatable."),
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Hits per query.")] = 10,
    descriptors: Descriptors = None,
    weights: Weights = None,
    distance: Annotated[
        str | None, Option(metavar="NAME", help="By default, each descriptor's own.")
    ] = None,
    where: Where = None,
    exact: Annotated[bool, Option("--exact", help="Scan every stored vector.")] = False,
    k_factor: Annotated[
        float, Option(metavar="X", help="From 1 up. Higher finds more of the exact hits, slower.")
    ] = 2.5,
    like: Annotated[
        list[str] | None, Option(metavar="IMAGE", help="Another example. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[str] | None, Option(metavar="IMAGE", help="A counter-example. Repeatable.")
    ] = None,
    unlike_text: Annotated[
        list[str] | None, Option(metavar="WORDS", help="What is not wanted. Repeatable.")
    ] = None,
    region: Region = None,
    rerank: Rerank = None,
    by_image: ByImage = False,
    offset: Annotated[int, Option(metavar="N", help="Leave out this many of the nearest.")] = 0,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="Leave out the hits that are further away.")
    ] = None,
    html: Html = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Find the images that look most like the given ones, or that show what words say."""
    from ...search import Searcher, Text

    queries, liked = images, [*map(Text, text or ()), *(like or ())]
    if not queries:
        if not liked:
            raise UsageError(
                "Name an image to search by, as in `lookalike search photo.jpg`, or give --text."
            )
        queries, liked = liked[:1], liked[1:]
    with Searcher(store, name) as searcher:
        results = searcher.search_many(
            queries,
            descriptors=descriptors,
            distance=distance,
            k=k,
            where=where,
            exact=exact,
            k_factor=k_factor,
            weights=numbers(weights, "--weights"),
            region=box(region, "--region"),
            like=liked,
            unlike=[*map(Text, unlike_text or ()), *(unlike or ())],
            rerank=rerank,
            by_image=by_image,
            offset=offset,
            max_distance=max_distance,
        )
    for number, hits in enumerate(results):
        if as_json:
            print_json(hits.to_json())
        else:
            print_hits(hits, hits.query if len(results) > 1 else None, number, offset + 1)
    write_sheet(results, html)


def match(
    images: Annotated[
        list[str],
        Argument(metavar="IMAGE...", help="Queries: files, folders, URLs or indexed ids."),
    ],
    k: Annotated[int, Option("-k", metavar="N", help="The most hits per query.")] = 10,
    where: Where = None,
    region: Region = None,
    by_image: ByImage = False,
    html: Html = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Find the very picture or object, however it was edited, or say that it is not indexed."""
    from ...search import Searcher

    with Searcher(store, name) as searcher:
        results = searcher.match_many(
            images, k=k, where=where, region=box(region, "--region"), by_image=by_image
        )
    for number, matches in enumerate(results):
        if as_json:
            print_json(matches.to_json())
        else:
            print_matches(matches, matches.query if len(results) > 1 else None, number)
    write_sheet(results, html)


def print_hits(hits: "Hits", title: str | None, number: int, first_rank: int = 1) -> None:
    if number:
        say()
    if title:
        say(title)
    if not hits:
        return warn("No image matches.")
    # A table's row has an id besides its place. A file's id is its path.
    with_uri = any(hit.uri and not hit.id.startswith(hit.uri) for hit in hits)
    header = ["rank", "distance", "label", *(["id", "image"] if with_uri else ["image"])]
    rows = [
        [rank, hit.distance, hit.label, hit.id, hit.uri]
        for rank, hit in enumerate(hits, first_rank)
    ]
    return print_table(header, [row[: len(header)] for row in rows], digits=4)


def print_matches(matches: "Matches", title: str | None, number: int) -> None:
    if number:
        say()
    if title:
        say(title)
    if not matches:
        return say(f"No match. {matches.reason}")
    rows = [
        [
            rank,
            hit.inliers,
            "yes" if hit.mirrored else "no",
            _box(hit.in_query),
            _box(hit.in_image),
            hit.label,
            hit.id,
        ]
        for rank, hit in enumerate(matches, 1)
    ]
    return print_table(
        ["rank", "inliers", "mirrored", "in query", "in image", "label", "image"], rows
    )


def _box(corners: "Corners") -> str:
    """The rectangle around an outline, as --region takes it."""
    xs, ys = ([round(value) for value in axis] for axis in zip(*corners, strict=True))
    return f"{min(xs)},{min(ys)},{max(xs) - min(xs)},{max(ys) - min(ys)}"


def write_sheet(results: Sequence["Hits"], path: Path | None) -> None:
    """Write a contact sheet, if one was asked for."""
    if path:
        from ...search.display.sheet import write_contact_sheet

        write_contact_sheet(results, path)
        warn(f"Wrote {path}.")
