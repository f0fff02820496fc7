import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

from lookalike.search.rerankers.diffusion import diffuse


def distances(some, others):
    return cdist(some, others).astype(np.float32)


@pytest.fixture(scope="module")
def moons():
    points, labels = make_moons(400, noise=0.03, random_state=0)
    return points, labels, distances(points, points)


def leaving_out(between):
    return np.where(np.eye(len(between), dtype=bool), np.float32("inf"), between)


@pytest.mark.parametrize("neural", [False, True])
def test_it_follows_a_curved_class_that_plain_distance_cuts_across(moons, neural):
    _, labels, between = moons

    def precision(found):
        return (labels[found.argsort(axis=1)[:, :199]] == labels[:, None]).mean()

    plain = leaving_out(between)
    assert precision(plain) < 0.75
    assert precision(diffuse(plain, between, neural)) > 0.9


def test_a_query_gets_the_same_answer_alone_as_in_a_batch(moons):
    queries = leaving_out(moons[2])
    together = diffuse(queries, moons[2], False)
    for row in (0, 70, 399):
        alone = diffuse(queries[row : row + 1], moons[2], False)
        np.testing.assert_allclose(alone[0], together[row], rtol=1e-5)


def test_the_unit_of_distance_does_not_matter(moons):
    queries, between = leaving_out(moons[2])[:5], moons[2]
    expected = diffuse(queries, between, False)
    for unit in (2.0**-20, 2.0**20):
        np.testing.assert_allclose(diffuse(queries * unit, between * unit, False), expected, 1e-4)


def test_a_near_copy_stays_first(moons):
    points, _, between = moons
    found = diffuse(distances(points + 1e-4, points), between, False)
    assert (found.argmin(axis=1) == np.arange(len(points))).all()


def test_an_image_that_takes_no_part_is_no_bridge():
    line = np.arange(9.0)[:, None]
    query = distances([[-0.5]], line)
    whole = diffuse(query, distances(line, line), False)
    query[0, 3:6] = np.inf
    cut = diffuse(query, distances(line, line), False)
    assert (whole[0, 6:] < 0.5).all()
    assert np.isinf(cut[0, 3:6]).all()
    assert 0.5 < cut[0, 6] < cut[0, 7] < cut[0, 8]


def test_many_copies_are_found_from_beside_them():
    random = np.random.default_rng(0)
    points = np.vstack([np.zeros((60, 2)), random.normal(3, 1, (60, 2))])
    found = diffuse(distances([[0.1, 0]], points), distances(points, points), False)
    assert set(found[0].argsort()[:60]) == set(range(60))


@given(
    arrays(float, st.tuples(st.integers(0, 40), st.just(2)), elements=st.integers(0, 3)),
    st.booleans(),
    st.integers(0, 3),
)
def test_ties_and_tiny_shortlists_give_distances_from_0_to_1(points, neural, hidden):
    queries = distances([[0, 0], [1.5, 9]], points)
    queries[:, :hidden] = np.inf
    found = diffuse(queries, distances(points, points), neural)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found == 0, queries == 0)
    np.testing.assert_array_equal(np.isinf(found), np.isinf(queries))
    assert ((found[:, hidden:] >= 0) & (found[:, hidden:] <= 1)).all()
