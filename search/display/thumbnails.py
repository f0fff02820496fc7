"""Rows of thumbnails, for contact sheets, reports and notebooks."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...core.decoding import ImageLike, thumbnail
from ...core.entries import Entry, Region
from ...core.errors import LookalikeError
from ...core.threads import in_parallel
from ..texts import Text

_SIDE = 200


class Outlines(NamedTuple):
    """Polygons to draw over a picture."""

    frame: Region
    """The part of the whole picture that is shown, in the polygons' pixels."""
    polygons: Sequence[Sequence[tuple[float, float]]]


@dataclass(frozen=True, eq=False)
class Card:
    """A picture with a line or two under it."""

    image: Entry | ImageLike | Text
    title: str
    detail: str = ""
    relevant: bool | None = None
    outlines: Outlines | None = None

    @property
    def words(self) -> str | None:
        """What stands in the picture's place, if the query was a text."""
        return self.image.words if isinstance(self.image, Text) else None

    @property
    def name(self) -> str:
        """What a reader who cannot see the picture is told."""
        return self.image.id if isinstance(self.image, Entry) else self.title


@dataclass(frozen=True)
class Strip:
    """A query and what it found, or a group of images."""

    title: str
    query: Card | None
    cards: Sequence[Card]
    if_empty: str = "No image matches."
    kind: Literal["hits", "matches", "duplicates"] = "hits"


def embed(strips: Sequence[Strip]) -> dict[Card, str | None]:
    """Return each card's thumbnail as a data URL, or None if its image cannot be read now."""
    cards = [card for strip in strips for card in (strip.query, *strip.cards) if card]
    names = [card.image.key if isinstance(card.image, Entry) else card for card in cards]
    distinct = dict(zip(names, cards, strict=True))
    urls = dict(zip(distinct, in_parallel(_data_url, distinct.values()), strict=True))
    return {card: urls[name] for card, name in zip(cards, names, strict=True)}


def _data_url(card: Card) -> str | None:
    image = card.image
    if isinstance(image, Text):
        return None
    image, region = (image.uri, image.region) if isinstance(image, Entry) else (image, None)
    try:
        return f"data:image/jpeg;base64,{b64encode(thumbnail(image, _SIDE, region)).decode()}"
    except LookalikeError:
        return None
