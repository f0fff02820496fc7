"""Filters, run by Qdrant and compared with what plain reading of the table gives."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import UsageError
from lookalike.pipeline import index_images
from lookalike.search import Searcher
from lookalike.store.filters import parse_where
from support.encoding import encoded
from support.pictures import picture

COLUMNS = {
    "id": ["a", "b", "c", "d"],
    "label": ["007", "7", "tench, Tinca tinca", "cafe\u0301"],
    "year": [9, 10, 2020, None],
    "serial": [2**62, 2**62 + 1, -1, 0],
    "Price (€)": np.float32([0.1, 2, 10.5, -3]),
    "sold": [True, False, True, None],
    "taken": np.array(
        ["2024-05-30T23:59", "2024-05-31T00:00", "2024-05-31T18:30", "2024-06-01"], "M8[ms]"
    ),
    "source": ["flickr", "scan", "scan", "scan"],
    "a.b": ["x=1", "y", "y", "y"],
}


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    images = [encoded(picture(seed)) for seed in range(4)]
    pq.write_table(pa.table({"image": images, **COLUMNS}), folder / "list.parquet")
    index_images(folder / "list.parquet", folder / "store", descriptors="lbp")
    with Searcher(folder / "store") as searcher:
        yield lambda where: "".join(sorted(h.id for h in searcher.search(images[0], where=where)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("label=007", "a"),
        ("LABEL = 007, 7", "ab"),
        ("label=tench, Tinca tinca", "c"),
        ('label="tench, Tinca tinca",7', "bc"),
        ("label=caf\u00e9", "d"),
        ("label=nothing", ""),
        ("year>9", "bc"),
        ("year<=10", "ab"),
        ("year=10.0", "b"),
        ("year=9..10,2020", "abc"),
        ("year=10..", "bc"),
        ("year!=9,10", "cd"),
        (f"serial={2**62 + 1}", "b"),
        ("price (€)=0.1", "a"),
        ("Price (€)=-5..2", "abd"),
        ("sold=TRUE", "ac"),
        ("sold=no", "b"),
        ("taken=2024-05-31", "bc"),
        ("taken>2024-05-31", "d"),
        ("taken=2024-05-30..2024-05-31", "abc"),
        ("taken>=2024-05-31T20:00+02:00", "cd"),
        ("source=flickr", "a"),
        ("a.b=x=1", "a"),
        (["sold=true", "year>9"], "c"),
        ({"label": [7, "007"], "sold": False}, "b"),
        ({"taken": date(2024, 5, 31), "year": range(5, 15)}, "b"),
        ({"year": np.int64(9)}, "a"),
    ],
)
def test_values_compare_as_what_they_are(matches, where, expected):
    assert matches(where) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("yaer=9", "Unknown filter key 'yaer'. Did you mean 'year'"),
        ("year", "Write KEY=VALUE"),
        ("year=", "Write KEY=VALUE"),
        ("year=new", "it holds numbers"),
        ("year=nan", "it holds numbers"),
        ("year=10..9", "low end first"),
        ("taken=2024-06-01..2024-05-01", "low end first"),
        ("taken=01/02/2024", "dates, such as 2024-05-31"),
        ("sold=maybe", "true or false"),
        ("label>5", "no order"),
        ("label=1..9", "no order"),
        ({"label": []}, "needs a value"),
    ],
)
def test_a_mistake_is_an_error_and_not_an_empty_result(matches, where, message):
    with pytest.raises(UsageError, match=message):
        matches(where)


def test_a_source_may_be_spelled_any_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse_where("source=./photos/", {}) == {
        "must": [{"key": "source", "match": {"value": str(tmp_path / "photos")}}]
    }


def test_a_column_named_label_that_is_not_the_label_can_be_reached():
    assert parse_where("metadata.label=3", {"label": ["integer"]}) == {
        "must": [{"key": "metadata.label", "match": {"value": 3}}]
    }


def test_a_source_may_be_stored_under_an_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = {str(tmp_path / "photos"): "s1", str(tmp_path / "cafe\u0301"): "s2"}
    first, second = ({"key": "source", "match": {"value": value}} for value in ("s1", "s2"))
    assert parse_where("source=photos,unknown", {}, sources) == {"must": [first]}
    assert parse_where("source!=caf\u00e9", {}, sources) == {"must_not": [second]}
    assert parse_where("source=s1", {}, sources) == {"must": [{"has_id": []}]}
