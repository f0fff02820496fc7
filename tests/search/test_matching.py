"""`match`, and the geometric reranker, on copies whose place in the query is known."""

import re
import shutil
from functools import partialmethod

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from lookalike.core.errors import UsageError
from lookalike.evaluation import evaluate
from lookalike.pipeline import Writer, export_index, index_images
from lookalike.pipeline.repair import check_index
from lookalike.search import Searcher
from lookalike.search.rerankers.table import RERANKERS
from lookalike.store import base
from lookalike.store.embedded.store import EmbeddedStore
from support.command import run
from support.indexes import Place
from support.scenes import CORNERS, page, placed, scene, scene_folder

SLANTED = [[150, 60], [430, 110], [400, 330], [110, 300]]
LOGO = scene(50)[40:180, 60:240]
LOGO_PLACES = {"a": (20, 30), "b": (60, 80)}


def logo_corners(left, top):
    return CORNERS * (135 / 300, 105 / 220) + (left, top)


def names(hits):
    return [hit.id.rpartition("/")[2] for hit in hits]


def table():
    return cv2.resize(scene(99), (560, 400))


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Scenes, pages of text, and two more scenes that hold one logo."""
    folder = scene_folder(tmp_path_factory.mktemp("shelf"))
    (folder / "more").mkdir()
    for number, (name, corner) in enumerate(LOGO_PLACES.items()):
        with_logo = placed(LOGO, logo_corners(*corner), scene(60 + number))
        Image.fromarray(with_logo).save(folder / "more" / f"{name}.png")
        Image.fromarray(page(number)).save(folder / "more" / f"page-{name}.png")
    place = Place(str(tmp_path_factory.mktemp("store")))
    place.index(folder, "default")
    return place, folder


@pytest.fixture
def searcher(shelf):
    with shelf[0].searcher() as searcher:
        yield searcher


@pytest.fixture
def scenes(tmp_path):
    return scene_folder(tmp_path.resolve() / "scenes", 4)


@pytest.mark.parametrize(
    ("corners", "background", "mirrored"),
    [
        (SLANTED, table, False),
        ([SLANTED[i] for i in (1, 0, 3, 2)], table, True),
        ([SLANTED[i] for i in (2, 3, 0, 1)], table, False),
        (CORNERS * 0.6 + (500, 380), lambda: page(7), False),
        (CORNERS * (1.5, 0.75) + (40, 90), table, False),
    ],
    ids=["slanted", "mirrored", "upside down", "on a page", "stretched"],
)
def test_a_copy_inside_a_query_is_found_with_its_corners(searcher, corners, background, mirrored):
    (hit,) = searcher.match(placed(scene(3), corners, background()))
    assert (names([hit]), hit.mirrored, hit.size) == (["3.png"], mirrored, (300, 220))
    np.testing.assert_allclose(hit.in_query, corners, atol=6)
    np.testing.assert_allclose(hit.in_image, CORNERS, atol=1)


def test_a_crop_is_outlined_in_its_original_and_a_region_in_the_whole_query(searcher):
    corners = [[90, 40], [280, 40], [280, 180], [90, 180]]
    (cropped,) = searcher.match(scene(2)[40:180, 90:280])
    np.testing.assert_allclose(cropped.in_image, corners, atol=2)
    both = np.hstack([scene(1), scene(2)])
    assert sorted(names(searcher.match(both))) == ["1.png", "2.png"]
    (part,) = searcher.match(both, region=(390, 40, 190, 140))
    np.testing.assert_allclose(part.in_query, np.add(corners, (300, 0)), atol=2)
    assert names(searcher.match(both, where="label=odd")) == ["1.png"]
    assert len(searcher.match(both, k=1)) == 1


def test_a_logo_is_found_in_every_picture_that_holds_it(searcher, shelf):
    hits = searcher.match(LOGO)
    assert sorted(names(hits)) == ["a.png", "b.png"]
    for name, hit in zip(names(hits), hits, strict=True):
        np.testing.assert_allclose(hit.in_image, logo_corners(*LOGO_PLACES[name[0]]), atol=4)
    itself, other = searcher.match(shelf[1] / "more/a.png")
    assert names([itself, other]) == ["a.png", "b.png"]
    np.testing.assert_allclose(other.in_image, logo_corners(*LOGO_PLACES["b"]), atol=25)


def test_what_is_not_indexed_gets_no_hit_and_a_reason(searcher):
    checks = np.uint8(np.indices((300, 400)).__floordiv__(20).sum(0) % 2 * 255)
    absent = searcher.match_many([scene(77), page(8), checks])
    plain = searcher.match_many([np.full((90, 90), 255, np.uint8), np.zeros((1, 5000), np.uint8)])
    assert not any([*absent, *plain])
    assert all("No indexed image" in each.reason for each in absent)
    assert all("blank" in each.reason for each in plain)


def test_the_command_prints_json_a_table_and_a_sheet_with_outlines(shelf, tmp_path):
    place, folder = shelf
    Image.fromarray(placed(scene(3), SLANTED, table())).save(query := tmp_path / "query.png")
    (hit,) = run("match", query, "--json", *place.options).json["hits"]
    assert (hit["id"], hit["mirrored"]) == (str(folder / "odd/3.png"), False)
    np.testing.assert_allclose(hit["in_query"], SLANTED, atol=6)
    blank, sheet = folder / "blank/white.png", tmp_path / "sheet.html"
    assert run("match", blank, "--json", *place.options).json["hits"] == []
    shown = run("match", query, blank, "--html", sheet, *place.options)
    assert shown.code == 0
    assert re.search(rf"1 +{hit['inliers']} +no .*3\.png.*No match\. .*blank", shown.out, re.DOTALL)
    for corners in (hit["in_query"], hit["in_image"]):
        assert " ".join(f"{x},{y}" for x, y in corners) in sheet.read_text()


def test_keypoints_follow_moves_changes_removals_and_an_export(place, scenes, tmp_path):
    place.index(scenes, "hsv,keypoints")
    shutil.move(scenes / "even/0.png", scenes / "odd/moved.png")
    Image.fromarray(scene(20)).save(scenes / "odd/1.png")
    (scenes / "even/2.png").unlink()
    place.reindex(allow_removals=True)
    restored = Place(str(tmp_path / "restored"))
    index_images(
        export_index(tmp_path / "all.parquet", place.store, name=place.name)[0], restored.store
    )
    for each in (place, restored):
        assert not check_index(each.store, name=each.name).faults
        with each.searcher() as searcher:
            found = searcher.match(
                np.hstack([scene(seed) for seed in (0, 1, 2)]), where="label=odd"
            )
            assert names(found) == ["moved.png"]
            assert names(searcher.match(scene(20))) == ["1.png"]
            assert searcher.snapshot().info()["descriptors"]["keypoints"]["count"] == 4


def test_a_picture_that_a_writer_adds_can_be_matched_at_once(embedded, scenes):
    embedded.index(scenes, "hsv,keypoints")
    with Writer(embedded.store) as writer, embedded.searcher() as searcher:
        writer.add(scene(30), id="upload")
        (hit,) = searcher.match(scene(30)[20:, 30:])
        assert (hit.id, hit.size) == ("upload", (300, 220))
        writer.remove("upload")
        assert not searcher.match(scene(30))


def test_an_index_without_keypoints_says_how_to_add_them(embedded, scenes):
    embedded.index(scenes, "covariance,hsv,thumbnail")
    query = scenes / "odd/3.png"
    searches = [("search", query, *o, "--json") for o in ([], ["--descriptors", "default"])]
    before = [run(*search, *embedded.options).json for search in searches]
    for command in (["match", query], ["search", query, "--rerank", "geometry"]):
        refused = run(*command, *embedded.options)
        assert refused.code and "reindex --descriptors keypoints" in refused.err
    assert run("reindex", "--descriptors", "keypoints", *embedded.options).code == 0
    assert run("match", query, "--json", *embedded.options).json["hits"][0]["id"] == str(query)
    assert [run(*search, *embedded.options).json for search in searches] == before


def test_plain_searches_and_evaluations_never_open_the_keypoints(embedded, scenes, monkeypatch):
    embedded.index(scenes, "keypoints,hsv", distances="chi2")
    opened = set()

    def noting(store, method, collection, *rest, **options):
        opened.add(collection.rpartition("-")[2])
        return method(store, collection, *rest, **options)

    for name in ("count", "fetch", "page", "nearest", "sharing_words"):
        monkeypatch.setattr(
            EmbeddedStore, name, partialmethod(noting, getattr(EmbeddedStore, name))
        )
    with embedded.searcher() as searcher:
        searcher.search(scene(0))
        assert [row.descriptor for row in evaluate(searcher)] == ["hsv"]
        with pytest.raises(UsageError, match="lookalike match"):
            searcher.search(scene(0), descriptors="keypoints")
    assert "hsv" in opened and "keypoints" not in opened


def test_the_inverted_index_of_a_large_collection_finds_the_same(embedded, scenes, monkeypatch):
    monkeypatch.setattr(base, "GRAPH_FROM", 1)
    monkeypatch.setattr(base, "SCAN_FILTERED_BELOW", 1)
    embedded.index(scenes, "keypoints")
    assert list(scenes.parent.glob("store/collections/*keypoints/**/inverted_index.dat"))
    assert not check_index(embedded.store).faults
    with embedded.searcher() as searcher:
        assert names(searcher.match(scene(1)[30:], where="label=odd")) == ["1.png"]


def test_a_table_can_have_its_own_vectors_beside_keypoints(embedded, scenes):
    paths = [str(scenes / "even/0.png"), str(scenes / "odd/1.png")]
    rows = {"id": ["x", "y"], "path": paths, "embedding": [[1.0, 0.0], [0.0, 1.0]]}
    pq.write_table(pa.table(rows), listing := scenes.parent / "rows.parquet")
    embedded.index(listing, "column:name=embedding,keypoints")
    with embedded.searcher() as searcher:
        assert names(searcher.match(scene(1)[30:])) == names(searcher.match("y")) == ["y"]


def test_tiles_are_outlined_in_their_image_and_can_be_grouped_by_it(embedded, tmp_path):
    (folder := tmp_path / "wide").mkdir()
    for number in range(3):
        tiles = [scene(3 * number + part)[:200, :200] for part in range(3)]
        Image.fromarray(np.hstack(tiles)).save(folder / f"{number}.png")
    embedded.index(folder, "hsv,keypoints", tile=200)
    query = np.hstack([scene(4)[:200, :200], scene(5)[:200, :200]])
    with Searcher(embedded.store) as searcher:
        hits = sorted(searcher.match(query), key=lambda hit: hit.region)
        assert names(hits) == ["1.png#xywh=200,0,200,200", "1.png#xywh=400,0,200,200"]
        np.testing.assert_allclose(hits[1].in_image[::2], [(400, 0), (600, 200)], atol=2)
        assert hits[1].size == (600, 200)
        assert searcher.match(query, by_image=True) == searcher.match(query)[:1]
        best = {}
        for hit in searcher.search(query, k=9):
            best.setdefault(hit.uri, hit.id)
        for k in (2, 5):
            grouped = searcher.search(query, k=k, by_image=True)
            assert [hit.id for hit in grouped] == list(best.values())[:k]


def test_the_reranker_brings_the_original_from_beyond_its_shortlist(searcher, monkeypatch):
    monkeypatch.setattr("lookalike.search.rerankers.geometry.Geometry.depth", 2)
    monkeypatch.setattr("lookalike.search.ranking.shortlists._LEAST_PER_EXAMPLE", 2)
    query = placed(scene(3), CORNERS * 0.6 + (500, 380), page(7))
    assert "3.png" not in names(searcher.search(query, k=2))
    first, second = searcher.search(query, k=2, rerank="geometry")
    assert names([first]) == ["3.png"] and first.distance < 0.5 < second.distance
    assert "3.png" not in names(searcher.search(query, rerank="geometry", where="label!=odd"))


@pytest.mark.parametrize(("depth", "shortlist"), [(0, 200), (0, 2), (3, 2)])
def test_evaluation_reranks_as_a_search_does(searcher, tmp_path, monkeypatch, depth, shortlist):
    monkeypatch.setattr("lookalike.search.rerankers.geometry.Geometry.depth", shortlist)
    for seed in range(2):
        (tmp_path / ("even", "odd")[seed]).mkdir()
        query = placed(scene(seed), CORNERS + 200, page(9, (700, 500)))
        Image.fromarray(query).save(tmp_path / ("even", "odd")[seed] / "query.png")
    options = {"fuse": True, "query_set": tmp_path, "at": 1, "depth": depth}
    assert evaluate(searcher, **options)[0].precision[1] == 0
    assert evaluate(searcher, rerank="geometry", **options)[0].precision[1] == 1


def test_the_help_names_every_reranker():
    assert "|".join(RERANKERS) in run("search", "--help").out


def test_camera_shots_find_their_covers_and_no_other(data, embedded):
    covers = sorted((data / "covers/reference").iterdir())[1:12:2]
    embedded.index(covers, "keypoints")
    with embedded.searcher() as searcher:
        found = searcher.match_many([data / "covers/shots" / c.name / "droid.jpg" for c in covers])
        assert [[hit.uri for hit in hits] for hits in found] == [
            [str(cover / "reference.jpg")] for cover in covers
        ]
