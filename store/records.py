"""One record per image: which sources list it, its content hash, and its size and measures.

The descriptors' points copy only what filters need. Two strings, `stamp` and `details`, are in
both, and show whether a point is up to date with its record.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from ..core.arrays import Floats
from ..core.decoding import picture_info
from ..core.entries import Region, Value, point_key
from ..core.errors import DamagedStoreError
from ..core.reading.files import content_hash
from . import tags
from .base import Filter, Payload, Points, Store
from .documents import write_payloads
from .filters import PICTURE_FIELDS


class Listing(NamedTuple):
    """How one source lists an image: as a file in a folder, or as a row of a table."""

    source: str
    """The source's id."""
    part: str
    """The folder or shard of the source in which it was found."""
    place: str
    """Where its bytes are: see `Source.place_of`. Empty for a row with vectors only."""
    id: str | None
    """The row's own id."""
    stamp: str
    """Changes whenever the bytes may have."""
    size: int | None
    """In bytes, if that is known without reading them."""
    label: str | list[str] | None
    """A list only if there are several."""
    metadata: str
    """As JSON, which is parsed only for a hit or a point."""
    vectors: str | None
    """A hash of the row's precomputed vectors."""
    fingerprint: int
    """A hash of all the above, by which a run sees that nothing has changed. 0 matches nothing."""

    @property
    def name(self) -> str:
        """What identifies it within its source: its id, or else its place."""
        return self.id or self.place


class Record(NamedTuple):
    """An image. Its key is given when it is first indexed, and stays when the image moves."""

    listings: tuple[Listing, ...]
    """In the order of the catalog's sources. All name the same file."""
    content: str | None = None
    """The hash of its bytes, or of its precomputed vectors where no bytes are read."""
    picture: dict[str, Any] | None = None
    """Its `width`, `height`, `bytes`, `format`, `frames` and the time that it was `taken`."""
    stamp: str = ""
    """The version of its vectors, usually `content`. A point with another is outdated."""
    details: str = ""
    """A hash of its sources, labels and metadata. A point with another needs a new payload."""
    measures: list[float] | None = None
    """The values of `Measures`. None until its pixels have been measured."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        """Undo `json.dumps`, under which a record and each of its listings is an array."""
        return cls(tuple(map(Listing._make, fields[0])), *fields[1:])

    def to_payload(self) -> Payload:
        """The stored form. The engine writes one JSON string much faster than a nested payload."""
        found = [tags.content_tag(self.content)] if self.content else []
        for source, part, place, id_, *_ in self.listings:
            found += tags.source_tag(source), tags.part_tag(source, part)
            found += tags.name_tag(source, id_ or place), tags.file_tag(place)
        return {"json": json.dumps(self), tags.TAGS: found}

    @property
    def id(self) -> str | None:
        """The first id that a source gives it."""
        return next((each.id for each in self.listings if each.id), None)

    @property
    def labels(self) -> list[str]:
        """The labels of the first source that gives it any."""
        found = next((each.label for each in self.listings if each.label), [])
        return [found] if isinstance(found, str) else found

    @property
    def label(self) -> str | None:
        """The first of its labels."""
        return next(iter(self.labels), None)

    @property
    def metadata(self) -> dict[str, Value]:
        """The metadata of all its listings. For a key that several have, the first wins."""
        merged = json.loads(self.listings[-1].metadata)
        for listing in self.listings[-2::-1]:
            merged |= json.loads(listing.metadata)
        return merged

    def with_listings(self, listings: Iterable[Listing]) -> Self:
        """Return a copy with other listings, and with new `details` if its points must change."""
        changed = self._replace(listings=tuple(listings))
        if _filterable(changed) == _filterable(self):
            return changed
        return changed._replace(details=digest(repr(_filterable(changed))).hex())

    def point_payload(self) -> Payload:
        """The payload of each of its points, which lets Qdrant filter during a search."""
        sources = list(dict.fromkeys(each.source for each in self.listings))
        picture = self.picture or {}
        return {
            "source": sources if sources[1:] else sources[0],
            "label": self.labels if self.labels[1:] else self.label,
            "metadata": self.metadata,
            "picture": {key: picture[key] for key in PICTURE_FIELDS if picture.get(key)},
            "stamp": self.stamp,
            "details": self.details,
        }

    def describes(self, payload: Payload) -> bool:
        """Whether a point is up to date with this record."""
        return payload.get("stamp") == self.stamp and payload.get("details") == self.details


def picture_facts(data: bytes) -> dict[str, Any]:
    """Read `Record.picture` from a file's header."""
    return picture_info(data)._asdict() | {"bytes": len(data)}


