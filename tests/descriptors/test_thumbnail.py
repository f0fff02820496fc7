import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from lookalike.descriptors import describe

GREY = (100 + 500 * gaussian_filter(np.random.default_rng(0).normal(size=(128, 128)), 8)).astype(
    np.uint8
)


def test_the_shades_are_the_smoothed_picture_at_zero_mean_and_unit_length():
    shades = describe(GREY, "thumbnail")[:256]
    expected = gaussian_filter(GREY.astype(float), 4.8)[4::8, 4::8]
    assert np.corrcoef(shades, expected.ravel())[0, 1] > 0.995
    assert shades.mean() == pytest.approx(0, abs=1e-6)
    assert np.linalg.norm(shades) == pytest.approx(1, abs=0.01)


def test_size_brightness_and_colour_mode_change_little():
    original = describe(GREY, "thumbnail")
    for copy in (GREY.repeat(2, 0).repeat(3, 1), GREY + 60, np.dstack([GREY] * 3)):
        assert np.linalg.norm(describe(copy, "thumbnail") - original) < 0.01


def test_the_same_pattern_in_another_colour_differs():
    red, blue = np.dstack([GREY, GREY // 2, GREY // 2]), np.dstack([GREY // 2, GREY // 2, GREY])
    assert np.linalg.norm(describe(red, "thumbnail") - describe(blue, "thumbnail")) > 0.5
