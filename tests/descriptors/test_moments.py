from math import comb, factorial
from typing import get_args

import mahotas
import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist
from scipy.special import eval_legendre, hyp2f1

from lookalike.core.errors import UsageError
from lookalike.descriptors import describe
from lookalike.descriptors.shape import polynomials
from lookalike.descriptors.shape.frame import find_frame
from lookalike.descriptors.shape.invariants import (
    MAX_ORDER,
    Family,
    invariant_square,
    moment_square,
    rebuilt_picture,
)
from lookalike.descriptors.shape.moment_lbp import MomentLBP
from lookalike.descriptors.shape.moments import Moments
from lookalike.descriptors.texture.lbp import lbp_codes, lbp_histogram
from support.shapes import blobby_object, moved

FAMILIES = get_args(Family)
MOVES = {
    "rotation": (143, 1, (0, 0)),
    "reduction": (0, 0.7, (0, 0)),
    "enlargement": (0, 1.4, (0, 0)),
    "shift": (0, 1, (17.5, -22.3)),
    "all": (251, 1.2, (-9.4, 12.7)),
}
RADII = np.linspace(0, 1, 11)


def frame_coordinates(image):
    """Each pixel's u + iv, and the density there."""
    frame = find_frame(image)
    y, x = np.indices(image.shape)
    return (x + 1j * y - frame.centre) / frame.axis, image * abs(frame.axis) ** 2 / image.sum()


def zernike_sum(k, m, r):
    n, f = m + 2 * k, factorial
    terms = ((-1) ** s * f(n - s) / (f(s) * f(m + k - s) * f(k - s)) for s in range(k + 1))
    return n, sum(term * r ** (n - 2 * s) for s, term in enumerate(terms))


def pseudo_zernike_sum(k, m, r):
    n, f = m + k, factorial
    terms = (f(2 * n + 1 - s) / (f(s) * f(n + m + 1 - s) * f(k - s)) for s in range(k + 1))
    return n, sum((-1) ** s * term * r ** (n - s) for s, term in enumerate(terms))


def fourier_mellin_sum(n, _m, r):
    f = factorial
    terms = ((-1) ** (n + s) * f(n + s + 1) / (f(n - s) * f(s) * f(s + 1)) for s in range(n + 1))
    return n, sum(term * r**s for s, term in enumerate(terms))


@pytest.mark.parametrize(
    ("family", "explicit"),
    [
        (polynomials.zernike, zernike_sum),
        (polynomials.pseudo_zernike, pseudo_zernike_sum),
        (polynomials.fourier_mellin, fourier_mellin_sum),
    ],
)
def test_radial_polynomials_equal_their_sums_of_factorials(family, explicit):
    for k, m in np.ndindex(7, 5):
        n, values = explicit(k, m, RADII)
        assert family(6, m, RADII)[k] == pytest.approx(values * np.sqrt((n + 1) / np.pi), abs=1e-7)


def test_krawtchouk_polynomials_equal_their_hypergeometric_form():
    n, x = np.indices((6, 12))
    binomials = np.array([comb(11, i) for i in range(12)])
    expected = hyp2f1(-n, -x, -11, 2.0) * np.sqrt(binomials[x] * binomials[n] / 2**11)
    assert polynomials.krawtchouk(5, 12) == pytest.approx(expected, abs=1e-9)


def test_tchebichef_polynomials_are_the_monomials_made_orthogonal():
    basis, triangle = np.linalg.qr(np.vander(np.arange(12.0), 6, increasing=True))
    assert polynomials.tchebichef(5, 12) == pytest.approx((basis * np.sign(triangle.diagonal())).T)


@pytest.mark.parametrize("family", [polynomials.tchebichef, polynomials.krawtchouk])
@pytest.mark.parametrize(("order", "length"), [(31, 64), (MAX_ORDER, 128)])
def test_discrete_polynomials_stay_orthonormal_at_the_highest_orders(family, order, length):
    rows = family(order, length)
    assert rows @ rows.T == pytest.approx(np.eye(order + 1), abs=1e-6)


