"""The polynomials behind each family of moments. Row n of a result holds degree n."""

import math

import numpy as np
from numpy.polynomial.legendre import legvander

from ...core.arrays import Array


def monomials(order: int, points: Array) -> Array:
    """Return 1, z, z², … at the points."""
    return points ** np.arange(order + 1)[:, None]


def legendre(order: int, points: Array) -> Array:
    """Return the Legendre polynomials, scaled to be orthonormal on −1…1."""
    return (legvander(points, order) * np.sqrt(np.arange(order + 1) + 0.5)).T


def tchebichef(order: int, length: int) -> Array:
    """Return the orthonormal discrete Tchebichef polynomials on 0…length − 1."""
    n = np.arange(1, order + 1)
    steps = n / 2 * np.sqrt((length**2 - n**2) / (4 * n**2 - 1))
    return _three_term_recurrence(
        np.full(length, length**-0.5), np.arange(length) - (length - 1) / 2, steps
    )


def krawtchouk(order: int, length: int) -> Array:
    """Return the orthonormal, weighted Krawtchouk polynomials on 0…length − 1, for p = ½."""
    n = np.arange(1, order + 1)
    weights = np.array([math.comb(length - 1, x) / 2 ** (length - 1) for x in range(length)])
    offsets = (length - 1) / 2 - np.arange(length)
    return _three_term_recurrence(np.sqrt(weights), offsets, np.sqrt(n * (length - n)) / 2)


def zernike(order: int, repetition: int, radii: Array) -> Array:
    """Return the radial polynomials of degree m, m + 2, …, m + 2·order, m being `repetition`.

    Like the other radial polynomials they are scaled so that R(r)·e^(imφ) is orthonormal on the
    unit disc, and computed as Jacobi polynomials, since their sums of factorials cancel badly.
    """
    degrees = repetition + 2 * np.arange(order + 1)
    return radii**repetition * _jacobi(degrees, repetition, 2 * radii**2 - 1)


def pseudo_zernike(order: int, repetition: int, radii: Array) -> Array:
    """Return the radial polynomials of degree m, m + 1, …, m + order."""
    degrees = repetition + np.arange(order + 1)
    return radii**repetition * _jacobi(degrees, 2 * repetition + 1, 2 * radii - 1)


def fourier_mellin(order: int, _repetition: int, radii: Array) -> Array:
    """Return the radial polynomials of degree 0…order, which serve every repetition."""
    return pseudo_zernike(order, 0, radii)


def _jacobi(degrees: Array, beta: int, points: Array) -> Array:
    from scipy.special import eval_jacobi

    values = eval_jacobi(np.arange(len(degrees))[:, None], 0, beta, points)
    return values * np.sqrt((degrees[:, None] + 1) / np.pi)


def _three_term_recurrence(first: Array, offsets: Array, steps: Array) -> Array:
    """Return the rows p(n) of β(n+1)·p(n+1) = offset·p(n) − β(n)·p(n−1), where β is `steps`.

    The recurrence is stable for up to half as many rows as there are points.
    """
    rows = [np.zeros_like(first), first]
    for before, step in zip([0, *steps], steps, strict=False):
        rows.append((offsets * rows[-1] - before * rows[-2]) / step)
    return np.array(rows[1:])
