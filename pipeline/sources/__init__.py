"""Sources: folders of images, Parquet shards and CSV lists, turned into rows."""

from collections.abc import Iterator, Sequence

from ...core.chunks import chunks
from ...core.errors import SourceError
from ...store.sources import Source
from .folders import FolderLister
from .resolving import resolve_source
from .rows import Failure, Lister, Page, Part

__all__ = ["Source", "list_source", "lister_of", "resolve_source"]


def lister_of(
    source: Source, skip: Sequence[str] = (), vector_columns: Sequence[str] = ()
) -> Lister:
    """Get ready to list a source. One that is missing or unusable as a whole raises SourceError.

    `skip` names folders not to enter. `vector_columns` are read into `Row.vectors`.
    """
    if source.kind == "table":
        from .tables import TableLister

        return TableLister(source, skip, vector_columns)
    if vector_columns:
        raise SourceError(
            f"{source.uri} holds images, so it has no column {vector_columns[0]!r} of vectors."
        )
    return FolderLister(source, skip)


def list_source(
    source: Source, *, skip: Sequence[str] = (), vector_columns: Sequence[str] = ()
) -> Iterator[Page]:
    """Stream all of a source's images in a repeatable order, without reading any.

    Parts that cannot be read are named in a last page. If none can, that raises SourceError.
    """
    lister = lister_of(source, skip, vector_columns)
    unlisted: list[Failure] = []
    any_read = False
    for found in chunks(lister.parts(), 64):
        unlisted += (each for each in found if isinstance(each, Failure))
        for page in lister.pages([each for each in found if isinstance(each, Part)]):
            unlisted += page.unlisted
            if not page.unlisted:
                any_read = True
                yield page
    if unlisted and not any_read:
        raise SourceError(f"Cannot use {unlisted[0].uri}: {unlisted[0].cause}.")
    if unlisted:
        yield Page(unlisted=unlisted)
