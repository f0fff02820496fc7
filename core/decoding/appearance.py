"""What a person would see of a picture with transparency, or of an animation."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice

import numpy as np
from PIL import Image, ImageChops

from ..arrays import Array
from .formats.base import MAX_PIXELS
from .samples import DEEP_MODES, to_uint8

_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}
_NEARLY_WHITE = 230
_BLANK_LEVELS = 8
"""A frame is blank if no channel varies by this many levels."""
_MAX_FRAMES = 300
_FADE_CORRELATION = 0.5


def flatten_alpha(picture: Image.Image) -> Image.Image:
    """Convert to mode L or RGB over a white background, or a black one if white would hide it."""
    picture = with_plain_mode(picture)
    if picture.mode in ("L", "RGB"):
        return picture
    background = "black" if vanishes_on_white(picture) else "white"
    flat = Image.new(picture.mode.removesuffix("A"), picture.size, background)
    flat.paste(picture, mask=picture)
    return flat


def with_plain_mode(picture: Image.Image) -> Image.Image:
    """Convert to mode L or RGB, or to LA or RGBA if there is transparency."""
    mode, key = picture.mode, picture.info.get("transparency")
    if mode in DEEP_MODES:
        samples = np.asarray(picture)
        levels = to_uint8(samples)
        if key is not None:
            levels = np.dstack([levels, (samples != key) * np.uint8(255)])
        return Image.fromarray(levels)
    if mode in _STRAIGHT_ALPHA:
        return picture.convert(_STRAIGHT_ALPHA[mode])
    target = ("L" if _is_grey(picture) else "RGB") + ("A" if picture.has_transparency_data else "")
    if mode == target:
        return picture
    # Pillow turns palette and colour-key transparency into alpha only when converting to RGBA.
    return picture.convert("RGBA").convert("LA") if target == "LA" else picture.convert(target)


def vanishes_on_white(picture: Image.Image) -> bool:
    """Whether a picture of mode LA or RGBA would be invisible on a white background.

    That is so if its visible part is mostly white, including its outline, as a white logo is. It is
    not so for a cut-out photograph, a drawing with dark outlines, or a white page with rounded
    corners.
    """
    alpha = np.asarray(picture.getchannel("A"))
    shape = alpha > alpha.max() // 2
    background_area = shape.size - np.count_nonzero(shape)
    if not background_area:
        return False
    darkest_channel = reduce(ImageChops.darker, picture.split()[:-1])
    white = np.asarray(darkest_channel) >= _NEARLY_WHITE
    dark_area = np.count_nonzero(shape & ~white)
    white_area = shape.size - background_area - dark_area
    if min(white_area, background_area) <= dark_area:
        return False
    return bool(white[_outline(shape)].mean() > 0.5)


def is_blank(frame: Image.Image) -> bool:
    """Whether an opaque frame is all of one colour, or nearly."""
    # Test 8×8 pixels first. They rule out nearly every frame at almost no cost.
    for pixels in (frame.resize((8, 8), Image.Resampling.NEAREST), frame):
        extrema = np.reshape(pixels.getextrema(), (-1, 2))
        if np.ptp(extrema, axis=1).max() >= _BLANK_LEVELS:
            return False
    return True


def representative_frame(first: Image.Image, later: Iterator[Image.Image]) -> Image.Image:
    """Choose the first frame that is not blank. If that fades in, choose the end of the fade.

    The frames are opaque, and each may overwrite the one before.
    """
    if not is_blank(first):
        return first
    chosen, levels = first.copy(), None
    for frame in islice(later, min(_MAX_FRAMES, MAX_PIXELS // (first.width * first.height))):
        if levels is None and is_blank(frame):
            continue
        next_levels = np.asarray(frame.resize((64, 64), Image.Resampling.BOX).convert("L"), float)
        if levels is not None and not _continues_fade_in(next_levels, levels):
            break
        chosen, levels = frame.copy(), next_levels
    return chosen


def _continues_fade_in(levels: Array, earlier: Array) -> bool:
    """Whether a frame shows what an earlier one does, with more contrast."""
    covariance = np.mean((levels - levels.mean()) * (earlier - earlier.mean()))
    contrast, earlier_contrast = levels.std(), earlier.std()
    is_alike = covariance >= _FADE_CORRELATION * contrast * earlier_contrast
    return bool(is_alike and contrast > 1.01 * earlier_contrast)


def _outline(shape: Array) -> Array:
    """Mark the pixels of a shape that have a neighbour outside it."""
    padded = np.pad(shape, 1, mode="edge")
    inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return shape & ~inner


def _is_grey(picture: Image.Image) -> bool:
    if picture.mode not in ("P", "PA"):
        return picture.mode in ("1", "L", "LA")
    palette = picture.getpalette() or []
    return palette[0::3] == palette[1::3] == palette[2::3]
