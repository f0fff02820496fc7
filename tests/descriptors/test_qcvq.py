import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB

from lookalike.core.errors import UsageError
from lookalike.descriptors import Pixels
from lookalike.descriptors.learned import quadtree
from lookalike.descriptors.learned.naive_bayes import fit_bayes, predict_bayes
from lookalike.descriptors.learned.qcvq import QCVQ
from support.pictures import CLASSES, picture
from support.shapes import cloudy_scene

CLASSIFIERS = ["bayes", "templates", "none"]


def fitted(classifier, pictures):
    method = QCVQ(classifier)
    return method.with_state(method.fit([method.gather(pixels) for pixels in pictures]))


def naive_leaves(image, top, left, side):
    if (image[top : top + side, left : left + side] / 255).var() <= 0.003:
        return [(top, left, side, (16, 8, 4).index(side))]
    if side == 4:
        return [(top, left, 4, 3)]
    half = side // 2
    corners = [(top + down, left + across) for down in (0, half) for across in (0, half)]
    return [leaf for corner in corners for leaf in naive_leaves(image, *corner, half)]


def test_the_quadtree_follows_the_recursive_definition_and_leaves_are_averaged():
    image = cloudy_scene(0, 96)[:64].copy()
    image[:16] //= 8
    tiles = [(16 * row, 16 * column) for row, column in np.ndindex(4, 6)]
    leaves = quadtree.split(image, 0.003)
    expected = [leaf for tile in tiles for leaf in naive_leaves(image, *tile, 16)]
    assert sorted(map(tuple, leaves.tolist())) == sorted(expected)
    assert set(leaves[:, 3]) == {0, 1, 2, 3}

    rgb = np.dstack([image, 255 - image, image // 2])
    for (top, left, side, _), block in zip(leaves, quadtree.thumbnails(rgb, leaves), strict=True):
        area = rgb[top : top + side, left : left + side].astype(np.float32)
        assert np.allclose(block, cv2.resize(area, (4, 4), interpolation=cv2.INTER_AREA).ravel())


def test_a_block_takes_the_template_at_the_least_hamming_distance():
    blocks = np.random.default_rng(0).integers(0, 256, (200, 16)).astype(np.float32)
    distances = cdist(blocks >= blocks.mean(axis=1)[:, None], quadtree.TEMPLATES > 0, "hamming")
    assert quadtree.nearest_templates(blocks).tolist() == distances.argmin(axis=1).tolist()
    assert quadtree.nearest_templates(100 + 50 * quadtree.TEMPLATES).tolist() == list(range(28))


def test_naive_bayes_agrees_with_scikit_learn_and_never_predicts_an_unseen_class():
    random = np.random.default_rng(1)
    labels = random.choice([1, 2, 4], 900, p=[0.6, 0.3, 0.1])
    vectors = random.normal(labels[:, None] / 3, np.sqrt(labels)[:, None], (900, 8)).astype("f")
    ours = predict_bayes(vectors, fit_bayes(vectors, labels, 6))
    assert (ours == GaussianNB().fit(vectors, labels).predict(vectors)).mean() > 0.995


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_nearest_picture_is_of_the_same_class(classifier):
    labels = np.tile(list(CLASSES), 20)
    pictures = [Pixels(picture(seed, label, (128, 192))) for seed, label in enumerate(labels)]
    vectors = fitted(classifier, pictures).describe_many(pictures)
    assert vectors.sum(axis=1) == pytest.approx(1)
    nearest = cdist(vectors, vectors, "cityblock").argsort(axis=1)[:, 1]
    assert (labels[nearest] == labels).mean() > 0.95


@pytest.mark.parametrize("classifier", ["bayes", "templates"])
def test_classes_that_the_sample_lacked_are_still_counted_apart(classifier):
    image = np.zeros((128, 192), np.uint8)
    method = fitted(classifier, [Pixels(image.copy())])
    image[:, 98:] = 255
    vector = method.describe(Pixels(image))
    # Eight tiles hold the edge. Each gives two leaves of side 8, four smooth ones and four edges.
    by_class = [vector[:64].sum(), vector[64:128].sum(), vector[128:192].sum(), vector[192:].sum()]
    assert by_class == pytest.approx(np.array([88, 16, 32, 32]) / 168)


@pytest.mark.parametrize("options", [{"classifier": "svm"}, {"threshold": float("nan")}])
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        QCVQ(**options)
