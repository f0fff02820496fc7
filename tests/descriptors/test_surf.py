import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from lookalike.descriptors.learned import surf
from support.shapes import cloudy_scene, moved


def features(image):
    sums = surf.integral(image)
    points = surf.detect(sums, 400)
    return points, surf.describe_points(sums, points, 0.0)


def naive_descriptor(image, x, y, scale, angle):
    half, cells = max(1, round(scale)), np.zeros((4, 4, 4))
    for row, column in np.ndindex(20, 20):
        offset = complex(column - 9.5, row - 9.5)
        place = complex(x, y) + scale * offset * np.exp(1j * angle)
        left, top = int(place.real) + 1 - half, int(place.imag) + 1 - half
        box = image[top : top + 2 * half, left : left + 2 * half].astype(float)
        dx, dy = box[:, half:].sum() - box[:, :half].sum(), box[half:].sum() - box[:half].sum()
        d = complex(dx, dy) * np.exp(-1j * angle - abs(offset) ** 2 / (2 * 3.3**2))
        cells[row // 5, column // 5] += d.real, d.imag, abs(d.real), abs(d.imag)
    return cells.ravel() / np.linalg.norm(cells)


@pytest.mark.parametrize("point", [(60.3, 70.1, 1.2, 0), (64.2, 61.7, 3.4, 2.1)])
def test_the_descriptor_follows_the_definition(point):
    image = cloudy_scene(0, 128)
    ours = surf.describe_points(surf.integral(image), np.float32([point]), 0.0)[0]
    assert ours == pytest.approx(naive_descriptor(image, *point), abs=1e-4)


@pytest.mark.parametrize(("lobe", "step"), [(3, 1), (5, 2), (17, 4)])
def test_determinants_equal_those_of_explicit_box_filters(lobe, step):
    image, reach = cloudy_scene(1, 90)[:77], 3 * lobe // 2
    y, x = np.indices((3 * lobe, 3 * lobe)) - reach
    xx = (abs(y) < lobe) * np.where(abs(x) <= lobe // 2, -2, 1)
    xy = np.sign(x * y) * (np.maximum(abs(x), abs(y)) <= lobe)
    dxx, dyy, dxy = (ndimage.correlate(image / 255, box / box.size) for box in (xx, xx.T, xy))
    expected = np.pad((dxx * dyy - 0.81 * dxy**2)[reach:-reach, reach:-reach], reach)
    found = np.zeros(expected[::step, ::step].shape, np.float32)
    surf._determinants(surf.integral(image), lobe, step, found)
    assert found == pytest.approx(expected[::step, ::step], abs=1e-8)


def test_a_blob_is_found_between_pixels_at_a_scale_that_follows_its_size():
    y, x = np.indices((200, 200))
    ratios = []
    for sigma in (3, 6, 10):
        blob = 250 * np.exp(-((x - 100.3) ** 2 + (y - 90.6) ** 2) / (2 * sigma**2))
        point = surf.detect(surf.integral(blob.round().astype(np.uint8)))[0]
        assert point[:2] == pytest.approx((100.3, 90.6), abs=0.2)
        ratios.append(point[2] / sigma)
    assert max(ratios) < 1.2 * min(ratios)


@pytest.mark.parametrize(
    ("degrees", "scale", "repeated", "matched"),
    [
        (90, 1, 0.9, 0.95),
        (30, 1, 0.6, 0.6),
        (45, 1, 0.6, 0.6),
        (0, 0.7, 0.6, 0.7),
        (20, 1.4, 0.6, 0.6),
    ],
)
def test_points_are_found_and_matched_again_after_rotation_and_scaling(
    degrees, scale, repeated, matched
):
    image = cloudy_scene(2)
    other, matrix = moved(image, degrees, scale)
    (points, vectors), (other_points, other_vectors) = features(image), features(other)
    central = np.hypot(*(points[:, :2] - 128).T) < 80
    gaps = cdist(points[central, :2] @ matrix[:, :2].T + matrix[:, 2], other_points[:, :2])
    again = gaps.min(axis=1) < 3
    nearest = cdist(vectors[central], other_vectors).argmin(axis=1)
    assert central.sum() > 50
    assert again.mean() > repeated
    assert (gaps[np.arange(len(gaps)), nearest] < 3)[again].mean() > matched


def test_an_integral_that_has_wrapped_round_gives_the_same_features():
    image = cloudy_scene(3, 96)
    points, vectors = features(image)
    wrapped = surf.integral(image) + np.int32(2**31 - 200_000)
    assert wrapped.min() < 0
    assert np.array_equal(surf.detect(wrapped, 400), points)
    assert np.array_equal(surf.describe_points(wrapped, points, 0.0), vectors)
