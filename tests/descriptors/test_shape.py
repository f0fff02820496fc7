import cv2
import numpy as np
import pytest
from skimage import feature, measure

from lookalike.core.errors import UsageError
from lookalike.descriptors import Pixels, describe, parse_descriptor
from lookalike.descriptors.shape.orientations import orientation_cells
from lookalike.descriptors.texture.lbp_uniform import uniform_codes
from support.shapes import blobby_object, cloudy_scene, moved


def naive_cells(image, cell, bins, signed):
    dy, dx = (2 * np.pad(slope[1:-1, 1:-1], 1) for slope in np.gradient(image.astype(float)))
    position = np.arctan2(dy, dx) / np.pi * bins / (2 if signed else 1)
    gaps = np.abs((position[..., None] - np.arange(bins) + bins / 2) % bins - bins / 2)
    votes = np.hypot(dx, dy)[..., None] * (1 - gaps).clip(0)
    down, across = (
        (1 - np.abs((np.arange(side) + 0.5) / cell - 0.5 - np.c_[: side // cell])).clip(0)
        for side in image.shape
    )
    return np.einsum("ry,cx,yxb->rcb", down, across, votes, optimize=True)


@pytest.mark.parametrize("shape", [(32, 32), (21, 47), (16, 9)])
@pytest.mark.parametrize(("cell", "bins", "signed"), [(8, 9, False), (4, 8, True)])
def test_orientation_cells_follow_the_formula(shape, cell, bins, signed):
    image = np.random.default_rng(0).integers(0, 4, shape).astype(np.float32)
    expected = naive_cells(image, cell, bins, signed)
    assert orientation_cells(image, cell, bins, signed) == pytest.approx(expected, abs=0.01)


def test_hog_normalises_and_clips_each_block():
    image = cloudy_scene(0, 32)
    cells = naive_cells(image, 8, 9, False)
    blocks = np.array([cells[r : r + 2, c : c + 2].ravel() for r in range(3) for c in range(3)])
    blocks = np.minimum(blocks / np.linalg.norm(blocks, axis=1, keepdims=True), 0.2)
    blocks /= np.linalg.norm(blocks, axis=1, keepdims=True)
    assert describe(image, "hog:side=32") == pytest.approx(blocks.ravel(), abs=1e-3)


def test_hog_resembles_that_of_scikit_image():
    image = cloudy_scene(1, 64)
    theirs = feature.hog(image, 9, (8, 8), (2, 2)).reshape(-1, 9)
    # It does not share votes, and its bins are centred half a bin further round.
    theirs = theirs + np.roll(theirs, 1, axis=1)
    assert np.corrcoef(describe(image, "hog"), theirs.ravel())[0, 1] > 0.85


def test_hog_lbp_appends_a_rooted_histogram_for_each_cell():
    image = cloudy_scene(2, 32)
    codes = uniform_codes(np.pad(image, 1, "edge"))
    cells = [codes[top : top + 16, left : left + 16] for top in (0, 16) for left in (0, 16)]
    rooted = [np.sqrt(np.bincount(cell.ravel(), minlength=59) / 256) for cell in cells]
    expected = np.concatenate([describe(image, "hog:side=32"), *rooted])
    assert describe(image, "hog-lbp:side=32") == pytest.approx(expected)


def test_hu_agrees_with_scikit_image():
    image = blobby_object(0)
    # Transposed, since it takes rows for x, which mirrors the last invariant.
    theirs = measure.moments_hu(measure.moments_normalized(measure.moments_central(image.T / 255)))
    ours = describe(image, "hu").astype(float)
    assert np.sign(ours) * np.abs(ours) ** [1, 2, 2, 2, 4, 3, 4] == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(("spec", "tolerance"), [("hu", 0.01), ("fourier", 0.15)])
@pytest.mark.parametrize("move", [(37, 1, (0, 0)), (0, 0.7, (0, 0)), (200, 1.3, (11.5, -8.2))])
def test_rotation_scale_and_shift_change_little(spec, tolerance, move):
    image = blobby_object(1)
    before, after = describe(image, spec), describe(moved(image, *move)[0], spec)
    assert np.abs(after - before).sum() < tolerance * np.abs(before).sum()


@pytest.mark.parametrize(("background", "ink", "noise"), [(0, 255, 0), (220, 60, 0), (90, 200, 12)])
def test_fourier_counts_the_lobes_of_the_largest_object(background, ink, noise):
    angles = np.linspace(0, 2 * np.pi, 400)
    flower = 150 * (1 + 1j) + 100 * (1 + 0.1 * np.cos(5 * angles)) * np.exp(1j * angles)
    image = np.full((300, 300), background, np.uint8)
    cv2.fillPoly(image, [np.rint([flower.real, flower.imag]).T.astype(np.int32)], ink)
    image[5:20, 5:40] = ink
    image = (image + np.random.default_rng(0).normal(0, noise, image.shape)).astype(np.uint8)
    vector = describe(image, "fourier")
    assert vector[4] == pytest.approx(0.05, abs=0.004)
    assert np.delete(vector, 4).max() < 0.01


@pytest.mark.parametrize("spec", ["hu", "fourier", "moments"])
def test_a_black_picture_gives_zeros(spec):
    assert not parse_descriptor(spec).describe(Pixels(np.zeros((9, 9), np.uint8))).any()


@pytest.mark.parametrize(
    "spec", ["hog:side=40", "hog-lbp:side=0", "fourier:harmonics=65", "moment-lbp:order=64"]
)
def test_bad_options_are_refused(spec):
    with pytest.raises(UsageError, match="must be"):
        parse_descriptor(spec)
