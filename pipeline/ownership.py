"""Which source an image belongs to, where sources overlap.

A folder inside another is part of the outer one. Otherwise an image stays with the source that
indexed it first, so that no run relabels or removes another source's images.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from .sources import Source

log = logging.getLogger("lookalike")


def owner_of(uri: str, sources: Sequence[Source]) -> int | None:
    """Return the position of the source that answers for the images of a source's URI."""
    same = (number for number, source in enumerate(sources) if source.uri == uri)
    around = (number for number, source in enumerate(sources) if _encloses(source, uri))
    return next(same, next(around, None))


def merge_sources(
    remembered: Sequence[Source], named: Sequence[Source]
) -> tuple[list[Source], list[int]]:
    """Return the sources to remember from now on, and the positions of those that were named."""
    merged = {source.uri: source for source in remembered}
    for source in named:
        known = merged.get(source.uri, source)
        merged[source.uri] = replace(
            source,
            uri_column=source.uri_column or known.uri_column,
            label_column=source.label_column or known.label_column,
            id_column=source.id_column or known.id_column,
        )
    sources = [
        source
        for source in merged.values()
        if source.kind == "table" or not any(_encloses(s, source.uri) for s in merged.values())
    ]
    positions = set()
    for source in named:
        position = owner_of(source.uri, sources)
        assert position is not None
        if sources[position].uri != source.uri:
            log.warning(f"{source.uri} is indexed as part of {sources[position].uri}.")
        positions.add(position)
    return sources, sorted(positions)


def _encloses(outer: Source, uri: str) -> bool:
    root = outer.uri.rstrip("/") + "/"
    # A listing does not enter hidden folders.
    return outer.kind == "folder" and uri.startswith(root) and "/." not in uri[len(root) - 1 :]
