"""The command that finds duplicates."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import print_json, print_table, say, warn
from ..options import NAME, STORE, Json, Name, Store, Where
from .searching import Html, write_sheet

if TYPE_CHECKING:
    from ...search.hits import Duplicate, Hits


def duplicates(
    related: Annotated[
        bool, Option("--related", help="Also add crops, captioned and inset pictures.")
    ] = False,
    between: Annotated[
        tuple[str, str] | None,
        Option(metavar="FILTER FILTER", help="Only groups with a member in each of two parts."),
    ] = None,
    keep_list: Annotated[
        Path | None, Option(metavar="FILE", help="List every indexed file but the copies.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="X", help="Leave out copies that differ by more than this, from 0 to 1."),
    ] = None,
    descriptors: Annotated[
        str | None,
        Option(metavar="A,B", help="What proposes suspects. By default, keypoints,thumbnail."),
    ] = None,
    where: Where = None,
    html: Html = None,
    store: Store = STORE,
    name: Name = NAME,
    as_json: Json = False,
) -> None:
    """Group copies, and say which of each group to keep. No file is ever deleted."""
    from ...search import Searcher
    from ...search.display.files import write_text
    from ...search.duplicates import lines_to_keep

    with Searcher(store, name) as searcher:
        index = searcher.snapshot()
        groups = searcher.duplicates(
            related=related,
            between=between,
            descriptors=descriptors,
            threshold=threshold,
            where=where,
        )
        if as_json:
            print_json([[hit.to_json() for hit in group] for group in groups])
        else:
            for number, group in enumerate(groups):
                _print_group(group, number)
            warn(_summary(groups))
        if where:
            warn(f"Only the images with {' and '.join(where)} were compared.")
        if between:
            warn(f"Only copies between {between[0]} and {between[1]} were looked for.")
        if keep_list:
            copies = {hit.key for group in groups for hit in group if hit.copy_of}
            write_text(keep_list, lines_to_keep(index, copies))
            warn(f"Wrote {keep_list}.")
    write_sheet(groups, html)


def _print_group(group: "Hits[Duplicate]", number: int) -> None:
    from ...search.hits import spelt_bytes

    if number:
        say()
    say(f"Group {number + 1:,}. Keep the first: {group[0].reason}.")
    # A table's row has an id besides its place. A file's id is its path.
    with_uri = any(hit.uri and hit.id != hit.uri for hit in group)
    header = ["", "relation", "pixels", "size", "label", *["id"] * with_uri, "image"]
    rows = [
        [
            "keep" if hit is group[0] else "copy" if hit.copy_of == group[0].key else "related",
            hit.relation,
            hit.size and f"{hit.size[0]}x{hit.size[1]}",
            hit.bytes and spelt_bytes(hit.bytes),
            hit.label,
            *[hit.id] * with_uri,
            hit.uri,
        ]
        for hit in group
    ]
    print_table(header, rows)


def _summary(groups: "list[Hits[Duplicate]]") -> str:
    from ...search.hits import spelt_bytes

    if not groups:
        return "No duplicates."
    others = [hit for group in groups for hit in group[1:]]
    sizes = [hit.bytes or 0 for hit in others if hit.copy_of]
    line = f"Groups: {len(groups):,}. Copies: {len(sizes):,}, taking {spelt_bytes(sum(sizes))}."
    if related := len(others) - len(sizes):
        line += f" Related, and not safe to delete: {related:,}."
    return line
