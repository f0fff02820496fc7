"""Listing the parts of a source, and keeping only the rows that differ from the index's.

It runs in the client for folders and small jobs, and on the workers for the shards of large ones.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from ...core.decoding import may_have_changed_since_format_1
from ...core.entries import FieldKind
from ...core.errors import ImageError
from ...core.reading.files import content_hash, read_many
from ...core.reading.mounts import mounts_holding
from ...core.reading.signed_urls import without_secrets
from ...store.records import Listing, Record, first_key, hash_vectors, picture_facts
from ...store.sources import Source
from ..execution.extraction import Job
from ..sources.rows import Failure, Lister, Page, Part, Row
from .changes import Update, fingerprinted, with_content
from .database import Listed, location_of


@dataclass(frozen=True, kw_only=True)
class ListingJob(Job):
    """The arguments that are the same for comparing every part of one source."""

    source: Source
    """Without the signature of a signed URL, as in the catalog."""
    lister: Lister
    reads_images: bool


class KnownPart(NamedTuple):
    """A part, with the fingerprints of the listings that the index has from it."""

    part: Part
    fingerprints: Sequence[int]


@dataclass
class Difference:
    """How one page of a part differs from the index."""

    part: str
    rows: int = 0
    """How many rows the page had, whether they differ or not."""
    listed: list[Listed] = field(default_factory=list)
    """The rows that are new or have changed."""
    unseen: list[int] | None = None
    """Set after the part's last page: the stored fingerprints that matched no row."""
    failures: list[Failure] = field(default_factory=list)
    unlisted: list[Failure] = field(default_factory=list)
    """Files or folders that could not be listed, so that their rows are unknown."""
    warnings: list[str] = field(default_factory=list)
    self_contained: bool = True
    """Whether the part's own stamp changes whenever one of its images does."""
    fields: dict[str, FieldKind] = field(default_factory=dict)
    vector_sizes: dict[str, int] = field(default_factory=dict)
    mounts: set[str] = field(default_factory=set)
    example: str = ""
    """The URI of one of its images."""


class Inspection(NamedTuple):
    """What an image's bytes tell without being decoded."""

    content: str
    size: int
    picture: dict[str, Any] | None = None
    decodes_differently: bool = False
    """Whether format 1 may have decoded the file to other pixels, so that its vectors are stale."""


def compare(job: ListingJob, parts: Sequence[KnownPart]) -> Iterator[Difference]:
    """Yield the differences of each part, page by page."""
    known = {part.name: fingerprints for part, fingerprints in parts}
    for name, pages in groupby(job.lister.pages([part for part, _ in parts]), attrgetter("part")):
        unseen = set(known[name])
        # With nothing to compare to, embedded bytes are hashed when they are read to be described.
        hashing = job.reads_images and bool(unseen)
        yield from (_difference(job, page, unseen, hashing) for page in pages)
        yield Difference(name, unseen=list(unseen))


def compare_on_worker(job: Job, parts: Sequence[KnownPart]) -> list[Difference]:
    """The Dask task that runs `compare`."""
    assert isinstance(job, ListingJob)
    return list(compare(job, parts))


def inspect(migrated: bool, job: Job, items: Sequence[tuple[int, str]]) -> list[Inspection | None]:
    """Hash the image at each item's URI, giving None for one that cannot be read.

    For images `migrated` from format 1, also find out what that format did not store.
    """
    contents = read_many([uri for _, uri in items], job.deadline)
    return [_inspected(data, migrated) if isinstance(data, bytes) else None for data in contents]


def _inspected(data: bytes, migrated: bool) -> Inspection:
    found = Inspection(content_hash(data), len(data))
    if not migrated:
        return found
    try:
        return Inspection(*found[:2], picture_facts(data), may_have_changed_since_format_1(data))
    except ImageError:
        return found._replace(decodes_differently=True)


def _difference(job: ListingJob, page: Page, unseen: set[int], hashing: bool) -> Difference:
    listings = [_listing(job.source, page.part, row) for row in page.rows]
    contents = [None if job.reads_images else listing.vectors for listing in listings]
    embedded = [number for number, row in enumerate(page.rows) if hashing and not row.stamp]
    read = read_many([page.rows[number].uri for number in embedded], job.deadline)
    for number, data in zip(embedded, read, strict=True):
        if isinstance(data, bytes):
            contents[number] = content = content_hash(data)
            listings[number] = with_content(listings[number], content, len(data))

    listed = []
    for row, listing, content in zip(page.rows, listings, contents, strict=True):
        if not listing.fingerprint:
            listing = fingerprinted(listing)
        if listing.fingerprint in unseen:
            unseen.remove(listing.fingerprint)
            continue
        record = Record((), content, stamp=content or "").with_listings([listing])
        listed.append(
            Listed(
                listing.source,
                listing.part,
                listing.name,
                location_of(listing, without_secrets(row.uri)),
                listing.stamp,
                listing.size,
                content,
                first_key(listing.source, listing.name),
                Update(record, row.uri, row.vectors).pack(),
            )
        )
    first = page.rows[0] if page.rows else Row("", "")
    return Difference(
        page.part,
        len(page.rows),
        listed,
        failures=page.failures,
        unlisted=page.unlisted,
        warnings=page.warnings,
        self_contained=page.self_contained or not job.reads_images,
        fields=page.fields,
        vector_sizes={column: len(vector) for column, vector in (first.vectors or {}).items()},
        mounts=mounts_holding(row.uri for row in page.rows) if job.reads_images else set(),
        example=first.uri if job.reads_images else "",
    )


def _listing(source: Source, part: str, row: Row) -> Listing:
    return Listing(
        source.id,
        part,
        row.uri and source.place_of(without_secrets(row.uri), row.relative),
        row.id,
        row.stamp,
        row.size,
        [row.label, *row.more_labels] if row.label and row.more_labels else row.label,
        json.dumps(row.metadata),
        hash_vectors(row.vectors.values()) if row.vectors else None,
        fingerprint=0,
    )
