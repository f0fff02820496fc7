"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ..core.entries import Entry
from .display.thumbnails import Card, Outlines, Strip
from .vectors import Vector

if TYPE_CHECKING:
    import pyarrow

    from .queries import Query

Corners = tuple[tuple[float, float], ...]
"""Points (x, y), in pixels of the whole upright picture at full size."""

AnyHit = TypeVar("AnyHit", bound="Hit")

_OUTLINED_IN_QUERY = 3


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

    def as_card(self, rank: int) -> Card:
        """How a contact sheet or a notebook shows it."""
        return self._card(rank, f"{self.distance:.4f}")

    def _card(self, rank: int, *details: str | None, outlines: Outlines | None = None) -> Card:
        detail = " · ".join(filter(None, [*details, self.label]))
        return Card(self, f"{rank}. {self.id.rpartition('/')[2]}", detail, outlines=outlines)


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

    def as_card(self, rank: int) -> Card:
        outlines = Outlines(self.region or (0, 0, *self.size), [self.in_image])
        mirrored = "mirrored" if self.mirrored else None
        return self._card(rank, f"{self.inliers} inliers", mirrored, outlines=outlines)


@dataclass(frozen=True)
class Duplicate(Hit):
    """A member of a group of duplicates. The group's first is the one to keep."""

    relation: str | None = field(kw_only=True)
    """What it is to the first, such as "identical" or "mirrored, resized". None for the first."""
    reason: str | None = field(kw_only=True)
    """Why the first is the one to keep. None for the others."""
    copy_of: str | None = field(kw_only=True)
    """The key of the member that makes it redundant. None if it is not safe to delete."""
    size: tuple[int, int] | None = field(kw_only=True)
    """Its width and height."""
    bytes: int | None = field(kw_only=True)
    format: str | None = field(kw_only=True)

    def to_json(self) -> dict[str, Any]:
        role = {"relation": self.relation} if self.relation else {"reason": self.reason}
        size = list(self.size) if self.size else None
        facts = {"copy_of": self.copy_of, "size": size, "bytes": self.bytes, "format": self.format}
        return super().to_json() | role | facts

    def as_card(self, rank: int) -> Card:
        return self._card(rank, self.relation or f"Keep: {self.reason}", self.facts)

    @property
    def facts(self) -> str:
        """Its size and format for people, as in "384 × 256, 31 kB, JPEG"."""
        size = f"{self.size[0]} × {self.size[1]}" if self.size else None
        weight = spelt_bytes(self.bytes) if self.bytes else None
        return ", ".join(filter(None, [size, weight, self.format]))


def spelt_bytes(count: int) -> str:
    """Spell a number of bytes for people.

    >>> spelt_bytes(950), spelt_bytes(31_400), spelt_bytes(2_500_000)
    ('950 B', '31 kB', '2.5 MB')
    """
    for unit, size in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if count >= size:
            return f"{count / size:,.{int(count < 10 * size)}f} {unit}"
    return f"{count} B"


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

    def as_strip(self, most: int) -> Strip:
        """How a contact sheet or a notebook shows the query and the first `most` hits."""
        cards = [hit.as_card(rank) for rank, hit in enumerate(self[:most], 1)]
        image = None if isinstance(self.image, Vector) else self.image
        if isinstance(image, str | int):
            image = next((hit for hit in self if str(image) in (hit.id, hit.key)), str(image))
        kind = "duplicates" if self and isinstance(self[0], Duplicate) else "hits"
        return Strip(self.query, None if image is None else Card(image, "Query"), cards, kind=kind)

    def _repr_html_(self) -> str:
        from .display.sheet import MOST_IN_A_NOTEBOOK, notebook_html

        return notebook_html([self.as_strip(MOST_IN_A_NOTEBOOK)], len(self))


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

    def as_strip(self, most: int) -> Strip:
        strip = super().as_strip(most)
        if query := strip.query:
            tile = query.image.region if isinstance(query.image, Entry) else None
            polygons = [hit.in_query for hit in self[:_OUTLINED_IN_QUERY]]
            query = replace(query, outlines=Outlines(tile or (0, 0, *self.size), polygons))
        return replace(strip, query=query, if_empty=f"No match. {self.reason}", kind="matches")
