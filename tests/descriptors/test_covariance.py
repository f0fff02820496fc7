import numpy as np
import pytest
from PIL import Image
from scipy import linalg, ndimage
from scipy.spatial.distance import cdist

from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.texture.covariance import cell_measurements
from support.pictures import CLASSES, picture

SMOOTH, FIRST, SECOND = [1, 2, 1], [-1, 0, 1], [1, -2, 1]
DERIVATIVES = [(SMOOTH, FIRST), (FIRST, SMOOTH), (SMOOTH, SECOND), (SECOND, SMOOTH), (FIRST, FIRST)]


def block_means(plane, side):
    return plane.reshape(len(plane) // side, side, -1, side).mean(axis=(1, 3))


def test_cells_hold_the_sobel_derivatives_at_two_scales():
    # Multiples of 4, so that halving rounds nothing.
    grey = 4 * np.random.default_rng(0).integers(64, size=(32, 32), dtype=np.uint8)
    expected = [
        np.sqrt(
            block_means(abs(ndimage.correlate(plane, np.outer(*pair), mode="mirror")), cell) / 2
        )
        for plane, cell in [(grey / 255, 4), (block_means(grey / 255, 2), 2)]
        for pair in DERIVATIVES
    ]
    cells = cell_measurements(Pixels(grey), 32).reshape(18, 8, 8)
    np.testing.assert_allclose(cells[0], block_means(grey / 255, 4), 1e-5)
    np.testing.assert_allclose(cells[4:14], expected, 1e-5)
    np.testing.assert_allclose(cells[[1, 2, 14, 15]], 0, atol=1e-5)


def test_the_vector_is_the_matrix_logarithm_of_the_second_moments():
    cells = cell_measurements(Pixels(picture(0)), 160).astype(float)
    extended = np.vstack([cells, np.full(cells.shape[1], 0.5)])
    logarithm = linalg.logm(extended @ extended.T / cells.shape[1] + 1e-3 * np.eye(19))
    expected = (logarithm * np.where(np.eye(19), 1, 2**0.5))[np.triu_indices(19)]
    np.testing.assert_allclose(describe(picture(0), "covariance"), expected, atol=1e-4)


def test_a_resized_copy_is_nearest_to_its_original():
    originals = [Image.fromarray(picture(seed, shape=(200, 260))) for seed in range(8)]
    vectors = [describe(each, "covariance") for each in originals]
    resized = [describe(each.resize((390, 300)), "covariance") for each in originals]
    assert cdist(resized, vectors, "cityblock").argmin(axis=1).tolist() == list(range(8))


def fitted(spec, pictures):
    fisher = parse_descriptor(spec)
    return fisher.with_state(fisher.fit([fisher.gather(Pixels(each)) for each in pictures]))


def test_the_fisher_vector_follows_its_formula():
    fisher = fitted("fisher:words=4", [picture(0, label) for label in CLASSES])
    state, pixels = fisher.state, Pixels(picture(1))
    points = cell_measurements(pixels, 256).T @ state["projection"]
    nearest = cdist(points, state["codebook"]).argmin(axis=1)
    offsets = (points - state["codebook"][nearest]) / state["spreads"][nearest]
    members = np.eye(4)[nearest].T / np.sqrt(state["shares"])
    raw = np.ravel([members @ offsets, members @ (offsets**2 - 1) / 2**0.5])
    expected = np.sign(raw) * np.sqrt(abs(raw) / abs(raw).sum())
    np.testing.assert_allclose(fisher.describe(pixels), expected, atol=5e-3)


def test_fisher_fitted_on_one_blank_pixel_still_describes_a_picture():
    vector = fitted("fisher:words=256", [np.zeros((1, 1), np.uint8)]).describe(Pixels(picture(0)))
    assert vector.shape == (256 * 36,)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4)
