"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ..core.entries import Entry

if TYPE_CHECKING:
    import pyarrow

    from .queries import Query

Corners = tuple[tuple[float, float], ...]
"""Points (x, y), in pixels of the whole upright picture at full size."""

AnyHit = TypeVar("AnyHit", bound="Hit")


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


@dataclass(frozen=True)
class Match(Hit):
    """An indexed image that is verified to share a part with the query."""

    inliers: int = field(kw_only=True)
    """How many pairs of keypoints agree on where that part is."""
    mirrored: bool = field(kw_only=True)
    in_query: Corners = field(kw_only=True)
    in_image: Corners = field(kw_only=True)
    """The same four corners as `in_query`, clockwise from the top left."""
    size: tuple[int, int] = field(kw_only=True)
    """The image's width and height."""

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "inliers": self.inliers,
            "mirrored": self.mirrored,
            "in_query": list(map(list, self.in_query)),
            "in_image": list(map(list, self.in_image)),
            "size": list(self.size),
        }


class Hits(list[AnyHit]):
    """One query's hits, nearest first."""

    def __init__(self, hits: Iterable[AnyHit], query: str, image: "Query | None" = None) -> None:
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


class Matches(Hits[Match]):
    """One query's verified hits, the surest first."""

    def __init__(
        self,
        hits: Iterable[Match],
        query: str,
        image: "Query",
        size: tuple[int, int],
        reason: str | None,
    ) -> None:
        super().__init__(hits, query, image)
        self.size = size
        """The query's width and height."""
        self.reason = reason
        """Why there is no hit, if there is none."""

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"size": list(self.size), "reason": self.reason}