def test_the_frame_centres_aligns_and_scales_the_object():
    image = moved(blobby_object(0), 70, 1.1, (5, 9))[0]
    z, _ = frame_coordinates(image)
    u2, v2, uv, u, v = (
        np.average(term, weights=image)
        for term in (z.real**2, z.imag**2, z.real * z.imag, z.real, z.imag)
    )
    assert (u, v, uv, u2 + v2) == pytest.approx((0, 0, 0, 0.25), abs=1e-3)
    assert u2 > v2


@pytest.mark.parametrize("side", [100, 200, 900])
@pytest.mark.parametrize("family", ["geometric", "legendre"])
def test_moments_equal_sums_over_the_pixels(family, side):
    image = blobby_object(2, side)
    z, _ = frame_coordinates(image)
    inside = (np.abs(z.real) < 1) & (np.abs(z.imag) < 1) & (image > 0)
    n = np.c_[:7]
    u, v = (
        t**n if family == "geometric" else eval_legendre(n, t) * np.sqrt(n + 0.5)
        for t in (z[inside].real, z[inside].imag)
    )
    expected = u * image[inside] @ v.T / image.sum()
    assert moment_square(image, family, 6) == pytest.approx(expected, abs=0.005)


def test_zernike_agrees_with_mahotas():
    image = blobby_object(3)
    frame = find_frame(image)
    theirs = mahotas.features.zernike_moments(image, abs(frame.axis), degree=12)
    square = np.abs(moment_square(image, "zernike", 12))
    indices = [(n, m) for n in range(13) for m in range(n % 2, n + 1, 2)]
    ours = np.array([square[(n - m) // 2, m] * np.sqrt((n + 1) / np.pi) for n, m in indices])
    # It scales the brightness within the disc to 1, rather than all of it.
    assert ours * (theirs[0] / ours[0]) == pytest.approx(theirs, abs=0.01)
    assert Moments().size == len(theirs)


def reconstruction_error(image, family, order):
    z, density = frame_coordinates(image)
    inside = np.abs(z) < 0.98
    z, density, square = z[inside], density[inside], moment_square(image, family, order)
    if np.iscomplexobj(square):
        radial = getattr(polynomials, family.replace("-", "_"))
        rebuilt = sum(
            (2 if m else 1) * square[:, m] @ radial(order, m, abs(z)) * np.exp(1j * m * np.angle(z))
            for m in range(order + 1)
        ).real
    else:

        def kernels(t):
            if family == "legendre":
                return polynomials.legendre(order, t)
            rows = getattr(polynomials, family)(order, 64) * np.sqrt(32)
            return np.array([np.interp(32 * t + 31.5, np.arange(64), row) for row in rows])

        rebuilt = np.einsum("nm,np,mp->p", square, kernels(z.real), kernels(z.imag))
    return np.linalg.norm(rebuilt - density) / np.linalg.norm(density)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "geometric"])
def test_orthogonal_moments_rebuild_the_object_better_as_the_order_rises(family):
    image = blobby_object(4, 120)
    low, middle, high = (reconstruction_error(image, family, order) for order in (4, 12, 31))
    assert low > middle > high
    assert high < 0.12


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("family", FAMILIES)
def test_moments_ignore_rotation_scale_and_shift(family, move):
    image, spec = blobby_object(5), f"moments:family={family}"
    before, after = describe(image, spec), describe(moved(image, *MOVES[move])[0], spec)
    assert np.linalg.norm(after - before) < 0.02 * np.linalg.norm(before[1:])


def test_moments_ignore_brightness():
    dim = blobby_object(6) // 2
    assert describe(dim, "moments") == pytest.approx(describe(2 * dim, "moments"), abs=1e-5)


def test_an_object_symmetric_about_its_short_axis_has_a_stable_frame():
    half = blobby_object(7)[:, 100:]
    image, spec = np.hstack([half[:, ::-1], half]), "moments:family=legendre"
    for degrees in range(20, 360, 50):
        turned = describe(moved(image, degrees)[0], spec)
        assert turned == pytest.approx(describe(image, spec), abs=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_moment_lbp_recognises_moved_objects(family):
    objects, spec = [blobby_object(seed) for seed in range(8)], f"moment-lbp:family={family}"
    gallery = [describe(image, spec) for image in objects]
    for move in MOVES.values():
        queries = [describe(moved(image, *move)[0], spec) for image in objects]
        assert cdist(queries, gallery, "cityblock").argmin(axis=1).tolist() == list(range(8))


@pytest.mark.parametrize("family", ["legendre", "zernike"])
def test_moment_lbp_is_by_default_the_lbp_of_the_square_of_invariants(family):
    image = blobby_object(8)
    expected = lbp_histogram(invariant_square(image, family, 31))
    assert np.array_equal(describe(image, f"moment-lbp:family={family}"), expected)


@pytest.mark.parametrize("weights", ["equal", "magnitude", "contrast", "order"])
def test_each_code_is_counted_in_its_cell_with_its_weight(weights):
    image = blobby_object(8)
    square = invariant_square(image, "legendre", 10) * np.sqrt(1 + np.indices((11, 11)).sum(axis=0))
    expected = np.zeros((3, 3, 256))
    for n, m in np.ndindex(9, 9):
        window = square[n : n + 3, m : m + 3]
        expected[n // 3, m // 3, lbp_codes(window).item()] += {
            "equal": 1,
            "magnitude": abs(window[1, 1]),
            "contrast": abs(window - window[1, 1]).sum(),
            "order": 1 / (n + m + 2),
        }[weights]
    spec = f"moment-lbp:family=legendre:order=10:cells=3:weights={weights}:emphasis=0.5"
    assert describe(image, spec) == pytest.approx(expected.ravel() / expected.sum(), abs=1e-6)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "geometric"])
