"""Listing sources (folders of images, tables, lists and archives) as rows, one per image.

In this package, a *shard* is one file of a table: a Parquet or Arrow file, an archive or a list. It
has nothing to do with Qdrant's shards.

A source is listed in *parts*, each one folder or one shard, and a part's rows come in *pages*.
Parts and rows have a *stamp*: a string, like an HTTP ETag, that changes whenever their content may
have changed. A part whose stamp is the same as in the last run need not be read again.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence

from ...core.chunks import chunks
from ...core.errors import SourceError
from ...core.reading.signed_urls import without_secrets
from ...store.sources import Source
from .folders import FolderLister
from .resolving import resolve_source
from .rows import Failure, Lister, Page, Part

__all__ = ["Source", "list_source", "lister_of", "resolve_source", "warn_once"]

log = logging.getLogger("lookalike")


def lister_of(
    source: Source, skip: Sequence[str] = (), vector_columns: Sequence[str] = ()
) -> Lister:
    """Get ready to list a source. One that is missing or unusable as a whole raises SourceError.

    `skip` names folders not to enter. `vector_columns` are read into `Row.vectors`.
    """
    if source.kind == "table":
        from .tables.lister import TableLister

        return TableLister(source, skip, vector_columns)
    if vector_columns:
        raise SourceError(
            f"{source.uri} holds images, so it has no column {vector_columns[0]!r} of vectors."
        )
    return FolderLister(source, skip)


def list_source(
    source: Source,
    *,
    skip: Sequence[str] = (),
    vector_columns: Sequence[str] = (),
    quiet: bool = False,
) -> Iterator[Page]:
    """Stream all of a source's images in a repeatable order, without reading any.

    Parts that cannot be read are named in a last page. If none can, that raises SourceError.
    The pages' warnings are logged, unless `quiet`.
    """
    lister = lister_of(source, skip, vector_columns)
    unlisted: list[Failure] = []
    warned: set[str] = set()
    any_read = False
    for found in chunks(lister.parts(), 64):
        unlisted += (each for each in found if isinstance(each, Failure))
        for page in lister.pages([each for each in found if isinstance(each, Part)]):
            unlisted += page.unlisted
            warn_once(() if quiet else page.warnings, warned)
            if not page.unlisted:
                any_read = True
                yield page
    if unlisted and not any_read:
        raise SourceError(f"Cannot use {unlisted[0].uri}: {unlisted[0].cause}.")
    if unlisted:
        yield Page(unlisted=unlisted)


def warn_once(warnings: Iterable[str], warned: set[str]) -> None:
    """Log each warning that is not yet in `warned`, and add it to that set."""
    for warning in warnings:
        if warning not in warned:
            warned.add(warning)
            log.warning(without_secrets(warning))
