"""An object's own frame of reference, in which its position, size and rotation have no effect.

The origin is the centroid of brightness, u runs along the principal axis and v across it. The unit
is twice the radius of gyration, which does not depend on brightness and leaves nearly all of it
within the unit disc. Of the two directions along the axis, the frame takes that in which the larger
of the third moments along u and v is positive, so a mirror-symmetric object has a stable frame too.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...core.arrays import Bytes, Floats
from ...core.compiled import kernel

# This many black pixels are added round a picture, so that no blur reaches its edge.
_MARGIN = 4


@dataclass(frozen=True)
class Frame:
    """Where the point u + iv lies in the picture: at x + iy = centre + axis·(u + iv)."""

    centre: complex
    axis: complex
    mass: float


def find_frame(grey: Bytes) -> Frame | None:
    """Return the frame of a picture, unless it is black."""
    m = cv2.moments(grey)
    if not (mass := m["m00"]):
        return None
    angle = math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    skews = [
        a**3 * m["mu30"] + 3 * a * a * b * m["mu21"] + 3 * a * b * b * m["mu12"] + b**3 * m["mu03"]
        for a, b in ((cos, sin), (-sin, cos))
    ]
    # A pixel is a unit square, whose variance of 1/12 on each axis adds 1/6 to that of the centres.
    radius = 2 * math.sqrt(max(m["mu20"] + m["mu02"], 0) / mass + 1 / 6)
    axis = complex(cos, sin) * math.copysign(radius, max(skews, key=abs))
    return Frame(complex(m["m10"], m["m01"]) / mass, axis, mass)


def sample_density(grey: Bytes, nodes: Floats, spacing: float) -> Floats:
    """Return the brightness at (2, count) points u, v, scaled so that its integral is 1.

    The picture is first blurred by half the points' `spacing`. That prevents aliasing, and is the
    same blur at any size of the object.
    """
    frame = find_frame(grey)
    if frame is None:
        return np.zeros(nodes.shape[1], np.float32)
    image, centre, axis = grey, frame.centre, frame.axis
    # This is the variance of the blur still to be applied, in squared pixels of `image`. Bilinear
    # interpolation will itself blur by a variance of 1/6.
    variance = (spacing * abs(axis) / 2) ** 2 - 1 / 6
    while True:
        image = cv2.copyMakeBorder(image, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT)
        image, centre = image.astype(np.float32, copy=False), centre + _MARGIN * (1 + 1j)
        if variance < 1.5:
            break
        image, centre, axis, variance = cv2.pyrDown(image), centre / 2, axis / 2, (variance - 1) / 4
    if variance > 0.1:
        image = cv2.GaussianBlur(image, (7, 7), math.sqrt(variance))
    gain = abs(frame.axis) ** 2 / frame.mass
    return _interpolate(np.asarray(image, np.float32), nodes, centre, axis, gain)


@kernel
def _interpolate(
    image: Floats, nodes: Floats, centre: complex, axis: complex, gain: float
) -> Floats:
    us, vs = nodes[0], nodes[1]
    x0, y0 = np.float32(centre.real), np.float32(centre.imag)
    along, across = np.float32(axis.real), np.float32(axis.imag)
    last_x, last_y = np.float32(image.shape[1] - 1), np.float32(image.shape[0] - 1)
    values = np.zeros(len(us), np.float32)
    for i in range(len(values)):
        x, y = x0 + us[i] * along - vs[i] * across, y0 + us[i] * across + vs[i] * along
        if 0 <= x < last_x and 0 <= y < last_y:
            left, top = np.uint32(x), np.uint32(y)
            right, bottom = left + np.uint32(1), top + np.uint32(1)
            x, y = x - np.float32(left), y - np.float32(top)
            upper = image[top, left] + x * (image[top, right] - image[top, left])
            lower = image[bottom, left] + x * (image[bottom, right] - image[bottom, left])
            values[i] = (upper + y * (lower - upper)) * np.float32(gain)
    return values
