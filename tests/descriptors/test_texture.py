import cv2
import numpy as np
import pytest
import pywt
from scipy import ndimage
from skimage import feature, filters

from lookalike.core.decoding import decode
from lookalike.core.distances import DISTANCES, build_metric
from lookalike.descriptors import Pixels, describe, parse_descriptor
from support.pictures import picture
from support.shapes import cloudy_scene, moved

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(0, 256, (45, 83), np.uint8)
GREYS = {"noise": NOISE, "stripes": picture(0, "moss")[..., 1], "clouds": cloudy_scene(0, 70)}
each_grey = pytest.mark.parametrize("grey", GREYS.values(), ids=GREYS)


def shares(codes, size):
    return np.bincount(codes.astype(int).ravel(), minlength=size) / codes.size


def skimage_codes(grey, radius, method):
    codes = feature.local_binary_pattern(grey, 8, radius, method)
    return codes[radius:-radius, radius:-radius]


def stripes(degrees, period, side=128):
    y, x = np.indices((side, side))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return np.uint8(128 + 100 * np.sin(2 * np.pi * along / period))


def gabor_kernel(degrees):
    """The middle 11×11 of scikit-image's, made to sum to zero along the axis nearer the wave."""
    angle = np.radians(degrees)
    whole = filters.gabor_kernel(0.35, angle, sigma_x=1.6, sigma_y=1.6, n_stds=5)
    top, left = np.array(whole.shape) // 2 - 5
    wave = whole[top : top + 11, left : left + 11]
    envelope, axis = np.abs(wave), int(abs(np.cos(angle)) > abs(np.sin(angle)))
    offset = wave.sum(axis, keepdims=True) / envelope.sum(axis, keepdims=True)
    return (wave - offset * envelope) / envelope.sum()


@pytest.mark.parametrize("shape", [(64, 48), (45, 83), (3, 50), (1, 1)])
@pytest.mark.parametrize(("basis", "levels"), [("db4", 3), ("db2", 5), ("haar", 1)])
@pytest.mark.filterwarnings("ignore:Level value")
def test_wavelet_agrees_with_pywavelets(basis, levels, shape):
    grey = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    smooth, *details = pywt.wavedec2(grey.astype(float), basis, "periodization", levels)
    bands = [smooth, *(band for level in details for band in level)]
    expected = np.ravel([(np.abs(band).mean(), band.std()) for band in bands])
    ours = describe(grey, f"wavelet:basis={basis}:levels={levels}")
    assert ours == pytest.approx(expected, rel=1e-5, abs=2e-3)


def test_wavelet_gives_the_reference_recall_on_brodatz_tiles(data):
    reference = {"seuclidean": 0.686, "squared-chord": 0.672, "chi2": 0.671, "canberra": 0.657}
    reference |= {"braycurtis": 0.622, "manhattan": 0.620, "mahalanobis": 0.585}
    reference |= {"euclidean": 0.510, "chebyshev": 0.390}
    textures = [decode(path, 0).grey for path in sorted(data.glob("brodatz/*/*"))]
    tiles = np.reshape(textures, (-1, 5, 128, 5, 128)).swapaxes(2, 3).reshape(-1, 128, 128)
    vectors = parse_descriptor("wavelet").describe_many([Pixels(tile) for tile in tiles])
    labels = np.arange(len(tiles)) // 25
    for name, expected in reference.items():
        fit = DISTANCES[name].fit
        distances = build_metric(name, "positive", fit and fit(vectors)).pairwise(vectors, vectors)
        nearest = np.argpartition(distances, 25)[:, :25]
        assert (labels[nearest] == labels[:, None]).mean() == pytest.approx(expected, abs=0.002)


@each_grey
def test_gabor_agrees_with_the_kernels_of_scikit_image_on_a_pyramid(grey):
    expected, level = [], grey
    for _ in range(3):
        for degrees in range(0, 180, 30):
            magnitude = np.abs(ndimage.convolve(level * 1.0, gabor_kernel(degrees)))[::2, ::2]
            expected += [magnitude.mean(), magnitude.std()]
        level = cv2.pyrDown(level)
    assert describe(grey, "gabor:scales=3") == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_gabor_ignores_plain_brightness():
    assert describe(np.full((40, 50), 255, np.uint8), "gabor").max() < 1e-4


@pytest.mark.parametrize("direction", range(6))
@pytest.mark.parametrize("scale", range(3))
def test_gabor_responds_most_at_the_width_and_direction_of_stripes(scale, direction):
    means = describe(stripes(30 * direction, 2**scale / 0.35), "gabor")[::2]
    assert divmod(means.argmax(), 6) == (scale, direction)


