"""What every descriptor promises, checked for each of them and for each of their options."""

import dataclasses
import pickle
from functools import cache
from typing import get_args, get_type_hints

import numpy as np
import pytest

from lookalike.core.distances import DISTANCES, build_metric, suitable_distances
from lookalike.core.errors import UsageError
from lookalike.descriptors import FittedDescriptor, Pixels, descriptor_names, parse_descriptor
from lookalike.descriptors.specs import descriptor_class, options
from support.pictures import CLASSES, picture
from support.shapes import blobby_object, cloudy_scene

# Embeddings need a model or a column, and have tests of their own.
NAMES = [name for name in descriptor_names() if not descriptor_class(name).neural]

LIMITS = [
    "lbp-ri:radius=16",
    "lbp-hf:radius=16",
    "lecop:hues=1:saturations=256",
    "glcm:levels=256:step=64",
    "glcm:levels=2",
    "wavelet:levels=8",
    "gabor:scales=8",
    "hsv:hues=60:saturations=1:levels=16",
    "rgb:levels=16",
    "color-layout:luma=64:chroma=0",
    "ccv:area=0",
    "ccv:area=1",
    "chromaticity:order=6",
    "hog:side=16",
    "hog-lbp:side=128",
    "fourier:harmonics=64",
    "moments:family=krawtchouk:order=63",
    "moment-lbp:family=legendre:order=2",
    "qcvq:threshold=0",
    "qcvq:threshold=1",
    "sift-bow:words=2",
]


def variants(name):
    """The descriptor as it comes, and with each other choice of each option that has choices."""
    yield name
    method = descriptor_class(name)
    for option, field in options(method).items():
        hint = get_type_hints(method)[field.name]
        choices = (True, False) if hint is bool else get_args(hint)
        yield from (f"{name}:{option}={choice}" for choice in choices if choice != field.default)


SPECS = [*(spec for name in NAMES for spec in variants(name)), *LIMITS]
each_spec = pytest.mark.parametrize("spec", SPECS)
each_name = pytest.mark.parametrize("name", NAMES)

RANDOM = np.random.default_rng(0)
SHAPES = [(1, 1), (1, 2), (2, 2), (3, 3), (4, 5), (9, 7), (1, 300), (300, 1), (2, 511), (511, 3)]
AWKWARD = {
    "grey": cloudy_scene(0, 65),
    "flat": np.full((40, 50, 3), (200, 30, 90), np.uint8),
    "black": np.zeros((33, 47, 3), np.uint8),
    "white": np.full((32, 32), 255, np.uint8),
    "speck": np.pad(np.uint8([[255]]), ((0, 30), (20, 0))),
    "checks": np.uint8(np.indices((37, 64)).sum(axis=0) % 2 * 255),
    **{f"colour {shape}": RANDOM.integers(0, 256, (*shape, 3), np.uint8) for shape in SHAPES},
    "grey pixel": np.uint8([[77]]),
}


def scene(seed):
    """An object on black, with a tint and stripes of its own."""
    stripes = picture(seed, list(CLASSES)[seed % 3], (80, 80))
    return np.uint8(stripes * (blobby_object(seed, 160)[40:120, 40:120, None] / 255))


SCENES = [scene(seed) for seed in range(3)]


def fitted_on(method, arrays):
    if not isinstance(method, FittedDescriptor):
        return method
    return method.with_state(method.fit([method.gather(Pixels(array)) for array in arrays]))


@cache
def ready(spec):
    return fitted_on(parse_descriptor(spec), SCENES)


def check(method, array, case):
    vector = method.describe(Pixels(array))
    assert (vector.shape, vector.dtype) == ((method.size,), np.float32), case
    assert np.isfinite(vector).all(), case
    if method.values in ("histogram", "positive"):
        assert vector.min() >= 0, case
    if method.values == "histogram":
        assert vector.sum() == pytest.approx(max(1, round(vector.sum())), abs=1e-4), case
    if method.values == "unit":
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4), case
    return vector


@each_spec
def test_any_picture_gives_a_vector_of_the_declared_size_and_values(spec):
    method = ready(spec)
    sums = [check(method, array, case).sum() for case, array in AWKWARD.items()]
    if method.values == "histogram":
        assert sums == pytest.approx([check(method, SCENES[0], "scene").sum()] * len(sums), 1e-4)


@each_spec
def test_a_copy_sent_to_a_worker_gives_the_same_vectors_in_any_order(spec):
    arrays = [*SCENES[:2], AWKWARD["colour (4, 5)"], AWKWARD["colour (511, 3)"]]
    singly = [ready(spec).describe(Pixels(array)) for array in arrays]
    copy = pickle.loads(pickle.dumps(ready(spec)))
    together = copy.describe_many([Pixels(array.copy()) for array in reversed(arrays)])
    np.testing.assert_array_equal(together[::-1], singly)


@each_spec
def test_a_grey_picture_is_the_same_with_one_channel_or_three(spec):
    grey, method = AWKWARD["grey"], ready(spec)
    three = method.describe(Pixels(np.dstack([grey] * 3)))
    np.testing.assert_array_equal(method.describe(Pixels(grey)), three)


@each_name
def test_under_its_own_distances_a_retouched_copy_is_nearer_than_other_pictures(name):
    method = ready(name)
    gallery = method.describe_many([Pixels(scene(seed)) for seed in range(60)])
    retouched = SCENES[0].copy()
    retouched[40, 40] //= 2
    query = method.describe_many([Pixels(retouched)])
    for distance in method.distances:
        assert distance in suitable_distances(method.values)
        fit = DISTANCES[distance].fit
        metric = build_metric(distance, method.values, fit and fit(gallery))
        assert metric.space, "a default distance must not need a scan"
        own, *others = metric.pairwise(query, gallery)[0]
        assert own < min(others)


@pytest.mark.parametrize(
    "spec", [spec for spec in SPECS if isinstance(parse_descriptor(spec), FittedDescriptor)]
)
def test_fitting_repeats_and_copes_with_one_blank_picture(spec):
    again = fitted_on(parse_descriptor(spec), SCENES)
    np.testing.assert_equal(dict(again.state), dict(ready(spec).state))
    assert all(array.dtype.kind in "fiu" for array in again.state.values())
    for case in ("black", "grey pixel"):
        check(fitted_on(parse_descriptor(spec), [AWKWARD[case]]), SCENES[0], case)


@each_name
def test_it_explains_itself_and_refuses_options_out_of_range(name):
    method = descriptor_class(name)
    assert dataclasses.is_dataclass(method)
    assert "Choose it" in method.__doc__
    for option in options(method):
        for value in ("-1", "1000000000", "nan"):
            with pytest.raises(UsageError):
                parse_descriptor(f"{name}:{option}={value}")
