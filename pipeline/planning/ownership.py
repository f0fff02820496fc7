"""Which sources a run lists, and which the index remembers afterwards."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...core.reading.signed_urls import without_secrets
from ...store.sources import Source

log = logging.getLogger("lookalike")


class Sources(NamedTuple):
    """The sources of an index during one run, each with its id."""

    remembered: list[Source]
    """All of them, in the catalog's order and as it stores them."""
    listed: list[Source]
    """Those to list. One that was named by a signed URL has its signature here."""
    absorbed: list[Source]
    """Folders that lie inside a listed folder, which takes over their images."""


def merge_sources(known: Sequence[Source], named: Sequence[Source], everything: bool) -> Sources:
    """Add the `named` sources to those `known` to the catalog, and choose the ones to list.

    Those are the named ones, or all with `everything`. A folder inside another counts as part of
    the outer one, so naming it lists the outer one.
    """
    merged = {source.uri: source for source in known}
    signed = {without_secrets(source.uri): source.uri for source in named}
    number = max((int(source.id) for source in known if source.id.isdecimal()), default=0)
    for source in named:
        uri = without_secrets(source.uri)
        if uri not in merged and not source.id:
            number += 1
        before = merged.get(uri) or Source(uri, source.kind, id=source.id or str(number))
        merged[uri] = replace(before, kind=source.kind, **source.columns)

    def outermost(source: Source) -> Source:
        around = (each for each in merged.values() if _encloses(each, source))
        return min(around, key=lambda each: len(each.uri), default=source)

    owners = {uri: outermost(source).uri for uri, source in merged.items()}
    known_uris = {source.uri for source in known}
    for uri in signed:
        if owners[uri] != uri:
            log.warning(f"{uri} is indexed as part of {owners[uri]}.")
    chosen = {owners[uri] for uri in (merged if everything else signed)}
    chosen -= {source.uri for source in merged.values() if source.kind == "writer"}
    kept = [each for uri, each in merged.items() if owners[uri] == uri or uri in known_uris]
    return Sources(
        kept,
        [replace(each, uri=signed.get(each.uri, each.uri)) for each in kept if each.uri in chosen],
        [each for each in kept if each.uri not in chosen and owners[each.uri] in chosen],
    )


def _encloses(outer: Source, inner: Source) -> bool:
    root = outer.uri.rstrip("/") + "/"
    if not (outer.kind == inner.kind == "folder" and inner.uri.startswith(root)):
        return False
    return "/." not in inner.uri[len(root) - 1 :]  # A listing does not enter hidden folders.
