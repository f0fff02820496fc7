"""Reading the labels and metadata of a table's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from ....core.entries import FieldKind, Value
from ....core.reading.signed_urls import without_secrets
from ....store.filters import filter_key
from .columns import ColumnKind, Layout, Table, element_kind
from .text_values import parse

LONGEST_INTEGER_LIST = 100
"""A longer list is an embedding or a tokenised text, which would only weigh the index down."""


class Details(NamedTuple):
    """The labels and metadata of one row."""

    labels: Sequence[str]
    metadata: dict[str, Value]


@dataclass
class Batch:
    """Consecutive rows of a table."""

    numbers: Sequence[int]
    columns: dict[tuple[str, ColumnKind], list[Any]]
    faults: dict[int, str]
    """Why a row cannot be used, by its number."""
    details: list[Details] = field(default_factory=list)
    fields: dict[str, FieldKind] = field(default_factory=dict)
    """The kind of each metadata key that has a value."""
    warnings: list[str] = field(default_factory=list)

    def text(self, name: str | None) -> list[Any]:
        """Return a column that was read as text, or else a None for each row."""
        return [None] * len(self.numbers) if name is None else self.columns[name, "text"]


def read_details(
    table: Table, layout: Layout, owner: str, constants: Mapping[str, str | None] = {}
) -> Iterator[Batch]:
    """Read the layout's columns. `constants` are those that the shard's path gives all its rows.

    `owner` is what warnings call the table.
    """
    wanted = layout.columns()
    stored = [column for column in wanted if column[0] not in constants]
    for rows in table.rows(stored):
        batch = Batch(rows.numbers, dict(zip(stored, rows.columns, strict=True)), dict(rows.faults))
        for name, kind in wanted:
            if name in constants:
                value = parse(text, cast(FieldKind, kind)) if (text := constants[name]) else None
                batch.columns[name, kind] = [value] * len(rows.numbers)
        batch.details = list(map(Details, _labels(layout, batch), _metadata(layout, batch, owner)))
        yield batch


def column_warnings(table: Table, layout: Layout, uri: str, owner: str | None = None) -> list[str]:
    """Name the columns that cannot be filtered by as one would expect."""
    warnings = [
        f"The column {name!r} of {uri} is kept as text, because of {table.unparsed_values[name]}. "
        "To filter by value, write it as 1234.5 or 2024-05-31."
        for name in sorted(table.unparsed_values.keys() & layout.metadata.keys())
    ]
    if layout.left_out:
        warnings.append(
            f"Left out these columns of {owner or uri}: {', '.join(map(repr, layout.left_out))}. "
            "Metadata can be text, numbers, booleans, dates, or lists of any but fractions."
        )
    return warnings


def _labels(layout: Layout, batch: Batch) -> list[Sequence[str]]:
    if layout.label not in layout.metadata:
        return [(without_secrets(each),) if each else () for each in batch.text(layout.label)]
    lists: list[list[Any]] = [each or [] for each in batch.columns[layout.label_column]]
    if layout.label_column[1] == "list of integer" and _are_indicators(lists):
        lists = [[place for place, value in enumerate(each) if value] for each in lists]
    return [list(dict.fromkeys(without_secrets(str(v)) for v in each if v != "")) for each in lists]


def _are_indicators(lists: list[list[int]]) -> bool:
    """Whether the lists are multi-hot vectors like [0, 1, 1], not class numbers like [1, 2]."""
    lengths = {len(each) for each in lists if each}
    return len(lengths) == 1 and min(lengths) > 2 and all({0, 1}.issuperset(each) for each in lists)


def _metadata(layout: Layout, batch: Batch, owner: str) -> list[dict[str, Any]]:
    filled: dict[str, list[Any]] = {}
    count, complete = len(batch.numbers), True
    for name, kind in layout.metadata.items():
        values = batch.columns[name, kind]
        if kind == "text":
            values = [value and without_secrets(value) for value in values]
        elif kind == "list of text":
            values = [each and list(map(without_secrets, each)) for each in values]
        elif kind == "list of integer":
            short = [each if len(each or ()) <= LONGEST_INTEGER_LIST else None for each in values]
            if short != values:
                batch.warnings.append(
                    f"Left out the lists of over {LONGEST_INTEGER_LIST} numbers in the column "
                    f"{name!r} of {owner}."
                )
            values = short
        if (missing := values.count(None)) < count:
            key = filter_key(name)
            batch.fields[key], filled[key] = element_kind(kind), values
            complete &= not missing
    rows = [dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)]
    if not complete:
        rows = [{key: value for key, value in row.items() if value is not None} for row in rows]
    return rows or [{} for _ in range(count)]
