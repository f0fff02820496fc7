"""Moments of seven families, taken in the object's own frame so that they are invariant.

Every family is separable, in u and v or in radius and angle. So the picture is sampled once on a
grid, and two products with cached matrices give all its moments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import leggauss

from ...core.arrays import Array, Bytes, Floats
from ...core.errors import require_range, unknown
from . import polynomials
from .frame import sample_density

Family = Literal[
    "geometric",
    "zernike",
    "pseudo-zernike",
    "fourier-mellin",
    "legendre",
    "tchebichef",
    "krawtchouk",
]

MAX_ORDER = 63


@dataclass(frozen=True)
class _Basis:
    nodes: Floats
    """The u and the v of each sample."""
    project: Callable[[Floats], Array]
    """From the samples to the square of moments."""
    rebuild: Callable[[Array], Floats]
    """From the square of moments to a picture."""


def moment_square(grey: Bytes, family: Family, order: int) -> Array:
    """Return the (order + 1, order + 1) moments of a picture, whose brightness is scaled to 1.

    Entry [n, m] has degree n in u and m in v. For a circular family it is complex, with the nth
    radial polynomial of repetition m, and only its modulus is free of the frame's angle.
    """
    basis = _basis(family, order)
    return basis.project(sample_density(grey, basis.nodes, 2 / grid_side(order)))


def rebuilt_picture(square: Array, family: Family) -> Floats:
    """Return Σ M_nm·K_nm(u, v), the object as a `moment_square` describes it in its own frame.

    Rows run along u and columns along v, each from −1 to 1. A circular family gives 0 outside the
    unit disc. The geometric kernels are not orthogonal, so their sum does not resemble the object.
    """
    return _basis(family, len(square) - 1).rebuild(square)


def grid_side(order: int) -> int:
    """Return how many pixels across an object is sampled and rebuilt for moments of this order."""
    return 64 if order < 32 else 128


def invariant_square(grey: Bytes, family: Family, order: int) -> Floats:
    """Return `moment_square`, with complex moments as their moduli."""
    square = moment_square(grey, family, order)
    return np.abs(square) if np.iscomplexobj(square) else square


def require_moments(family: Family, order: int) -> None:
    """Refuse an unknown family, or an order that is out of range."""
    if family not in _FAMILIES:
        raise unknown("family of moments", family, _FAMILIES)
    require_range("The order of moments", order, 2, MAX_ORDER)


@lru_cache(maxsize=16)
def _basis(family: Family, order: int) -> _Basis:
    return _FAMILIES[family](order, grid_side(order))


def _cartesian(points: Array, kernels: Array, at_pixels: Array) -> _Basis:
    """`kernels` are weighted for integration over `points`; `at_pixels` are their plain values."""
    kernels, at_pixels = _as_float32(kernels), _as_float32(at_pixels)
    nodes = _as_float32(np.array(np.meshgrid(points, points, indexing="ij")).reshape(2, -1))
    return _Basis(
        nodes,
        lambda samples: kernels @ samples.reshape(len(points), -1) @ kernels.T,
        lambda square: at_pixels.T @ square @ at_pixels,
    )


def _continuous(family: Callable[[int, Array], Array], order: int, side: int) -> _Basis:
    # Gauss-Legendre nodes crowd near ±1, where a polynomial oscillates fastest. They are sparser
    # than pixels in the middle, so half as many again are taken.
    points, weights = leggauss(3 * side // 2)
    return _cartesian(points, family(order, points) * weights, family(order, _centres(side)))


def _discrete(family: Callable[[int, int], Array], order: int, side: int) -> _Basis:
    kernels = family(order, side)
    return _cartesian(_centres(side), kernels * np.sqrt(2 / side), kernels * np.sqrt(side / 2))


def _circular(family: Callable[[int, int, Array], Array], order: int, side: int) -> _Basis:
    points, weights = leggauss(side)
    radii, angles = (points + 1) / 2, np.arange(2 * side) * np.pi / side
    areas = radii * weights / 2 * np.pi / side
    radial = _as_float32(np.array([family(order, m, radii) * areas for m in range(order + 1)]))
    waves = np.exp(-1j * np.outer(angles, np.arange(order + 1))).astype(np.complex64)
    waves = waves.view(np.float32)

    def project(samples: Floats) -> Array:
        # Complex numbers are viewed as (real, imaginary) pairs, so that both products are real.
        rings = (samples.reshape(side, -1) @ waves).reshape(side, -1, 2)
        return (radial @ rings.swapaxes(0, 1)).view(np.complex64)[..., 0].T

    nodes = np.outer(radii, np.exp(1j * angles)).ravel()
    # The tables for rebuilding are large, and most descriptors never ask for them.
    rebuilder = cache(partial(_disc_rebuilder, family, order, side))
    return _Basis(
        _as_float32(np.array([nodes.real, nodes.imag])), project, lambda square: rebuilder()(square)
    )


def _disc_rebuilder(
    family: Callable[[int, int, Array], Array], order: int, side: int
) -> Callable[[Array], Floats]:
    pixels = _centres(side)[:, None] + 1j * _centres(side)
    inside = np.abs(pixels) <= 1
    # Up to eight pixels share a radius, so the radial sums are taken once for each ring of them.
    radii, rings = np.unique(np.abs(pixels[inside]), return_inverse=True)
    radial = _as_float32(np.array([family(order, m, radii).T for m in range(order + 1)]))
    # The moment of repetition −m is the conjugate of that of m, which doubles the real part. The
    # waves are conjugated so that this real part is a dot product of (real, imaginary) pairs.
    repetitions = np.arange(order + 1)
    waves = np.exp(-1j * np.outer(np.angle(pixels[inside]), repetitions))
    waves = (waves * np.where(repetitions, 2, 1)).astype(np.complex64).view(np.float32)

    def rebuild(square: Array) -> Floats:
        pairs = np.ascontiguousarray(square.T, np.complex64)[..., None].view(np.float32)
        by_ring = np.ascontiguousarray((radial @ pairs).view(np.complex64)[..., 0].T)
        picture = np.zeros((side, side), np.float32)
        picture[inside] = np.einsum("pm,pm->p", by_ring.view(np.float32)[rings], waves)
        return picture

    return rebuild


def _centres(side: int) -> Array:
    """Return the centres of `side` pixels that span −1 to 1."""
    return (2 * np.arange(side) + 1) / side - 1


def _as_float32(values: Array) -> Floats:
    # Values below 1e-18 become 0, because their products would be subnormal and many times slower.
    return np.ascontiguousarray(np.where(np.abs(values) < 1e-18, 0, values), np.float32)


_FAMILIES: dict[Family, Callable[[int, int], _Basis]] = {
    "geometric": partial(_continuous, polynomials.monomials),
    "zernike": partial(_circular, polynomials.zernike),
    "pseudo-zernike": partial(_circular, polynomials.pseudo_zernike),
    "fourier-mellin": partial(_circular, polynomials.fourier_mellin),
    "legendre": partial(_continuous, polynomials.legendre),
    "tchebichef": partial(_discrete, polynomials.tchebichef),
    "krawtchouk": partial(_discrete, polynomials.krawtchouk),
}
