import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.core import whitening
from lookalike.core.distances import DISTANCES, build_metric, require_suitable, suitable_distances
from lookalike.core.errors import UsageError
from lookalike.core.spaces import logarithmic

KINDS = ["histogram", "positive", "signed", "unit"]
PAIRS = [(name, values) for values in KINDS for name in suitable_distances(values)]


def vectors(values, count, size=23, seed=0):
    """Rows of one kind. Those that are never negative have many empty bins."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, size)) * np.linspace(1, 4, size)
    if values in ("histogram", "positive"):
        rows = np.maximum(rows, 0) ** 2
        rows[:, 0] += 0.1
    if values in ("histogram", "unit"):
        rows /= np.linalg.norm(rows, 1 if values == "histogram" else 2, axis=1, keepdims=True)
    return rows.astype(np.float32)


def metric_for(name, values, sample):
    fit = DISTANCES[name].fit
    return build_metric(name, values, fit and fit(sample))


def expected_distances(name, values, queries, gallery):
    queries, gallery = queries.astype(float), gallery.astype(float)
    a, b = queries[:, None], gallery[None]
    if name == "seuclidean":
        return cdist(queries, gallery, name, V=gallery.var(axis=0, ddof=1))
    if name == "mahalanobis":
        covariance = np.cov(gallery.T)
        if values == "histogram":
            covariance = 0.9 * covariance + 0.1 * covariance.diagonal().mean() * np.eye(a.shape[2])
        return cdist(queries, gallery, name, VI=np.linalg.inv(covariance))
    with np.errstate(invalid="ignore", divide="ignore"):
        terms = {
            "chi2": (a - b) ** 2 / (a + b) / 2,
            "squared-chi2": (a - b) ** 2 / (a + b),
            "d1": np.abs(a - b) / ((1e-5 if values == "histogram" else 1) + a + b),
            "squared-chord": (np.sqrt(a) - np.sqrt(b)) ** 2,
        }
    if name in terms:
        return np.nansum(terms[name], axis=2)
    if name == "intersection":
        return 1 - np.minimum(a / a.sum(2, keepdims=True), b / b.sum(2, keepdims=True)).sum(2)
    return cdist(queries, gallery, {"manhattan": "cityblock"}.get(name, name))


@pytest.mark.parametrize(("name", "values"), PAIRS)
@pytest.mark.parametrize(("count", "size"), [(300, 23), (128, 8), (40, 3)])
def test_agrees_with_scipy_or_the_formula(name, values, count, size):
    queries, gallery = vectors(values, 7, size, seed=1), vectors(values, count, size)
    ours = metric_for(name, values, gallery).pairwise(queries, gallery)
    assert ours.dtype == np.float32
    expected = expected_distances(name, values, queries, gallery)
    np.testing.assert_allclose(ours, expected, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize(("name", "values"), PAIRS)
def test_equal_vectors_tie_exactly_wherever_they_stand(name, values):
    gallery = vectors(values, 300)
    gallery[[127, 128, 299]] = gallery[5]
    metric = metric_for(name, values, gallery)
    distances = metric.pairwise(gallery, gallery)
    assert not distances.diagonal().any()
    assert (distances[:, [127, 128, 299]] == distances[:, [5]]).all()
    np.testing.assert_allclose(distances, distances.T, rtol=1e-6)
    np.testing.assert_array_equal(metric.pairwise(gallery[5:6], gallery)[0], distances[5])


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "chi2": 2,
        "squared-chi2": 4,
        "d1": 1 / 2 + 3 / 4,
        "euclidean": 10**0.5,
        "manhattan": 4,
        "chebyshev": 3,
        "canberra": 2,
        "braycurtis": 1,
        "squared-chord": 4,
        "seuclidean": 2,
        "intersection": 1,
        "cosine": 1,
    }.items(),
)
def test_zero_vectors_are_equal_to_each_other_and_far_from_the_rest(name, expected):
    gallery = np.float32([[0, 0, 0], [1, 0, 3]])
    distances = metric_for(name, "positive", gallery).pairwise(gallery, gallery)
    assert distances == pytest.approx(np.array([[0, expected], [expected, 0]]))


@pytest.mark.parametrize("name", DISTANCES)
def test_no_queries_or_no_gallery_give_an_empty_matrix(name):
    some = vectors("histogram", 30)
    metric = metric_for(name, "histogram", some)
    assert metric.pairwise(some[:0], some).shape == (0, 30)
    assert metric.pairwise(some, some[:0]).shape == (30, 0)


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("rows", [[0], [0, 0, 0], [0, 1], range(10)])
def test_a_sample_too_small_or_too_even_still_gives_finite_distances(name, rows):
    gallery = vectors("positive", 40)
    distances = metric_for(name, "positive", gallery[list(rows)]).pairwise(gallery, gallery)
    assert np.isfinite(distances).all()
    assert distances[0, 1] > 0


def test_components_in_very_different_units_are_not_taken_for_singular():
    sample = vectors("signed", 500, 4) * np.float32([1e-6, 1, 1e3, 1e6])
    whitened = whitening.whiten(sample, whitening.fit_decorrelating(sample))
    assert np.cov(whitened.T) == pytest.approx(np.eye(4), abs=1e-5)


@pytest.mark.parametrize(("name", "values"), PAIRS)
def test_a_search_space_keeps_the_neighbours_and_gives_the_vectors_back(name, values):
    gallery = vectors(values, 2000)
    metric = metric_for(name, values, gallery)
    if metric.space is None:
        assert name in ("chebyshev", "canberra", "braycurtis", "intersection")
        return
    mapped = metric.space.forward(gallery)
    assert mapped.dtype == np.float32
    if metric.space.inverse:
        np.testing.assert_allclose(metric.space.inverse(mapped), gallery, rtol=2e-6)
    native = {"euclid": "euclidean", "manhattan": "cityblock"}[metric.space.metric]
    candidates = cdist(mapped[:30], mapped, native).argsort(axis=1)[:, :200]
    nearest = metric.pairwise(gallery[:30], gallery).argsort(axis=1)[:, :10]
    assert np.mean(list(map(np.isin, nearest, candidates))) >= 0.99


@pytest.mark.parametrize(("values", "epsilon"), [("histogram", 1e-5), ("positive", 1)])
def test_d1_is_a_sum_of_tanh_between_logarithms(values, epsilon):
    gallery, metric = vectors(values, 20), build_metric("d1", values)
    mapped = logarithmic(epsilon / 2).forward(gallery)
    expected = np.tanh(np.abs(mapped[:, None] - mapped)).sum(axis=2)
    np.testing.assert_allclose(metric.pairwise(gallery, gallery), expected, rtol=1e-5)


@pytest.mark.parametrize("values", ["signed", "unit"])
@pytest.mark.parametrize(
    "name", ["chi2", "d1", "braycurtis", "squared-chord", "squared-chi2", "intersection"]
)
def test_a_distance_that_negative_values_would_break_is_refused_by_name(name, values):
    with pytest.raises(UsageError, match=f"{name} does not suit hu.*negative.*euclidean"):
        require_suitable(name, values, "hu")


def test_an_unknown_distance_is_refused_with_the_nearest_name():
    with pytest.raises(UsageError, match="Did you mean 'manhattan'"):
        require_suitable("manhatan", "histogram", "lbp")
