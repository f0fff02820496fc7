import numpy as np
import pytest

from lookalike.search.ranking.selection import smallest


@pytest.mark.parametrize("k", [0, 1, 7, 14, 15, 199, 200, 500])
def test_the_smallest_are_those_of_a_stable_sort(k):
    distances = np.random.default_rng(k).choice(np.float32([*range(30), np.inf]), (9, 200))
    distances[0] = np.inf
    expected = np.argsort(distances, axis=1, kind="stable")[:, :k]
    assert smallest(distances, k).tolist() == expected.tolist()
