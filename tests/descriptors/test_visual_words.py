import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.core.errors import UsageError
from lookalike.descriptors import Pixels, parse_descriptor
from lookalike.descriptors.learned.sift_bow import SiftWords, dense_sift
from support.pictures import picture
from support.shapes import cloudy_scene

SPECS = [
    f"{name}-bow:points={points}" for name in ("sift", "surf") for points in ("dense", "detected")
]


def fitted(spec, pictures):
    method = parse_descriptor(spec)
    return method.with_state(method.fit([method.gather(pixels) for pixels in pictures]))


def test_dense_sift_is_close_to_that_of_opencv_at_the_same_points():
    image = cloudy_scene(0, 96)
    places, ours = dense_sift(image)
    chosen = np.flatnonzero(places[:, 2] == 8)[::7]
    keypoints = [cv2.KeyPoint(x - 0.5, y - 0.5, 8 / 3, 0) for x, y, _ in places[chosen].tolist()]
    theirs = cv2.SIFT.create().compute(image, keypoints)[1].reshape(-1, 16, 8)
    # Its orientations run anticlockwise.
    theirs = np.sqrt(theirs[..., -np.arange(8)].reshape(-1, 128))
    distances = cdist(ours[chosen], theirs, "cosine")
    assert distances.argmin(axis=1).tolist() == list(range(len(chosen)))
    assert distances.diagonal().mean() < 0.05


@pytest.mark.parametrize("spec", SPECS)
def test_the_vector_counts_each_patch_for_its_nearest_word(spec):
    pictures = [Pixels(cloudy_scene(seed, 128)) for seed in range(3)]
    method = fitted(f"{spec}:words=16", pictures[1:])
    nearest = cdist(method.features(pictures[0]), method.state["codebook"]).argmin(axis=1)
    assert len(nearest) > 20
    expected = np.bincount(nearest, minlength=16) / len(nearest)
    assert method.describe(pictures[0]) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("power", "expected"), [(1, [0.9, 0, 0.1]), (0.5, [0.75, 0, 0.25]), (0, [0.5, 0, 0.5])]
)
def test_counts_are_raised_to_the_power_before_they_become_shares(power, expected):
    nearest = np.array([0] * 9 + [2])
    assert SiftWords(words=3, power=power).histogram(nearest) == pytest.approx(expected)


def test_a_lower_threshold_adds_a_faint_blob_to_a_clear_one():
    y, x = np.indices((80, 160))
    clear, faint = (np.exp(-((x - centre) ** 2 + (y - 40) ** 2) / 32) for centre in (40, 120))
    image = (200 * clear + 15 * faint).round().astype(np.uint8)

    def blobs(options):
        places, _ = parse_descriptor(f"surf-bow:points=detected{options}").patches(image)
        return [bool(np.any(np.hypot(*(places[:, :2] - (x, 40)).T) < 1)) for x in (40, 120)]

    assert (blobs(""), blobs(":threshold=1e-5")) == ([True, False], [True, True])


@pytest.mark.parametrize("upright", [False, True])
def test_only_oriented_points_are_the_same_after_a_quarter_turn(upright):
    method = parse_descriptor(f"surf-bow:points=detected:upright={upright}")
    image = cloudy_scene(0, 129)
    before, after = (method.features(Pixels(each)) for each in (image, np.rot90(image)))
    assert (np.median(cdist(before, after).min(axis=1)) < 0.15) == (not upright)


def test_a_threshold_without_a_detector_is_refused():
    with pytest.raises(UsageError, match="Add points=detected"):
        parse_descriptor("surf-bow:threshold=1e-5")


@pytest.mark.parametrize("name", ["sift-bow", "surf-bow"])
def test_dense_words_tell_the_directions_of_stripes_apart(name):
    labels = np.repeat([0, 1], 6)
    stripes = [picture(seed, "coral", (96, 96)) for seed in range(len(labels))]
    pictures = [Pixels(np.rot90(one, turns)) for one, turns in zip(stripes, labels, strict=True)]
    vectors = fitted(f"{name}:words=12", pictures).describe_many(pictures)
    nearest = cdist(vectors, vectors, "cityblock").argsort(axis=1)[:, 1]
    assert labels[nearest].tolist() == labels.tolist()


@pytest.mark.parametrize("spec", SPECS)
def test_only_colour_words_tell_hues_of_one_brightness_apart(spec):
    pictures = [Pixels(np.full((40, 40, 3), rgb, np.uint8)) for rgb in ((255, 0, 0), (0, 130, 0))]
    assert np.array_equal(*fitted(spec, pictures).describe_many(pictures))
    assert not np.minimum(*fitted(f"{spec}:color=true", pictures).describe_many(pictures)).any()


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (20_000, 17), (600, 700)])
def test_a_picture_of_any_shape_has_a_bounded_number_of_patches(spec, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    features = parse_descriptor(f"{spec}:color=true").features(Pixels(noise))
    assert 1 <= len(features) <= 1600
    assert np.isfinite(features).all()


@pytest.mark.parametrize("options", [{"words": 1}, {"words": 10**6}, {"points": "sparse"}])
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        SiftWords(**options)
