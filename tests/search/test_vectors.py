"""Queries that are vectors or folders, and pages of hits."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.core.errors import UsageError
from lookalike.descriptors import describe
from lookalike.search import Vector
from support.command import run
from support.pictures import picture
from support.tables import write_table


@pytest.fixture
def searcher(embedded, photos):
    embedded.index(photos)
    with embedded.searcher() as searcher:
        yield searcher


def test_a_vector_finds_what_its_picture_does(searcher):
    values = {spec: describe(picture(0), spec) for spec in ("lbp", "hsv")}
    assert searcher.search(Vector(values)) == searcher.search(picture(0))
    expected = searcher.search(picture(0), descriptors="hsv")
    for form in (values["hsv"], values["hsv"][None], values["hsv"].tolist()):
        hits = searcher.search(Vector(form), descriptors="hsv")
        assert hits == expected
    assert "data:image/jpeg" in hits._repr_html_()


def test_own_vectors_are_searched_by_a_new_one(embedded, tmp_path):
    rows = np.random.default_rng(0).normal(size=(31, 8))
    table = write_table(tmp_path / "t.parquet", id=range(30), clip=rows[:30].tolist())
    embedded.index(table, "column:name=clip")
    with embedded.searcher() as searcher:
        hits = searcher.search(Vector(rows[30]), k=5)
    distances = cdist(rows[30:], rows[:30], "cosine")[0]
    assert [int(hit.id) for hit in hits] == np.argsort(distances)[:5].tolist()


FLAT = np.full(256, 1 / 256)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (FLAT, {}, "wrap each row"),
        (FLAT[None], {}, "wrap each row"),
        (np.stack([FLAT] * 3), {}, "wrap each row"),
        (np.ones((1, 256), np.uint8), {}, "wrap each row"),
        (FLAT.tolist(), {}, "as a Vector"),
        (Vector(FLAT), {}, "fuses lbp, hsv"),
        (Vector({"lbp": FLAT}), {}, "no values for hsv"),
        (Vector(FLAT[1:]), {"descriptors": "hsv"}, "has 256 values"),
        (Vector(FLAT * np.nan), {"descriptors": "hsv"}, "not finite"),
        (Vector(-FLAT), {"descriptors": "hsv"}, "negative"),
        (Vector(FLAT * 9), {"descriptors": "hsv"}, "sums to 1"),
        (Vector("text"), {"descriptors": "hsv"}, "numbers"),
        (Vector(FLAT), {"descriptors": "hsv", "region": (0, 0, 1, 1)}, "no regions"),
        (picture(0), {"offset": -1}, "offset"),
        (picture(0), {"max_distance": float("nan")}, "greatest distance"),
    ],
)
def test_a_wrong_query_is_explained(searcher, query, options, message):
    with pytest.raises(UsageError, match=message):
        searcher.search(query, **options)


def test_pages_join_up_and_a_greatest_distance_cuts_them_short(searcher):
    whole = searcher.search(picture(0), k=99, exact=True)
    pages = [searcher.search(picture(0), k=10, offset=offset) for offset in (0, 10, 20, 30)]
    assert [hit.id for page in pages for hit in page] == [hit.id for hit in whole]
    near = searcher.search(picture(0), offset=2, max_distance=pages[0][4].distance)
    assert near == pages[0][2:5]


@pytest.mark.parametrize("command", ["search", "match"])
def test_a_folder_stands_for_its_pictures(embedded, photos, command):
    embedded.index(photos / "sky", "default")
    (photos / "moss/notes.txt").write_text("Not a picture.")
    (photos / "moss/0.png").rename(photos / "moss/.hidden.png")
    lines = run(command, photos / "moss", "--json", *embedded.options).out.splitlines()
    queries = [json.loads(line)["query"] for line in lines]
    assert queries == [str(photos / f"moss/{number}.png") for number in range(1, 8)]
