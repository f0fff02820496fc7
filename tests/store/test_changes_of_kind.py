"""Filters stay right when a column gains another kind of value, with payload indexes in use."""

import operator
from fractions import Fraction
from itertools import pairwise, permutations, product

import numpy as np
import pytest

from lookalike.core.entries import point_key
from lookalike.core.spaces import Space
from lookalike.store import base, open_store
from lookalike.store.base import Layout
from lookalike.store.filters import parse_where, payload_schemas

VALUES = {
    "integer": [-3, 2, 9, 10],
    "number": [-2.5, 2.0, 9.5, 10.5],
    "text": ["cheap", "dear"],
    "boolean": [True, False],
    "date": ["2024-05-30T00:00:00Z", "2024-05-31T18:30:00Z"],
}
NUMERIC = {
    "<10": lambda x: x < 10,
    ">=9.5": lambda x: x >= 9.5,
    ">-2.5": lambda x: x > -2.5,
    "=2": lambda x: x == 2,
    "=9.5": lambda x: x == 9.5,
    "=2.5..9.75": lambda x: 2.5 <= x <= 9.75,
}
TESTS = {
    "integer": NUMERIC,
    "number": NUMERIC,
    "text": {"=cheap": lambda x: x == "cheap"},
    "boolean": {"=true": lambda x: x},
    "date": {">=2024-05-31": lambda x: x >= "2024-05-31"},
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Table:
    """A collection whose columns grow as they do in a run: first the indexes, then the points."""

    def __init__(self, store, name):
        self.store, self.name = store, name
        self.fields, self.rows = {}, {}
        store.create(name, 1, [Space("x", "euclid")], Layout())

    def add(self, columns):
        """Add a point for each value. `columns` maps a key to a kind and its values."""
        rows = {}
        for key, (kind, values) in columns.items():
            self.fields[key] = sorted({*self.fields.get(key, []), kind})
            rows |= {point_key(key, repr(value)): (key, kind, value) for value in values}
        self.store.index_fields(self.name, payload_schemas(self.fields))
        payloads = [{"metadata": {key: value}} for key, _, value in rows.values()]
        self.store.upsert(self.name, [*rows], {"x": np.zeros((len(rows), 1), "f4")}, payloads)
        self.rows |= rows

    def found(self, where):
        pages = self.store.scan(self.name, where=parse_where(where, self.fields))
        return {key for page in pages for key in page.keys}


@pytest.fixture
def table(place, monkeypatch):
    monkeypatch.setattr(base, "GRAPH_FROM", 0)  # A small embedded store has no payload indexes.
    with open_store(place.store) as store:
        yield Table(store, f"lookalike.{place.name}.table")


@pytest.mark.parametrize("half", [0, 1])
def test_any_kind_may_join_any_other(table, half):
    changes = {f"{old}_{new}": (old, new) for old, new in [*permutations(VALUES, 2)][half::2]}
    for step in 0, 1:
        table.add({key: (kinds[step], VALUES[kinds[step]]) for key, kinds in changes.items()})
        for key, kinds in changes.items():
            for kind in kinds[: step + 1]:
                for text, holds in TESTS[kind].items():
                    expected = {
                        point
                        for point, (its_key, its_kind, value) in table.rows.items()
                        if its_key == key and text in TESTS[its_kind] and holds(value)
                    }
                    assert table.found(key + text) == expected, (step, key + text)


@pytest.mark.parametrize(("sign", "indexed"), [(1, True), (-1, True), (1, False)])
def test_bounds_on_integers_are_exact_whatever_their_size(table, sign, indexed):
    middles = [sign * each for each in (2, 10**14, 2**53 - 1, 2**62 + 700, 2**63 - 3)]
    table.add({"n": ("integer", [middle + step for middle in middles for step in range(-2, 3)])})
    if not indexed:
        table.store.index_fields(table.name, {"metadata.n": None})
    values = {point: value for point, (*_, value) in table.rows.items()}

    ends = [*map(str, middles), f"{middles[0]}.5", f"{middles[3]}.5", "1e30", "-1e30"]
    for (written, compare), end in product(COMPARISONS.items(), ends):
        expected = {point for point, value in values.items() if compare(value, Fraction(end))}
        assert table.found(f"n{written}{end}") == expected, (written, end)
    for low, high in [(middles[3] - 1, middles[3] + 1), *map(sorted, pairwise(middles))]:
        expected = {point for point, value in values.items() if low <= value <= high}
        assert table.found(f"n={low}..{high}") == expected, (low, high)
    assert table.found("n=0.5") == set()
    assert table.found("n!=0.5") == table.found("n=-1e30..1e30") == set(values)
