import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy.ndimage import gaussian_filter

from lookalike.core.errors import UsageError
from lookalike.descriptors import describe
from lookalike.pipeline import index_images
from lookalike.search import Searcher
from lookalike.search.duplicates.alignment import aligned_differences


def scene(seed):
    """Coloured blobs of several sizes, as a photograph has."""
    noise = np.random.default_rng(seed).normal(size=(3, 120, 160, 3))
    field = sum(s * gaussian_filter(n, (s, s, 0.8)) for n, s in zip(noise, (2, 6, 14), strict=True))
    return Image.fromarray((120 + 40 * field / field.std()).clip(0, 255).astype(np.uint8))


def copies(picture):
    return {
        "original.png": picture,
        "small.png": picture.resize((64, 48)),
        "recompressed.jpg": picture,
        "bright.png": ImageEnhance.Brightness(picture).enhance(1.25),
        "cropped.png": picture.crop((10, 3, 156, 112)),
    }


def indexed(tmp_path, pictures, descriptors="default"):
    for name, picture in pictures.items():
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, quality=40)
    index_images(tmp_path / "photos", store=tmp_path / "store", descriptors=descriptors)
    return Searcher(tmp_path / "store")


def names(groups):
    return sorted(sorted(hit.uri.partition("photos/")[2] for hit in group) for group in groups)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    pictures = {f"other/{seed}.png": scene(seed) for seed in range(20)}
    for label, seed in [("a", 100), ("b", 101)]:
        pictures |= {f"{label}/{name}": copy for name, copy in copies(scene(seed)).items()}
    with indexed(tmp_path_factory.mktemp("mixed"), pictures) as searcher:
        yield searcher


def test_every_kind_of_copy_is_grouped_and_nothing_else(mixed):
    groups = mixed.duplicates()
    assert names(groups) == [[f"{label}/{n}" for n in sorted(copies(scene(0)))] for label in "ab"]
    for group in groups:
        distances = [hit.distance for hit in group]
        assert distances[0] == 0 and distances == sorted(distances) and distances[-1] <= 0.02
        assert "cropped" not in group[0].uri
    assert all(os.path.isfile(hit.uri) for group in groups for hit in group)


def test_a_lower_threshold_is_stricter(mixed):
    strict = sum(map(len, mixed.duplicates(threshold=3e-4)))
    assert 0 < strict < 10
    assert mixed.duplicates(threshold=0) == []


def test_a_filter_applies_to_every_member(mixed):
    assert [{hit.label for hit in group} for group in mixed.duplicates(where="label=b")] == [{"b"}]


@pytest.mark.parametrize("threshold", [-0.1, 5, float("nan")])
def test_a_threshold_out_of_range_is_refused(mixed, threshold):
    with pytest.raises(UsageError, match="from 0 to 1"):
        mixed.duplicates(threshold=threshold)


@pytest.mark.parametrize("descriptors", ["default", "lbp,hsv", "hsv"])
def test_three_files_of_which_two_are_copies(tmp_path, descriptors):
    pictures = {"a.png": scene(1), "b.bmp": scene(1), "c.png": scene(2)}
    with indexed(tmp_path, pictures, descriptors) as searcher:
        assert names(searcher.duplicates()) == [["a.png", "b.bmp"]]
        assert names(searcher.duplicates(threshold=0)) == [["a.png", "b.bmp"]]


def test_a_folder_of_nothing_but_copies_is_one_group(tmp_path):
    (tmp_path / "photos").mkdir()
    for name, copy in copies(scene(3)).items():
        copy.save(tmp_path / name)
        for number in range(100):
            shutil.copy(tmp_path / name, tmp_path / "photos" / f"{number}-{name}")
    with indexed(tmp_path, {}, "thumbnail") as searcher:
        assert list(map(len, searcher.duplicates())) == [500]


def test_blank_pictures_are_copies_only_in_the_same_colour(tmp_path):
    colours = ["black", "white", "grey", "red", "green"]
    pictures = {f"{colour}.png": Image.new("RGB", (40, 30), colour) for colour in colours}
    pictures["red-dot.png"] = Image.new("RGB", (1, 1), "red")
    with indexed(tmp_path, pictures) as searcher:
        assert names(searcher.duplicates()) == [["red-dot.png", "red.png"]]


def test_alignment_undoes_a_crop_either_way_round_and_leaves_strangers_apart():
    whole = describe(scene(4), "thumbnail")
    cropped = describe(scene(4).crop((14, 10, 150, 112)), "thumbnail")
    strangers = np.array([describe(scene(seed), "thumbnail") for seed in range(5, 25)])
    assert np.linalg.norm(whole - cropped) > 0.3
    forward = aligned_differences(whole, cropped[None])
    assert forward == aligned_differences(cropped, whole[None]) < 0.01
    assert aligned_differences(whole, strangers).min() > 0.3


def test_different_crops_meet_at_their_original_but_shifted_views_stay_apart(tmp_path):
    pictures = {"whole.png": scene(6), "left.png": scene(6).crop((0, 0, 145, 120))}
    pictures["right.png"] = scene(6).crop((15, 0, 160, 120))
    pictures |= {f"view-{x}.png": scene(7).crop((x, 0, x + 145, 120)) for x in (0, 15)}
    with indexed(tmp_path, pictures, "thumbnail") as searcher:
        groups = searcher.duplicates()
    assert names(groups) == [["left.png", "right.png", "whole.png"]]
    assert groups[0][0].uri.endswith("whole.png")