def hash_vectors(vectors: Iterable[Floats]) -> str | None:
    """Compute `Listing.vectors`."""
    joined = b"".join(vector.tobytes() for vector in vectors)
    return content_hash(joined) if joined else None


def image_of(key: str, payload: Payload) -> tuple[str, int]:
    """Return the key of a point's image, and how many points that image has in a collection."""
    image, tiles = payload.get("tile") or (key, 1)
    return image, tiles


def region_of(payload: Payload) -> Region | None:
    """Return where a point lies in its image, if it is a tile."""
    return tuple(payload["region"]) if "region" in payload else None


def first_key(source: str, name: str) -> str:
    """The key that a new image gets, unless an image that has since moved away holds it."""
    return point_key(source, name)


def digest(text: str) -> bytes:
    """A hash of eight bytes."""
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()


class Records(NamedTuple):
    """Reads and writes an index's records.

    An image is looked up by its source and name. For most, that gives its key. Each other name,
    such as the one after a move, has an *alias*: a small point that holds the key.
    """

    store: Store
    collection: str
    aliases: str
    """The collection that holds the aliases."""

    def fetch(self, keys: Sequence[str]) -> dict[str, Record]:
        """Return the records of those of the keys that exist."""
        return self._read(self.store.fetch(self.collection, keys, fields=["json"]))

    def pages(self, where: Filter | None = None) -> Iterator[dict[str, Record]]:
        """Yield every record in order of key, a page at a time."""
        # Each page of a selection is another pass over the collection, so there are few of them.
        size = 250_000 if where and not self.store.shared else 2048
        return map(self._read, self.store.scan(self.collection, None, ["json"], where, size))

    def count_of(self, source: str) -> int:
        """Count the images that a source lists."""
        return self.store.count(self.collection, tags.tagged([tags.source_tag(source)]))

    def named(self, names: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """Return the keys of those images that exist, each given by a source's id and a name."""
        aliased = self._targets([_alias_key(*name) for name in names])
        records = self.fetch(list({*(first_key(*name) for name in names), *aliased.values()}))
        found = {(e.source, e.name): key for key, each in records.items() for e in each.listings}
        return {name: found[name] for name in names if name in found}

    def write(self, records: Mapping[str, Record], before: Mapping[str, Record]) -> None:
        """Store records. `before` has the present records of those that are not new."""
        aliases = _aliases(records)
        self.write_aliases(aliases)
        payloads = {key: record.to_payload() for key, record in records.items()}
        write_payloads(self.store, self.collection, payloads)
        self._drop_aliases(_aliases(before).items() - aliases.items())

    def write_aliases(self, aliases: Mapping[str, str]) -> None:
        """Store aliases, each given with its image's key."""
        write_payloads(self.store, self.aliases, {a: {"image": key} for a, key in aliases.items()})

    def wrong_aliases(self, records: Mapping[str, Record]) -> dict[str, str]:
        """Return the aliases that these records need, and that are missing or lead elsewhere."""
        wanted = _aliases(records)
        return dict(wanted.items() - self._targets(list(wanted)).items())

    def delete(self, records: Mapping[str, Record]) -> None:
        """Remove records, with their aliases."""
        self.store.delete(self.collection, list(records))
        self._drop_aliases(set(_aliases(records).items()))

    def _read(self, points: Points) -> dict[str, Record]:
        try:
            arrays = json.loads(f"[{','.join(payload['json'] for payload in points.payloads)}]")
            return dict(zip(points.keys, map(Record.from_json, arrays), strict=True))
        except (LookupError, TypeError, ValueError):
            raise DamagedStoreError(self.collection, "some records cannot be read") from None

    def _targets(self, aliases: Sequence[str]) -> dict[str, str]:
        if not aliases:
            return {}
        points = self.store.fetch(self.aliases, aliases, fields=True)
        return {a: each["image"] for a, each in zip(points.keys, points.payloads, strict=True)}

    def _drop_aliases(self, aliases: set[tuple[str, str]]) -> None:
        # After two files swap names, each alias has passed to the other image and must stay.
        present = self._targets([alias for alias, _ in aliases])
        if stale := [alias for alias, key in aliases if present.get(alias) == key]:
            self.store.delete(self.aliases, stale)


def _filterable(record: Record) -> list[tuple[object, ...]]:
    return [(each.source, each.label, each.metadata, each.vectors) for each in record.listings]


def _alias_key(source: str, name: str) -> str:
    return point_key("alias", source, name)


def _aliases(records: Mapping[str, Record]) -> dict[str, str]:
    return {
        _alias_key(listing.source, listing.name): key
        for key, record in records.items()
        for listing in record.listings
        if first_key(listing.source, listing.name) != key
    }