@each_grey
@pytest.mark.parametrize(("levels", "step"), [(32, 1), (7, 3), (256, 1)])
def test_glcm_agrees_with_scikit_image(grey, levels, step):
    binned = np.uint8(grey.astype(int) * levels // 256)
    # It rounds distance × (sine, cosine) to (row, column) offsets.
    polar = [(step * np.sqrt(1 + turn % 2), turn * np.pi / 4) for turn in range(4)]
    matrices = [feature.graycomatrix(binned, [d], [a], levels, symmetric=True) for d, a in polar]
    names = ["contrast", "dissimilarity", "homogeneity", "energy"]
    names += ["correlation", "mean", "std", "entropy"]
    expected = [feature.graycoprops(matrix, name).item() for matrix in matrices for name in names]
    assert describe(grey, f"glcm:levels={levels}:step={step}") == pytest.approx(
        expected, abs=1e-6, rel=1e-6
    )


@each_grey
def test_laws_follows_the_definition(grey):
    vectors = [[1, 4, 6, 4, 1], [-1, -2, 0, 2, 1], [-1, 0, 2, 0, -1], [1, -4, 6, -4, 1]]
    detail = grey - ndimage.uniform_filter(grey.astype(float), 15, mode="mirror")

    def energy(down, across):
        response = ndimage.correlate(detail, np.outer(vectors[down], vectors[across]))
        return np.abs(response[2:-2, 2:-2]).mean()

    pairs = [(a, b) for a in range(4) for b in range(max(a, 1), 4)]
    expected = [(energy(a, b) + energy(b, a)) / 2 for a, b in pairs]
    assert describe(grey, "laws") == pytest.approx(expected, rel=1e-4)


@each_grey
def test_tamura_follows_the_definition(grey):
    padded, sides = np.pad(grey.astype(float), 64, "symmetric"), np.array([32, 16, 8, 4, 2])
    differences = []
    for side in sides:
        means = ndimage.uniform_filter(padded, side)
        gaps = [np.roll(means, side // 2, a) - np.roll(means, -side // 2, a) for a in (0, 1)]
        differences.append(np.abs(gaps).max(axis=0)[64:-64, 64:-64])
    coarseness = sides[np.argmax(differences, axis=0)].mean()
    kurtosis = ((grey - grey.mean()) ** 4).mean() / grey.var() ** 2
    dy, dx = (ndimage.prewitt(grey.astype(float), axis)[1:-1, 1:-1] for axis in (0, 1))
    angles = np.arctan2(dy, dx)[(np.abs(dx) + np.abs(dy)) / 2 >= 12]
    ours = describe(grey, "tamura")
    assert ours[:2] == pytest.approx([coarseness / 32, grey.std() / kurtosis**0.25 / 128], rel=1e-5)
    assert ours[2:] == pytest.approx(shares(np.rint(angles / np.pi * 16) % 16, 16), abs=0.002)


def test_tamura_finds_larger_grains_coarser():
    grains = [np.kron(NOISE[:40, :40], np.ones((side, side), np.uint8)) for side in (1, 4, 12)]
    fine, middling, coarse = (describe(grain, "tamura")[0] for grain in grains)
    assert fine < middling < coarse


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_lbp_ri_agrees_with_scikit_image(radius):
    # Its bits run anticlockwise.
    codes = skimage_codes(NOISE[::-1], radius, "ror")
    possible = sorted({min((c | c << 8) >> s & 255 for s in range(8)) for c in range(256)})
    ours = describe(NOISE, f"lbp-ri:radius={radius}")
    assert ours == pytest.approx(shares(codes, 256)[possible], abs=0.001)
    uniform = describe(NOISE, f"lbp-ri:radius={radius}:uniform=true")
    assert uniform == pytest.approx(shares(skimage_codes(NOISE, radius, "uniform"), 10), abs=0.001)


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_lbp_hf_is_the_spectrum_of_the_uniform_histogram_of_scikit_image(radius):
    # Its bins are no ones, each run at eight rotations, all ones, and the rest.
    histogram = shares(skimage_codes(NOISE, radius, "nri_uniform"), 59)
    spectra = np.abs(np.fft.rfft(histogram[1:57].reshape(7, 8)))
    expected = [*spectra.ravel(), *histogram[[0, 57, 58]]]
    assert describe(NOISE, f"lbp-hf:radius={radius}") == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("spec", ["lbp-ri", "lbp-hf", "lbp-hf:radius=3", "laws"])
def test_a_quarter_turn_changes_nothing(spec):
    grey = GREYS["stripes"]
    assert describe(np.rot90(grey), spec) == pytest.approx(describe(grey, spec), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("spec", ["lbp-ri:radius=2", "lbp-hf:radius=2"])
def test_an_eighth_of_a_turn_changes_far_less_than_it_does_plain_lbp(spec):
    grain = cv2.resize(cloudy_scene(1, 400)[:, :130], (400, 400), interpolation=cv2.INTER_CUBIC)
    pair = [moved(grain, degrees)[0][70:-70, 70:-70] for degrees in (10, 55)]
    change, plain = (
        np.abs(describe(pair[0], s) - describe(pair[1], s)).sum() for s in (spec, "lbp")
    )
    assert change < plain / 3


@each_grey
def test_lbp_uniform_merges_the_codes_that_change_more_than_twice(grey):
    plain = describe(grey, "lbp")
    changes = np.array([(code ^ (code | code << 8) >> 1 & 255).bit_count() for code in range(256)])
    ours = describe(grey, "lbp-uniform")
    assert np.sort(ours[:-1]) == pytest.approx(np.sort(plain[changes <= 2]))
    assert ours[-1] == pytest.approx(plain[changes > 2].sum())


@pytest.mark.parametrize("rgb", [picture(3), RANDOM.integers(0, 4, (19, 70, 3), np.uint8) * 80])
def test_lecop_follows_the_definition(rgb):
    hue, saturation, value = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV).astype(int).transpose(2, 0, 1)
    codes = 0
    for bit, step in enumerate([(0, 1), (-1, 1), (1, 0), (1, 1)]):
        ahead, behind = (np.roll(value, np.multiply(step, way), (0, 1)) - value for way in (1, -1))
        codes += (ahead * behind >= 0)[1:-1, 1:-1] << bit
    parts = (
        (hue * 72 // 180, 72),
        (saturation * 20 // 256, 20),
        (16 * codes[:, :-1] + codes[:, 1:], 256),
    )
    assert describe(rgb, "lecop") == pytest.approx(
        np.concatenate([shares(*part) for part in parts])
    )