def test_the_rebuilt_picture_shows_the_object_in_its_own_frame(family):
    image = moved(blobby_object(4, 120), 50)[0]
    frame, centres = find_frame(image), np.linspace(-63 / 64, 63 / 64, 64)
    z = frame.centre + frame.axis * (centres[:, None] + 1j * centres)
    expected = map_coordinates(frame_coordinates(image)[1], [z.imag, z.real], order=1)
    rebuilt = rebuilt_picture(moment_square(image, family, 31), family)
    assert np.linalg.norm(rebuilt - expected) < 0.13 * np.linalg.norm(expected)


@pytest.mark.parametrize("family", ["zernike", "tchebichef"])
def test_only_absolute_invariants_make_a_rebuilt_momentgram_ignore_a_mirror(family):
    image = blobby_object(9)

    def change(absolute):
        spec = f"moment-lbp:family={family}:momentgram=rebuilt:cells=3:weights=contrast"
        spec += f":absolute={absolute}"
        return np.abs(describe(image, spec) - describe(image[::-1].copy(), spec)).sum()

    assert change(True) < 0.02 < 0.3 < change(False)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"order": 5, "cells": 5}, "room for cells=4"),
        ({"momentgram": "rebuilt", "weights": "order"}, "momentgram=square"),
        ({"momentgram": "rebuild"}, "Did you mean 'rebuilt'"),
        ({"weights": "contrasts"}, "Did you mean 'contrast'"),
    ],
)
def test_options_of_moment_lbp_that_cannot_work_are_refused(options, advice):
    with pytest.raises(UsageError, match=advice):
        MomentLBP(**options)


def test_an_unknown_family_is_refused():
    with pytest.raises(UsageError, match="Did you mean 'zernike'"):
        Moments(family="zernicke")
