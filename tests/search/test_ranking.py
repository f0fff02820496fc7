"""Candidates from Qdrant find what a scan finds, on real pictures."""

import numpy as np
import pytest

from lookalike.core.distances import DISTANCES
from lookalike.search.ranking import nearest
from lookalike.search.ranking.candidates import Candidates
from lookalike.search.ranking.nearest import rank
from lookalike.search.ranking.scoring import Scorer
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


@pytest.mark.parametrize("descriptors", ["lbp", "lbp,hsv"])
def test_a_filter_is_obeyed(index, descriptors):
    scorer = Scorer(index, descriptors, "d1")
    queries = scorer.fetch([entry.key for entry in index.page(None, 30)[0]]).vectors
    labels = sorted(index.label_counts())
    for kept in (labels[::2], labels[:1]):
        where = index.filter({"label": kept})
        rankings = rank(scorer, queries, 10, where)
        entries = index.fetch([key for each in rankings for key in each.keys])
        assert {entry.label for entry in entries.values()} <= set(kept)
        pairs = zip(rankings, rank(scorer, queries, 10, where, exact=True), strict=True)
        assert np.mean([found.distances <= true.distances[-1] for found, true in pairs]) >= 0.99


@pytest.mark.parametrize("k_factor", [1, 2, 3.5])
def test_as_many_candidates_are_measured_as_the_rule_says(index, monkeypatch, k_factor):
    scorer = Scorer(index, "lbp", "d1")
    (everything,) = zip(*(page.vectors for page in scorer.scan()), strict=True)
    vectors, space = np.concatenate(everything), scorer.parts[0].metric.space
    fetched, fetch = [], scorer.fetch
    monkeypatch.setattr(scorer, "fetch", lambda keys: fetched.extend(keys) or fetch(keys))
    for query in vectors[:10]:
        order = np.argsort(np.abs(space.forward(vectors) - space.forward(query)).sum(axis=1))
        exact = (np.abs(vectors - query) / (1e-5 + vectors + query)).sum(axis=1)[order]
        count = int(np.ceil(10 * k_factor))
        while (needed := np.ceil(k_factor * (np.argsort(exact[:count])[:10].max() + 1))) > count:
            count = int(needed)
        fetched.clear()
        (found,) = rank(scorer, [query[None]], 10, k_factor=k_factor)
        assert len(fetched) == count
        assert found.distances == pytest.approx(np.sort(exact[:count])[:10], abs=1e-3)


def test_candidates_in_a_useless_order_end_in_a_scan(index, monkeypatch):
    scorer = Scorer(index, "lbp")
    query = scorer.fetch([index.page(None, 1)[0][0].key]).vectors
    (true,) = rank(scorer, query, index.count(), exact=True)
    furthest_first = true.keys[::-1]
    monkeypatch.setattr(nearest, "LONGEST_LIST", 500)
    monkeypatch.setattr(
        nearest, "propose", lambda _s, _q, n, *_: Candidates(furthest_first[:n], n, False)
    )
    assert rank(scorer, query, 10)[0].keys == true.keys[:10]
