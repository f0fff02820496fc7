"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ..core.entries import Entry

if TYPE_CHECKING:
    import pyarrow

    from .queries import Query


@dataclass(frozen=True)
class Hit(Entry):
    """An indexed image, with its distance from the query."""

    distance: float = field(kw_only=True)

    @classmethod
    def of(cls, entry: Entry, distance: float) -> Self:
        """Give an entry its distance."""
        return cls(**vars(entry), distance=distance)

    def to_json(self) -> dict[str, Any]:
        """The form that the command line and the web API print."""
        found = {"id": self.id, "uri": self.uri, "label": self.label, "distance": self.distance}
        region = {"region": list(self.region)} if self.region else {}
        return {**found, "key": self.key, "metadata": dict(self.metadata), **region}


class Hits(list[Hit]):
    """One query's hits, nearest first."""

    def __init__(self, hits: Iterable[Hit], query: str, image: "Query | None" = None) -> None:
        super().__init__(hits)
        self.query = query
        """The query's path or id, or else what kind of thing it was."""
        self.image = image
        """The query as it was given, for a page to show."""

    def to_json(self) -> dict[str, Any]:
        """The form that the command line and the web API print."""
        return {"query": self.query, "hits": [hit.to_json() for hit in self]}

    def to_arrow(self) -> "pyarrow.Table":
        """A table with the columns id, uri, label and distance."""
        import pyarrow as pa

        types = {"id": pa.string(), "uri": pa.string(), "label": pa.string()}
        schema = pa.schema({**types, "distance": pa.float32()})
        return pa.Table.from_pylist([hit.to_json() for hit in self], schema)

    def _repr_html_(self) -> str:
        from .sheet import notebook_html

        return notebook_html(self)
