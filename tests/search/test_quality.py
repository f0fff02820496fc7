"""Floors on real photographs. docs/quality.md has the figures for whole collections."""

import pytest

from lookalike.evaluation import evaluate
from lookalike.pipeline import index_images
from lookalike.search import Searcher


@pytest.fixture(scope="module")
def wang(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("wang")
    index_images(data / "wang", store, descriptors="best")
    with Searcher(store) as searcher:
        yield searcher


@pytest.mark.parametrize(
    ("descriptors", "rerank", "floor"),
    [
        ("default", None, 0.60),
        ("best", None, 0.65),
        ("default", "diffusion", 0.73),
        ("best", "diffusion", 0.80),
    ],
)
def test_mean_average_precision(wang, descriptors, rerank, floor):
    assert evaluate(wang, descriptors, fuse=True, rerank=rerank)[0].map >= floor


@pytest.mark.parametrize("rerank", [None, "diffusion"])
def test_feedback_brings_up_more_of_the_class(wang, rerank):
    before = after = 0
    for query in wang.snapshot().page(None, 8)[0]:
        first = wang.search(query, descriptors="default", k=100)
        like = [hit for hit in first[:20] if hit.label == query.label]
        unlike = [hit for hit in first[:20] if hit.label != query.label]
        second = wang.search(
            query, descriptors="default", k=100, like=like, unlike=unlike, rerank=rerank
        )
        before += sum(hit.label == query.label for hit in first)
        after += sum(hit.label == query.label for hit in second)
    assert after > 1.1 * before


def test_photographs_of_one_subject_are_not_duplicates(wang):
    assert wang.duplicates() == []
