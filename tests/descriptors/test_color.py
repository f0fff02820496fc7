import cv2
import numpy as np
import pytest
from scipy import fft, ndimage, stats
from skimage import color, measure

from lookalike.descriptors import Pixels, describe
from support.pictures import picture
from support.shapes import cloudy_scene

RANDOM = np.random.default_rng(0)
PICTURES = {
    "stripes": picture(0),
    "clouds": np.dstack([cloudy_scene(seed, 96) for seed in range(3)])[:, :80],
    "maze": np.uint8(RANDOM.random((40, 120, 1)) < 0.5) * np.uint8([120, 0, 0]),
    "noise": RANDOM.integers(0, 256, (16, 24, 3), np.uint8),
    "flat": np.full((24, 500, 3), 90, np.uint8),
    "column": np.repeat(RANDOM.integers(0, 256, (8, 1, 3), np.uint8), 9, axis=0),
}
each_picture = pytest.mark.parametrize("rgb", PICTURES.values(), ids=PICTURES)


def colors_of(rgb):
    return (rgb // 64) @ np.array([16, 4, 1])


def joint_histogram(channels, bins, tops):
    counts = np.histogramdd(channels.reshape(-1, 3), bins, [(0, top) for top in tops])[0]
    return counts.ravel() / counts.sum()


def test_grey_is_the_rounded_luma():
    rgb = RANDOM.integers(0, 256, (200, 301, 3), np.uint8)
    np.testing.assert_array_equal(Pixels(rgb).grey, (rgb @ [299, 587, 114] + 500) // 1000)


def test_hsv_pixels_agree_with_scikit_image():
    rgb = PICTURES["noise"]
    gaps = np.abs(Pixels(rgb).hsv - color.rgb2hsv(rgb) * [180, 255, 255])
    assert np.minimum(gaps, 180 - gaps).max() < 0.6


@each_picture
def test_histograms_agree_with_numpy(rgb):
    assert describe(rgb, "rgb") == pytest.approx(joint_histogram(rgb, 8, [256] * 3))
    assert describe(rgb, "rgb:levels=3") == pytest.approx(joint_histogram(rgb, 3, [256] * 3))
    expected = joint_histogram(Pixels(rgb).hsv, (16, 4, 4), (180, 256, 256))
    assert describe(rgb, "hsv") == pytest.approx(expected)


@each_picture
def test_color_moments_agree_with_scipy(rgb):
    channels = (Pixels(rgb).hsv.reshape(-1, 3) / [180, 255, 255]).T
    thirds = stats.moment(channels, 3, axis=1, center=channels.mean(axis=1, keepdims=True))
    expected = np.column_stack([channels.mean(axis=1), channels.std(axis=1), np.cbrt(thirds)])
    assert describe(rgb, "color-moments") == pytest.approx(expected.ravel(), abs=1e-6)


@pytest.mark.parametrize("name", ["stripes", "clouds", "noise"])
def test_color_layout_is_the_start_of_the_cosine_transform_in_zigzag_order(name):
    rgb = PICTURES[name]
    blocks = rgb.reshape(8, len(rgb) // 8, 8, -1, 3).mean(axis=(1, 3))
    ycrcb = cv2.cvtColor(np.float32(blocks / 255), cv2.COLOR_RGB2YCrCb) - [0, 0.5, 0.5]
    zigzag = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24]
    y, cr, cb = fft.dctn(ycrcb, axes=(0, 1), norm="ortho").reshape(64, 3)[zigzag].T
    ours = describe(rgb, "color-layout:luma=10:chroma=4")
    assert ours == pytest.approx([*y, *cb[:4], *cr[:4]], abs=0.005)


@each_picture
@pytest.mark.parametrize("area", [0.01, 0.002, 0.2])
def test_ccv_counts_the_regions_that_scikit_image_finds(rgb, area):
    colors = colors_of(cv2.blur(rgb, (3, 3)))
    regions = measure.label(colors, background=-1, connectivity=2)
    scattered = np.bincount(regions.ravel())[regions] < area * colors.size
    expected = np.bincount((colors + 64 * scattered).ravel(), minlength=128) / colors.size
    assert describe(rgb, f"ccv:area={area}") == pytest.approx(expected)


@each_picture
def test_correlogram_counts_each_colour_on_square_rings(rgb):
    colors, expected = colors_of(rgb), np.zeros((4, 64))
    for row, radius in enumerate((1, 3, 5, 7)):
        ring = np.pad(np.zeros((2 * radius - 1,) * 2), 1, constant_values=1)
        for shade in np.unique(colors):
            mask = colors == shade
            equals = ndimage.correlate(mask.astype(float), ring, mode="constant")
            expected[row, shade] = equals[mask].mean() / (8 * radius)
    assert describe(rgb, "correlogram") == pytest.approx(expected.ravel())


@each_picture
@pytest.mark.parametrize("order", [2, 4])
def test_chromaticity_follows_the_definition(rgb, order):
    xyz = rgb.reshape(-1, 3) @ np.array([[607, 174, 200], [299, 587, 114], [0, 66, 1111]]).T
    xyz[~xyz.any(axis=1)] = 1
    cells = (100 * xyz[:, :2] // xyz.sum(axis=1, keepdims=True) + 0.5) / 100
    degrees = [(m, n) for m in range(order + 1) for n in range(order + 1 - m)]
    trace = [(np.unique(cells, axis=0) ** pair).prod(axis=1).sum() / 100**2 for pair in degrees]
    spread = [(cells**pair).prod(axis=1).mean() for pair in degrees[1:]]
    assert describe(rgb, f"chromaticity:order={order}") == pytest.approx(trace + spread, rel=1e-4)
