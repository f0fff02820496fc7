"""Recall, filters and removals on real HNSW graphs, by the path that users take."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import qdrant_edge as edge
from PIL import Image

from lookalike.pipeline import remove_images
from support.indexes import Place
from support.pictures import labelled_folder, picture
from support.points import build_graphs_from, engine_info, walks_a_graph

PER_CLASS = 400


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs").resolve()
    photos = labelled_folder(folder / "photos", PER_CLASS, shape=(32, 32))
    with pytest.MonkeyPatch.context() as monkeypatch:
        build_graphs_from(monkeypatch, 300)
        Place(str(folder / "store")).index(photos, "default")
    return folder


@pytest.fixture
def place(original, monkeypatch):
    build_graphs_from(monkeypatch, 300)
    return Place(str(original / "store"))


@pytest.fixture
def copy(place, original, tmp_path):
    store = original / tmp_path.name
    subprocess.run(["cp", "-R", place.store, store], check=True)  # It keeps sparse files sparse.
    yield Place(str(store))
    shutil.rmtree(store)


@pytest.fixture
def walks(monkeypatch):
    """For each request to the engine, whether it was asked to walk the graph."""
    asked, params = [], edge.SearchParams

    def recording(**options):
        asked.append(not options["exact"])
        return params(**options)

    monkeypatch.setattr(edge, "SearchParams", recording)
    return asked


def recall(searcher, queries, **options):
    found = [searcher.search(query, **options) for query in queries]
    true = searcher.search_many(queries, exact=True, **options)
    assert all(len(hits) == 10 for hits in found)
    return np.mean(
        [len({h.id for h in a} & {h.id for h in b}) / 10 for a, b in zip(found, true, strict=True)]
    )


def assert_graphs_are_walked(searcher):
    index = searcher.snapshot()
    for collection in map(index.collection, index.ranking_descriptors):
        name = collection.info.name
        assert engine_info(index.store, name).indexed_vectors_count >= index.count()
        assert walks_a_graph(index.store, name, collection.canonical)


def new_pictures(label):
    return [picture(10_000 + number, label, (32, 32)) for number in range(10)]


def test_default_finds_99_percent_fused_and_by_each_descriptor(place, walks):
    queries = [*new_pictures("coral"), *new_pictures("sky")]
    with place.searcher() as searcher:
        for descriptors in [None, *searcher.snapshot().ranking_descriptors]:
            assert recall(searcher, queries, descriptors=descriptors) >= 0.99
        assert np.mean(walks) > 0.9
        assert_graphs_are_walked(searcher)


@pytest.mark.parametrize("where", ["label=moss", "label!=coral", "label=coral"])
def test_a_filter_is_obeyed_and_finds_99_percent(place, walks, where):
    queries = new_pictures("coral")
    with place.searcher() as searcher:
        assert recall(searcher, queries, where=where) >= 0.99
        labels = {hit.label for hit in searcher.search(queries[0], where=where, k=50)}
    assert ("coral" in labels) == (where == "label=coral")
    assert any(walks)


@pytest.mark.parametrize(
    ("labels", "keeps_graph"), [(["moss"], True), (["moss", "sky", "coral"], False)]
)
def test_images_find_themselves_after_most_of_their_class_is_removed(copy, labels, keeps_graph):
    ids = [name for name, entry in copy.entries().items() if entry.label in labels]
    kept = ids[::20]
    remove_images(sorted(set(ids) - set(kept)), copy.store)
    with copy.searcher() as searcher:
        assert [searcher.search(name)[0].id for name in kept] == kept
        assert recall(searcher, kept[:20]) >= 0.99
        if keeps_graph:
            assert_graphs_are_walked(searcher)


@pytest.mark.parametrize("k", [20_000, sys.maxsize, 10**30])
def test_a_huge_k_gives_every_image_in_order(place, k):
    query = picture(0)
    with place.searcher() as searcher:
        hits = searcher.search(query, k=k)
        assert len({hit.id for hit in hits}) == 3 * PER_CLASS
        assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
        assert len(searcher.search(query, k=k, like=picture(1), where="label=sky")) == PER_CLASS


def test_d1_finds_the_nearest_of_grey_pictures_whose_colour_histograms_hardly_differ(
    embedded, tmp_path, monkeypatch
):
    build_graphs_from(monkeypatch, 300)
    noise = np.random.default_rng(0).integers(0, 256, (620, 96, 96), np.uint8)
    (folder := tmp_path / "grey").mkdir()
    for number, levels in enumerate(noise[20:]):
        Image.fromarray(levels).save(folder / f"{number}.bmp")
    embedded.index(folder, "hsv", distances="d1")
    with embedded.searcher() as searcher:
        for query in noise[:20]:
            found, exact = (searcher.search(query, exact=each) for each in (False, True))
            assert [hit.distance for hit in found] == [hit.distance for hit in exact]
