"""Candidates from Qdrant find what a scan finds, on real pictures."""

import numpy as np
import pytest

from lookalike.core.distances import DISTANCES
from lookalike.search.ranking import rank
from lookalike.search.scoring import Scorer
from lookalike.store.collection import Collection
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


@pytest.mark.parametrize("share", [0.1, 0.4, 1])
@pytest.mark.parametrize("descriptors", ["lbp", "lbp,hsv"])
def test_a_filter_is_obeyed_however_wrong_the_estimate_of_its_share(
    index, monkeypatch, descriptors, share
):
    monkeypatch.setattr(Collection, "share", lambda *_: share)
    scorer = Scorer(index, descriptors, "d1")
    queries = scorer.fetch([entry.key for entry in index.page(None, 30)[0]]).vectors
    labels = sorted(index.label_counts())
    for kept in (labels[::2], labels[:1]):
        where = index.filter({"label": kept})
        rankings = rank(scorer, queries, 10, where)
        entries = index.fetch([key for ranking in rankings for key in ranking.keys])
        assert {entry.label for entry in entries.values()} <= set(kept)
        pairs = zip(rankings, rank(scorer, queries, 10, where, exact=True), strict=True)
        assert np.mean([found.distances <= true.distances[-1] for found, true in pairs]) >= 0.99
