"""Keypoints against pictures whose blobs, turns and mirror images are known."""

import numpy as np
import pytest

from lookalike.descriptors.local import training
from lookalike.descriptors.local.features import MIRROR_BITS, Features, find_features
from lookalike.descriptors.local.words import query_words, words_of

# With a side of 2ⁿ + 1, every octave samples a turned or mirrored picture at the same places.
SCENE = training.drawn_scene(np.random.default_rng(3), 257)


def features_of(grey, count=200):
    return find_features(np.ascontiguousarray(grey), grey.size, count)


@pytest.mark.parametrize("sigma", [2.0, 3.3, 7.0, 13.0])
@pytest.mark.parametrize("contrast", [90, -90])
def test_a_gaussian_blob_is_found_at_its_place_and_size(sigma, contrast):
    rows, columns = np.mgrid[:160, :200] + 0.5
    blob = np.exp(-((columns - 90.3) ** 2 + (rows - 70.8) ** 2) / (2 * sigma**2))
    x, y, found, _ = features_of(np.uint8(128.5 + contrast * blob)).frames[0]
    assert (x, y) == pytest.approx((90.3, 70.8), abs=0.1 * sigma)
    assert found == pytest.approx(sigma, rel=0.12)


@pytest.mark.parametrize(
    ("edit", "moved", "changed_bits"),
    [
        (np.rot90, lambda x, y, angle: (y, 257 - x, angle - np.pi / 2), np.uint64(0)),
        (np.fliplr, lambda x, y, angle: (257 - x, y, np.pi - angle), MIRROR_BITS),
    ],
)
def test_keypoints_move_with_the_picture_and_keep_their_words(edit, moved, changed_bits):
    before, after = features_of(SCENE), features_of(edit(SCENE), 400)
    x, y, angle = moved(*before.frames[:, [0, 1, 3]].T)
    expected = np.c_[x, y, before.frames[:, 2]]
    gaps = np.linalg.norm(expected[:, None] - after.frames[:, :3], axis=2)
    same = gaps.argmin(1)
    assert len(before) == 200
    assert gaps.min(1).max() < 0.1
    assert np.mean(np.cos(after.frames[same, 3] - angle) > 0.999) > 0.95
    assert np.mean(after.signatures[same] == before.signatures ^ changed_bits) > 0.9
    assert np.mean(words_of(after.signatures[same]) == words_of(before.signatures)) > 0.9


@pytest.mark.parametrize("count", [0, 7, 200])
def test_packing_keeps_signatures_and_rounds_frames_only_slightly(count):
    found = features_of(SCENE[:150], count)
    back = Features.unpacked(found.packed(256).astype(np.float32))
    assert (back.size, back.signatures.tolist()) == ((257, 150), found.signatures.tolist())
    np.testing.assert_allclose(back.frames[:, :2], found.frames[:, :2], atol=0.13)
    np.testing.assert_allclose(back.frames[:, 2], found.frames[:, 2], rtol=0.05)
    assert (np.cos(back.frames[:, 3] - found.frames[:, 3]) > np.cos(0.05)).all()


def test_probing_finds_many_more_of_a_noisy_copys_words_and_few_of_another_pictures():
    random = np.random.default_rng(0)
    noisy = features_of(np.uint8(np.clip(random.normal(SCENE, 12), 0, 255)))
    stored = words_of(features_of(SCENE).signatures)
    other = words_of(features_of(training.drawn_scene(random, 257)).signatures)
    probes, _ = query_words(noisy, 3000)
    assert np.isin(stored, probes).sum() > 1.5 * np.isin(stored, words_of(noisy.signatures)).sum()
    assert np.isin(other, probes).sum() < np.isin(stored, probes).sum() / 10


def test_training_gives_the_shipped_projections_first_direction():
    shipped = np.load(training.__file__.replace("training.py", "projection.npy"))
    learned = training.learn_projection(scenes=25)
    assert learned.shape == shipped.shape
    histograms, _ = training.matching_histograms(np.random.default_rng(9))
    first = [histograms @ projection[:-1, 0] for projection in (shipped, learned)]
    assert abs(np.corrcoef(first)[0, 1]) > 0.98
