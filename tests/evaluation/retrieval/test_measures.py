import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lookalike.evaluation.retrieval.measures import measure
from lookalike.evaluation.retrieval.significance import holm, interval, paired_test

CUTOFFS = [1, 2, 5, 10, 100]


@given(st.integers(0, 10_000), st.integers(1, 40), st.integers(0, 3))
def test_measures_agree_with_trec_eval(seed, depth, never_found):
    marks = np.random.default_rng(seed).random((6, depth)) < 0.3
    relevant = np.maximum(marks.sum(axis=1) + never_found, 1)
    qrels = {}
    for query, (row, count) in enumerate(zip(marks, relevant, strict=True)):
        names = [*map(str, np.flatnonzero(row)), *(f"lost{n}" for n in range(count - row.sum()))]
        qrels[str(query)] = dict.fromkeys(names, 1)
    run = {query: {str(rank): -float(rank) for rank in range(depth)} for query in qrels}
    expected = pytrec_eval.RelevanceEvaluator(qrels, {"map", "P.1,2,5,10,100"}).evaluate(run)

    found = measure(marks, relevant, CUTOFFS)
    for query, theirs in expected.items():
        assert found.average_precision[int(query)] == pytest.approx(theirs["map"])
        precision = found.found[int(query)] / CUTOFFS
        assert precision == pytest.approx([theirs[f"P_{k}"] for k in CUTOFFS])


def test_interpolated_precision_is_the_best_at_that_recall_or_beyond():
    found = measure(np.array([[1, 0, 0, 1, 1, 0]], bool), np.array([4]), CUTOFFS)
    assert found.interpolated_precision[0] == pytest.approx([1] * 3 + [0.6] * 5 + [0] * 3)


def test_a_ranking_with_nothing_relevant_scores_zero():
    found = measure(np.zeros((2, 5), bool), np.array([1, 3]), CUTOFFS)
    assert not found.average_precision.any() and not found.found.any()


def test_interval_and_paired_test_agree_with_scipy():
    first, second = np.random.default_rng(0).random((2, 30))
    assert interval(first) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert paired_test(first - second).p_value == pytest.approx(
        stats.ttest_rel(first, second).pvalue
    )


def test_samples_that_have_no_spread():
    assert interval(np.array([0.4])) == (0, 1)
    assert interval(np.ones(5)) == (1, 1)
    assert paired_test(np.zeros(5)).p_value == paired_test(np.array([0.3])).p_value == 1
    assert paired_test(np.full(4, 0.5)).p_value == 0


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []
