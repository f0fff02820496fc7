import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from lookalike.descriptors.learned.codebook import kmeans, lbg, nearest_words


def error(vectors, codebook):
    return cdist(vectors, codebook, "sqeuclidean").min(axis=1).sum()


@pytest.mark.parametrize(("count", "words"), [(0, 3), (1, 1), (1000, 700)])
def test_nearest_words_agree_with_scipy(count, words):
    random = np.random.default_rng(0)
    vectors, codebook = random.random((count, 20), "f"), random.random((words, 20), "f")
    assert nearest_words(vectors, codebook).tolist() == cdist(vectors, codebook).argmin(1).tolist()


@pytest.mark.parametrize("learn", [kmeans, lbg])
def test_a_codebook_is_repeatable_and_nearly_as_good_as_that_of_scikit_learn(learn):
    vectors = np.random.default_rng(1).normal(size=(3000, 6)).astype(np.float32)
    codebook = learn(vectors, 24)
    assert codebook.shape == (24, 6)
    assert np.array_equal(codebook, learn(vectors, 24))
    assert error(vectors, codebook) < 1.05 * KMeans(24, random_state=0).fit(vectors).inertia_


@pytest.mark.parametrize("learn", [kmeans, lbg])
@pytest.mark.parametrize("distinct", [1, 5])
def test_a_codebook_has_no_more_words_than_there_are_distinct_vectors(learn, distinct):
    few = np.random.default_rng(2).random((distinct, 8), np.float32)
    codebook = learn(np.repeat(few, 40, axis=0), 16)
    assert len(codebook) == distinct
    assert error(few, codebook) == 0


@pytest.mark.parametrize("learn", [kmeans, lbg])
def test_a_vector_that_is_most_of_the_sample_takes_one_word(learn):
    others = 1 + np.random.default_rng(3).random((100, 8), np.float32)
    codebook = learn(np.vstack([np.zeros((2000, 8), np.float32), others]), 16)
    assert len(codebook) == 16
    assert (codebook.max(axis=1) < 1).sum() == 1
