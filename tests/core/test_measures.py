"""The measures of a picture, against NumPy on all of its pixels."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, uniform_filter1d
from skimage.data import camera

from lookalike.core.measures import measure
from lookalike.core.pixels import Pixels


def measured(levels):
    return measure([Pixels(np.asarray(levels, np.uint8))])


def sharpness(levels, fine, coarse):
    def bend(step):
        lines = (each.astype(float) for each in (levels, levels.T))
        bends = (x[2 * step :] - 2 * x[step:-step] + x[: -2 * step] for x in lines)
        return sum(np.mean(each**4) for each in bends)

    return (bend(fine) / bend(coarse)) ** 0.25


@pytest.mark.parametrize("blur", [0, 1, 3])
def test_some_lines_tell_about_as_much_as_all_pixels(blur):
    levels = gaussian_filter(camera(), blur)
    found = measured(levels)
    assert found[:3] == pytest.approx(np.percentile(levels, [1, 50, 99]), abs=8)
    assert found.contrast == pytest.approx(levels.std(), rel=0.03)
    assert found.span == np.ptp(levels)
    assert found.sharpness == pytest.approx(sharpness(levels, 1, 4), rel=0.15)
    assert found.coarse_sharpness == pytest.approx(sharpness(levels, 4, 16), rel=0.15)


def test_a_perfect_edge_is_as_sharp_whatever_its_contrast():
    edge = np.repeat([[0, 1]], 200, axis=1).repeat(300, axis=0)
    for height in (10, 255):
        found = measured(edge * height)
        assert found.sharpness == pytest.approx(0.25**0.25, abs=0.01)
        assert found.white == pytest.approx(0.5 * (height == 255), abs=0.03)


def test_motion_shows_in_its_own_direction():
    found = measured(uniform_filter1d(camera(), 21, axis=1))
    assert found.least_sharpness < found.sharpness / 2


def test_the_span_sees_one_pixel_and_colours_of_equal_grey():
    page = np.full((400, 300), 255)
    page[1, 1] = 0
    assert measured(page).span == 255
    flag = np.array([[(200, 0, 0), (0, 102, 0)]])
    assert (measured(flag).contrast, measured(flag).span) == (0, 200)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 1), (2, 3, 3), (33, 9)])
def test_any_shape_has_finite_measures(shape):
    assert measured(np.full(shape, 70)) == (70, 70, 70, 0, 0, 0, 1, 1, 1)


def test_tiles_are_measured_as_one_picture():
    found = measure(Pixels(np.full((40, 40), level, np.uint8)) for level in (0, 200))
    assert (found.shadows, found.highlights, found.contrast, found.span) == (0, 200, 100, 200)
