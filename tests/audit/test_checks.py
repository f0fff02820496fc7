"""The checks on their own: what they must leave alone, and the classifier against scikit-learn."""

import numpy as np
import pytest
from PIL import Image, ImageFilter
from sklearn.kernel_ridge import KernelRidge

from lookalike.audit import classifier
from lookalike.audit.auditing import PICTURE_CHECKS
from lookalike.audit.dataset import PICTURE
from lookalike.core.measures import measure
from lookalike.core.pixels import Pixels
from support.faulty import patches


def flags(pictures):
    rows = [(*each.size, 1, *measure([Pixels(np.asarray(each))])) for each in pictures]
    left, found = np.ones(len(rows), bool), {}
    for check in PICTURE_CHECKS:
        found |= {flag.row: flag for flag in check(np.array(rows, PICTURE), left)}
        left[list(found)] = False
    return found


def on(colour, picture):
    page = Image.new("RGB", (240, 240), colour)
    page.paste(picture, (70, 80))
    return page


@pytest.mark.parametrize(
    "style",
    [
        lambda picture: on("black", picture),
        lambda picture: on("white", picture),
        lambda picture: picture.resize((16, 12)),
        lambda picture: picture.resize((400, 300), Image.Resampling.BICUBIC),
        lambda picture: picture.convert("L").point(lambda level: level > 100),
    ],
    ids=["on black", "on white", "icons", "enlarged", "masks"],
)
def test_what_a_whole_collection_shares_is_no_fault(style):
    assert not flags([style(patches(seed, "sky")) for seed in range(20)])


def test_a_page_with_one_mark_is_blank_but_not_certainly():
    page = Image.new("RGB", (96, 72), "white")
    marked = page.copy()
    marked.paste("black", (5, 5, 9, 9))
    found = flags([page, marked, *(patches(seed, "sky") for seed in range(20))])
    assert {row: (f.issue, f.certain) for row, f in found.items()} == {
        0: ("blank", True),
        1: ("blank", False),
    }


@pytest.mark.parametrize("name", ["wang", "coil20", "orl"])
def test_real_pictures_are_flagged_only_once_spoilt(data, name):
    paths = sorted((data / name).glob("*/*"))
    sound = [Image.open(path).convert("RGB") for path in paths[:: len(paths) // 100]]
    spoilt = [each.filter(ImageFilter.GaussianBlur(2.5)) for each in sound[::10]]
    spoilt += [each.point(lambda level: level // 5) for each in sound[5::10][:10]]
    found = flags([*spoilt, *sound])
    expected = ["blurry"] * (len(spoilt) - 10) + ["dark"] * 10
    assert [found.pop(row).issue for row in range(len(spoilt))] == expected
    assert len(found) <= 2


def test_scores_are_those_of_kernel_ridge_regression_without_the_image():
    points = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float16)
    rows = np.arange(40)
    model = classifier._Ridge(points, rows, rows % 3, 3)
    kernel, targets = model._kernel(rows).astype(float), np.eye(3)[rows % 3]
    for row, scores in enumerate(model.left_out(rows[:5])):
        rest = rows != row
        fitted = KernelRidge(0.2, kernel="precomputed").fit(kernel[rest][:, rest], targets[rest])
        assert scores == pytest.approx(fitted.predict(kernel[[row]][:, rest])[0], abs=0.02)


def test_wrong_labels_are_found_beyond_the_landmarks_and_the_first_block(monkeypatch):
    monkeypatch.setattr(classifier, "_LANDMARKS", 128)
    random = np.random.default_rng(0)
    truth = random.integers(10, size=5000)
    points = (np.eye(16)[truth] + random.normal(0, 0.08, (5000, 16))).astype(np.float16)
    wrong = random.random(5000) < 0.03
    votes = classifier.cross_validate(points, (truth + wrong) % 10)
    assert np.array_equal(votes.doubt > 0.5, wrong)
    assert np.array_equal(votes.rival[wrong], truth[wrong])
