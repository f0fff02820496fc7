"""Queries that are not in the index: a folder or a table of their own, or the labels' names."""

import logging
from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array, Floats
from ...core.entries import Entry, point_key
from ...core.errors import ImageError, LookalikeError, ReadError
from ...core.reading.files import read_many
from ...core.reading.signed_urls import without_secrets
from ...core.reading.timeouts import read_deadline
from ...core.threads import in_parallel
from ...search import Text
from ...search.queries import query_vectors
from ...search.ranking.scoring import Scorer
from ...store.gallery import Vectors
from ...store.index import Index

log = logging.getLogger("lookalike")


class LabelQuery(Entry):
    """A label's name as a query. It has no file."""

    @property
    def text(self) -> Text:
        """The words that are searched for."""
        return Text.of_label(self.id)


def label_queries(labels: Sequence[str]) -> list[Entry]:
    """Return a query for each label, in order of key."""
    queries = [LabelQuery(point_key("label", label), label, "", label) for label in labels]
    return sorted(queries, key=lambda query: query.key)


def describe_labels(
    index: Index, specs: Sequence[str], queries: Sequence[Entry]
) -> dict[str, Floats]:
    """Return the vectors of some of `label_queries`, by descriptor."""
    scorer = Scorer(index, specs, weights=[1] * len(specs))
    texts = [query.text for query in queries if isinstance(query, LabelQuery)]
    return dict(zip(specs, query_vectors(scorer, texts), strict=True))


def list_queries(index: Index, location: str) -> tuple[str, list[Entry]]:
    """Return a source's canonical URI and its images, in order of key."""
    from ...pipeline.sources import list_source, resolve_source

    source, entries = resolve_source(location), {}
    # A query that is itself indexed has its key there, so that it does not count as its own hit.
    known = next((each.id for each in index.catalog.sources if each.uri == source.uri), "")
    for page in list_source(source, skip=[index.store.address]):
        for failure in (*page.failures, *page.unlisted):
            log.warning(without_secrets(f"Skipped {failure.uri}: {failure.cause}."))
        by_file = index.keys_of_files([row.uri for row in page.rows])
        by_id = index.records.named([(known, row.id) for row in page.rows if known and row.id])
        for row in page.rows:
            name = row.id or without_secrets(row.uri)
            key = by_id.get((known, name)) or by_file.get(row.uri) or point_key("query", name)
            if key in entries and row.id:
                raise LookalikeError(f"Two queries in {location} have the id {row.id!r}.")
            entries[key] = Entry(
                key, name, row.uri, row.label, row.metadata, more_labels=tuple(row.more_labels)
            )
    if not entries:
        raise LookalikeError(f"There are no images in {location} to use as queries.")
    return source.uri, [entries[key] for key in sorted(entries)]


def describe_queries(
    index: Index, specs: Sequence[str], entries: Sequence[Entry]
) -> tuple[Array, dict[str, Floats]]:
    """Return the rows of the images that could be read, and their vectors by descriptor."""
    scorer = Scorer(index, specs, weights=[1] * len(specs))
    # Sorting by URI lets images embedded in the same file be read together.
    rows = sorted(range(len(entries)), key=lambda row: entries[row].uri)

    def describe(job: tuple[int, bytes | ReadError]) -> Vectors | None:
        row, data = job
        try:
            if isinstance(data, ReadError):
                raise data
            return query_vectors(scorer, [data])
        except (ImageError, ReadError) as error:
            log.warning(f"Skipped {entries[row].id}: {error.__context__ or error}.")
            return None

    contents = read_many([entries[row].uri for row in rows], read_deadline())
    described = zip(rows, in_parallel(describe, zip(rows, contents, strict=True)), strict=True)
    found = {row: vectors for row, vectors in described if vectors}
    if not found:
        raise LookalikeError("None of the queries could be read.")
    kept = sorted(found)
    matrices = (np.concatenate([found[row][part] for row in kept]) for part in range(len(specs)))
    return np.array(kept), dict(zip(specs, matrices, strict=True))
