"""Sources: folders of images, Parquet shards and CSV lists, turned into records."""

from collections.abc import Iterator, Sequence

from ...core.errors import SourceError
from ..records import Listing
from .folders import list_folder
from .resolving import resolve_source
from .source import Source

__all__ = ["Source", "list_source", "resolve_source"]


def list_source(
    source: Source, *, skip: Sequence[str] = (), vector_columns: Sequence[str] = ()
) -> Iterator[Listing]:
    """Stream a source's images in a repeatable order, without reading any.

    `skip` names folders not to enter. `vector_columns` are read into `Record.vectors`. A source
    that is missing or unusable as a whole raises SourceError.
    """
    if source.kind == "table":
        from .tables import list_table

        return list_table(source, skip, vector_columns)
    if vector_columns:
        raise SourceError(
            f"{source.uri} holds images, so it has no column {vector_columns[0]!r} of vectors."
        )
    return list_folder(source.uri, skip)
