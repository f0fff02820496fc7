import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from lookalike.search.ranking.feedback import refine

CENTRES = np.array([[0, 0], [10, 0], [0, 10], [5, 0]])
GROUPS = np.repeat(np.arange(4), 20)
POINTS = CENTRES[GROUPS] + np.random.default_rng(0).normal(0, 0.3, (80, 2))


def refined(liked, unliked=()):
    examples = np.array([*liked, *unliked], float)
    distances = cdist(examples, POINTS).astype(np.float32)
    among = cdist(examples, examples).astype(np.float32)
    return refine(distances[: len(liked)], distances[len(liked) :], among)


def order_of_groups(distances):
    return np.argsort([distances[group == GROUPS].mean() for group in range(4)]).tolist()


def test_two_kinds_of_liked_example_both_beat_what_lies_between_them():
    assert set(GROUPS[refined(CENTRES[:2]).argsort()[:40]]) == {0, 1}


def test_an_unliked_example_sinks_its_group_below_a_further_one():
    assert order_of_groups(refined([CENTRES[0]]))[:2] == [0, 3]
    assert order_of_groups(refined([CENTRES[0]], [CENTRES[3]]))[:2] == [0, 2]


def test_copies_of_the_query_leave_the_order_as_it_was():
    plain = cdist([[1, 1]], POINTS)[0].argsort()
    np.testing.assert_array_equal(refined([[1, 1]] * 3).argsort(), plain)
    np.testing.assert_array_equal(refined([[1, 1], [1, 1 + 1e-6]]).argsort(), plain)


def test_repeating_an_example_hardly_adds_to_its_say():
    once, often = refined(CENTRES[:2]), refined([CENTRES[0], *[CENTRES[1]] * 10])
    np.testing.assert_allclose(often, once, rtol=0.06)


def test_an_image_both_liked_and_unliked_lands_between():
    found = refined(CENTRES[:2], CENTRES[1:3])
    order = order_of_groups(found)
    assert order.index(0) < order.index(1) < order.index(2)


@given(arrays(np.float32, (6, 11), elements=st.integers(0, 5)), st.integers(1, 6))
def test_any_distances_give_finite_positive_ones(distances, likes):
    among = np.triu(distances[:, :6], 1)
    found = refine(distances[:likes, 6:], distances[likes:, 6:], among + among.T)
    assert found.shape == (5,)
    assert (np.isfinite(found) & (found > 0)).all()
