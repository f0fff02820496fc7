"""Moments of seven families, taken in the object's own frame so that they are invariant.

Every family is separable, in u and v or in radius and angle. So the picture is sampled once on a
grid, and two products with cached matrices give all its moments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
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


def moment_square(grey: Bytes, family: Family, order: int) -> Array:
    """Return the (order + 1, order + 1) moments of a picture, whose brightness is scaled to 1.

    Entry [n, m] has degree n in u and m in v. For a circular family it is complex, with the nth
    radial polynomial of repetition m, and only its modulus is free of the frame's angle.
    """
    side = 64 if order < 32 else 128
    basis = _basis(family, order, side)
    return basis.project(sample_density(grey, basis.nodes, 2 / side))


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
def _basis(family: Family, order: int, side: int) -> _Basis:
    return _FAMILIES[family](order, side)


def _cartesian(points: Array, kernels: Array) -> _Basis:
    kernels = _single(kernels)
    nodes = _single(np.array(np.meshgrid(points, points, indexing="ij")).reshape(2, -1))
    return _Basis(nodes, lambda samples: kernels @ samples.reshape(len(points), -1) @ kernels.T)


def _continuous(family: Callable[[int, Array], Array], order: int, side: int) -> _Basis:
    # Gauss's points follow a polynomial's quick swings near ±1. They are sparser in the middle.
    points, weights = leggauss(3 * side // 2)
    return _cartesian(points, family(order, points) * weights)


def _discrete(family: Callable[[int, int], Array], order: int, side: int) -> _Basis:
    points = (2 * np.arange(side) + 1) / side - 1
    return _cartesian(points, family(order, side) * np.sqrt(2 / side))


def _circular(family: Callable[[int, int, Array], Array], order: int, side: int) -> _Basis:
    points, weights = leggauss(side)
    radii, angles = (points + 1) / 2, np.arange(2 * side) * np.pi / side
    areas = radii * weights / 2 * np.pi / side
    radial = _single(np.array([family(order, m, radii) * areas for m in range(order + 1)]))
    waves = np.exp(-1j * np.outer(angles, np.arange(order + 1))).astype(np.complex64)
    waves = waves.view(np.float32)

    def project(samples: Floats) -> Array:
        # Real and imaginary parts go side by side through real products.
        rings = (samples.reshape(side, -1) @ waves).reshape(side, -1, 2)
        return (radial @ rings.swapaxes(0, 1)).view(np.complex64)[..., 0].T

    nodes = np.outer(radii, np.exp(1j * angles)).ravel()
    return _Basis(_single(np.array([nodes.real, nodes.imag])), project)


def _single(values: Array) -> Floats:
    # Products of smaller numbers would be subnormal, which is many times slower.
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
