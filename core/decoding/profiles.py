"""Converting to sRGB by a picture's ICC colour profile, with Little CMS as Pillow wraps it."""

import io
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from PIL import Image

Conversion = Callable[[Image.Image], Image.Image]

# Colour primaries and transfer functions are numbered as in ITU-T H.273.
SRGB_PRIMARIES, DISPLAY_P3_PRIMARIES = 1, 12
SRGB_TRANSFER = 13
_VIDEO_TRANSFERS = {1, 2, 6, SRGB_TRANSFER, 14, 15}
"""Transfer functions that viewers display like that of sRGB. Linear and HDR ones are excluded."""
# The chromaticities x and y of red, green and blue.
_WIDE_PRIMARIES = {
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    DISPLAY_P3_PRIMARIES: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_D65 = (0.3127, 0.3290)

_MODES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}
_SRGB_TOLERANCE = 2
"""The many profiles that stand for sRGB differ from each other by up to this many levels."""


@lru_cache(32)
def to_srgb(profile: bytes, mode: str) -> Conversion | None:
    """Return what converts a picture of mode L, RGB or CMYK that has this profile. Grey stays grey.

    None means that there is nothing to do: the profile is sRGB, absent, damaged, or meant for
    another mode. Viewers ignore the last two as well.
    """
    space = _MODES.get(profile[16:20])
    if space is None or (space != mode and (mode, space) != ("L", "RGB")):
        return None
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), space, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "CMYK":
        return transform.apply
    probe = _all_greys() if mode == "L" else _many_colours()
    converted = np.asarray(transform.apply(probe.convert(space)).convert(mode))
    if np.abs(converted.astype(int) - np.asarray(probe)).max() <= _SRGB_TOLERANCE:
        return None
    if mode == "RGB":
        return transform.apply
    table = converted.ravel().tolist()
    return lambda picture: picture.point(table)


@cache
def coded_profile(primaries: int, transfer: int) -> bytes:
    """Build an ICC profile for a wide-gamut colour space that a file gives as H.273 (CICP) codes.

    The result is empty for any other colour space, which is then treated as sRGB.
    """
    if primaries not in _WIDE_PRIMARIES or transfer not in _VIDEO_TRANSFERS:
        return b""
    from imagecodecs import cms_profile

    level = np.linspace(0, 1, 1024, dtype=np.float32)
    light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return cms_profile(
        "rgb", whitepoint=_D65, primaries=_WIDE_PRIMARIES[primaries], transferfunction=light
    )


def _all_greys() -> Image.Image:
    return Image.frombytes("L", (256, 1), bytes(range(256)))


def _many_colours() -> Image.Image:
    steps = np.linspace(0, 255, 16).astype(np.uint8)
    return Image.fromarray(np.stack(np.meshgrid(steps, steps, steps), -1).reshape(1, -1, 3))
