"""Candidates from Qdrant find what a scan finds, on real pictures."""

import numpy as np
import pytest

from lookalike.core.distances import DISTANCES
from lookalike.search.ranking import rank
from lookalike.search.scoring import Scorer
from support.indexes import Place


@pytest.fixture(scope="module")
def index(data, tmp_path_factory):
    place = Place(str(tmp_path_factory.mktemp("store")))
    place.index([data / "wang", data / "coil20"], "lbp,hsv", distances=list(DISTANCES))
    with place.searcher() as searcher:
        yield searcher.snapshot()


@pytest.mark.parametrize("descriptors", ["lbp", "hsv", "lbp,hsv"])
@pytest.mark.parametrize("distance", DISTANCES)
def test_reranking_finds_99_percent_of_the_exact_top_10(index, descriptors, distance):
    scorer = Scorer(index, descriptors, distance)
    queries = scorer.fetch([entry.key for entry in index.page(None, 30)[0]]).vectors
    pairs = zip(rank(scorer, queries, 10), rank(scorer, queries, 10, exact=True), strict=True)
    assert np.mean([found.distances <= true.distances[-1] for found, true in pairs]) >= 0.99


def test_an_image_that_the_graph_for_d1_strands_is_found_in_the_other(index, monkeypatch):
    scorer = Scorer(index, "lbp", "d1")
    [query], _ = index.page(None, 1)
    nearest = index.store.nearest

    def stranding(collection, using, queries, limit, breadth=None, where=None):
        if using == "log" and not where:
            where = {"must_not": [{"has_id": [query.key]}]}
        return nearest(collection, using, queries, limit, breadth, where)

    monkeypatch.setattr(index.store, "nearest", stranding)
    vectors = scorer.fetch([query.key]).vectors
    assert query.key not in rank(scorer, vectors, 10)[0].keys
    monkeypatch.setattr("lookalike.search.candidates._SECOND_GRAPH_FROM", 0)
    assert rank(scorer, vectors, 10)[0].keys[0] == query.key
