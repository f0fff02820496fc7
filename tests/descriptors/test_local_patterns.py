import numpy as np
import pytest

from lookalike.descriptors import describe
from lookalike.descriptors.histograms import code_histogram
from lookalike.descriptors.texture.lbp import lbp_codes, lbp_histogram
from support.pictures import picture

RING = [(1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0), (0, 1), (0, 2)]


def code(bits):
    return sum(2**i for i, bit in enumerate(bits) if bit)


def naive_lbp(ring, centre):
    return [code(value >= centre for value in ring)]


def naive_ltridp(ring, centre):
    trios = [(ring[i - 1], ring[i], ring[(i + 1) % 8]) for i in range(8)]
    counts = [sum(own - other < 0 for other in (a, b, centre)) % 3 for a, own, b in trios]
    magnitude = code(
        (a - centre) ** 2 + (b - centre) ** 2 >= (a - own) ** 2 + (b - own) ** 2
        for a, own, b in trios
    )
    return [code(t == 1 for t in counts), code(t == 2 for t in counts), magnitude]


def naive_lnip(ring, centre):
    threshold = sum(abs(value - centre) for value in ring) / 8
    signs, magnitudes = [], []
    for i, own in enumerate(ring):
        touching = [ring[(i + step) % 8] for step in ((-1, 1) if i % 2 else (-2, -1, 1, 2))]
        signs.append(sum((s >= own) != (s >= centre) for s in touching) >= len(touching) / 2)
        magnitudes.append(sum(abs(s - own) for s in touching) / len(touching) >= threshold)
    return [code(signs), code(magnitudes)]


def naive_codes(rule, image):
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).reshape(-1, 3, 3).tolist()
    return np.array([rule([w[r][c] for r, c in RING], w[1][1]) for w in windows]).T


RANDOM = np.random.default_rng(0)
GREYS = {
    "noise": RANDOM.integers(0, 256, (23, 71), np.uint8),
    "ties": RANDOM.integers(0, 3, (31, 45), np.uint8),
    "extremes": RANDOM.choice(np.uint8([0, 1, 254, 255]), (40, 37)),
    "stripes": picture(0)[..., 0],
    "narrow": RANDOM.integers(0, 256, (90, 3), np.uint8),
}


@pytest.mark.parametrize(
    ("window", "lbp", "ltridp", "lnip"),
    [
        ([[6, 5, 2], [7, 6, 1], [9, 8, 7]], [62], [54, 192, 252], [141, 71]),
        ([[12, 40, 33], [25, 20, 8], [20, 17, 51]], [218], [136, 0, 8], [64, 231]),
        ([[9, 9, 9]] * 3, [255], [0, 0, 255], [0, 255]),
    ],
)
def test_worked_windows(window, lbp, ltridp, lnip):
    for name, codes in {"lbp": lbp, "ltridp": ltridp, "lnip": lnip}.items():
        np.testing.assert_array_equal(describe(np.uint8(window), name), np.eye(256)[codes].ravel())


@pytest.mark.parametrize("grey", GREYS.values(), ids=GREYS)
@pytest.mark.parametrize(
    ("name", "rule"), [("lbp", naive_lbp), ("ltridp", naive_ltridp), ("lnip", naive_lnip)]
)
def test_equals_the_naive_rule_exactly(name, rule, grey):
    parts = [np.bincount(codes, minlength=256) / len(codes) for codes in naive_codes(rule, grey)]
    np.testing.assert_array_equal(describe(grey, name), np.float32(parts).ravel())


def test_codes_of_a_transposed_float_image():
    image = np.random.default_rng(1).normal(size=(13, 21)).T
    codes = lbp_codes(image)
    np.testing.assert_array_equal(codes, naive_codes(naive_lbp, image).reshape(19, 11))
    np.testing.assert_array_equal(code_histogram(codes), lbp_histogram(image))
