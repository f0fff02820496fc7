"""Turning an evaluation's options into its queries, gallery and ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.arrays import Array, Floats
from ...core.entries import Entry
from ...core.errors import LookalikeError, UsageError
from ...core.names import known_name
from ...store.base import Filter
from ...store.filters import Where
from ...store.index import Index
from .image_labels import NONE, ImageLabels, LabelEncoder
from .protocol import LARGE, LARGE_QUERIES
from .query_set import describe_labels, describe_queries, label_queries, list_queries
from .relevance import Relevance
from .trec import read_qrels


class NothingToEvaluateError(LookalikeError):
    """Raised by `evaluate` when no query has a relevant image, as in an index with no labels.

    Example:
        `with suppress(NothingToEvaluateError): print(evaluate(searcher))`
    """


@dataclass(frozen=True)
class Task:
    """The queries, gallery and ground truth, which all descriptors and distances are scored on."""

    index: Index
    where: Filter | None
    encoder: LabelEncoder
    relevance: Relevance
    eligible: int
    """How many queries have a relevant image, before any sampling."""
    without_relevant: int
    outside: Mapping[str, Entry]
    """The queries that are not indexed, by key: a separate set's images, or `LabelQuery`s."""
    described: Mapping[str, Floats]
    """The vectors of the queries sampled from `outside`, by descriptor."""

    @cached_property
    def classes(self) -> list[str]:
        """The labels, by code."""
        return list(map(str, self.encoder.labels))

    def filter_for(self, group: int) -> Filter | None:
        """Return the filter that matches the gallery without one group."""
        if group == NONE:
            return self.where
        members = self.index.filter({str(self.encoder.group_by): self._groups[group]})
        return {"must_not": [members], **({"must": [self.where]} if self.where else {})}

    @cached_property
    def _groups(self) -> list[object]:
        return list(self.encoder.groups)


def prepare_task(
    index: Index,
    specs: Sequence[str],
    *,
    where: Where | None,
    query_where: Where | None,
    query_set: str | None,
    text: bool,
    qrels: str | None,
    group_by: str | None,
    include_self: bool,
    queries: int | None,
    seed: int,
    with_ids: bool,
) -> Task:
    """Read the index's labels, and sample the queries among those that have a relevant image."""
    encoder = LabelEncoder(group_by and metadata_key(index, group_by), with_ids or bool(qrels))
    gallery_filter, query_filter = index.filter(where), index.filter(query_where)
    gallery = pool = _indexed(index, encoder, gallery_filter, "--where")
    roots, outside = [source.uri for source in index.catalog.sources], {}
    query_roots = roots
    if query_set:
        root, entries = list_queries(index, query_set)
        pool, outside, query_roots = encoder.encode(entries), {e.key: e for e in entries}, [root]
    elif text:
        entries = label_queries(list(map(str, encoder.labels)))
        pool, outside = encoder.encode(entries), {entry.key: entry for entry in entries}
    elif query_filter:
        pool = _indexed(index, encoder, query_filter, "--query-where")

    relevance = Relevance(pool, gallery, include_self)
    if qrels:
        rows, judged = read_qrels(qrels, pool, query_roots, gallery, roots)
        relevance = replace(relevance.take(rows), judged=judged)
    eligible = np.flatnonzero(relevance.counts)
    if not len(eligible):
        raise NothingToEvaluateError(_why_no_queries(relevance, encoder.group_by))
    without_relevant = len(relevance.queries) - len(eligible)
    if queries is None and len(gallery) > LARGE:
        queries = LARGE_QUERIES
    relevance = relevance.take(_draw(eligible, queries, seed))

    described, count = {}, len(eligible)
    drawn = [outside[key] for key in relevance.queries.keys_at(slice(None))] if outside else []
    if text:
        described = describe_labels(index, specs, drawn)
    elif query_set:
        readable, described = describe_queries(index, specs, drawn)
        relevance, count = relevance.take(readable), count - len(drawn) + len(readable)
    return Task(
        index, gallery_filter, encoder, relevance, count, without_relevant, outside, described
    )


def _indexed(index: Index, encoder: LabelEncoder, where: Filter | None, option: str) -> ImageLabels:
    needs_records = encoder.with_ids or encoder.group_by
    images = encoder.encode(index.entries(where) if needs_records else index.labelled_keys(where))
    if not len(images):
        cause = f"No image matches {option}" if where and index.count() else "The index is empty"
        raise NothingToEvaluateError(f"{cause}, so there is nothing to evaluate.")
    return images


def metadata_key(index: Index, given: str) -> str:
    """Return the index's own spelling of a key to group by."""
    if given.casefold() == "label" and given not in index.catalog.fields:
        raise UsageError("Leaving out the query's whole label would leave it nothing to find.")
    return known_name("key to group by", given, index.catalog.fields)


def _draw(eligible: Array, count: int | None, seed: int) -> Array:
    if not count or count >= len(eligible):
        return eligible
    return np.sort(np.random.default_rng(seed).choice(eligible, count, replace=False))


def _why_no_queries(relevance: Relevance, group_by: str | None) -> str:
    if relevance.judged is not None:
        return "The qrels call no image relevant to any query, apart from those that are left out."
    for name, images in (("images", relevance.gallery), ("queries", relevance.queries)):
        if (images.labels == NONE).all():
            return (
                f"The {name} have no labels to score against. Put each class in a folder of its "
                "own, add a `label` column, or give --qrels."
            )
    if group_by:
        return f"No query shares its label with an image of another {group_by}."
    return "No query shares its label with another image, so there is nothing to find."
