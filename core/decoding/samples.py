"""From samples of any depth, palette or transparency to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from ..arrays import Array, Bytes
from ..errors import ImageError

_DEPTHS = (8, 10, 12, 14, 16)
_FEW_LEVELS = 32
_DEEP_MODES = {"I", "F", "I;16", "I;16L", "I;16B", "I;16N"}
_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}
# Resampling leaves values a little outside the range that they came from.
_OVERSHOOT = 1e-3


def load(picture: Image.Image, data: bytes | None) -> Image.Image:
    """Load a picture as mode L or RGB, with any transparency over white. `data` is its file."""
    deep = data is not None and _is_deep_colour(picture)
    picture.load()
    if deep and data and _needs_low_bytes(picture):
        picture = decode_deep(data)
    return _flattened(picture)


def eight_bit(samples: Array) -> Bytes:
    """Scale samples by the smallest usual range that holds them, else from least to greatest.

    >>> eight_bit(np.array([0, 2048, 4095]))
    array([  0, 128, 255], dtype=uint8)
    """
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind == "f" and not (finite := np.isfinite(samples)).all():
        samples = np.where(finite, samples, samples[finite].min() if finite.any() else 0)
    low, high = float(samples.min()), float(samples.max())
    levels = _in_usual_range(samples, low, high)
    if levels is not None:
        span = int(levels.max()) - int(levels.min()) + 1
        # Thermal and medical pictures use a sliver of their range, which rounding would erase.
        if span >= _FEW_LEVELS or np.unique(samples).size <= span:
            return levels
    return _rounded((samples - np.float64(low)) * (255 / ((high - low) or 1)))


def from_array(array: Array) -> Image.Image:
    """Read a caller's array, refusing one whose layout or scale would have to be guessed."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        raise ImageError(
            f"an array of shape {array.shape} is not (rows, columns) or (rows, columns, 3 or 4)"
            + ("; move the channels last" if channels_first else "")
        )
    if array.dtype.kind == "b":
        array = array * np.uint8(255)
    elif array.dtype.kind not in "uif":
        raise ImageError(f"an array of {array.dtype} does not hold pixel values")
    elif array.dtype != np.uint8:
        low, high = array.min(), array.max()
        whole = array.dtype.kind != "f" or (high <= 255 and np.array_equal(array, np.rint(array)))
        if not (low >= -_OVERSHOOT and float(high) <= (65535 if whole else 1 + _OVERSHOOT)):
            raise ImageError(
                f"the scale of {array.dtype} values from {low:g} to {high:g} is ambiguous; "
                "give uint8, uint16, or floats from 0 to 1"
            )
    return from_samples(array)


def from_samples(samples: Array) -> Image.Image:
    """Make an 8-bit picture of grey, RGB or RGBA samples of any depth."""
    if samples.dtype != np.uint8 and samples.ndim == 3 and samples.shape[2] == 4:
        # Opacity has its own range: 12-bit colour comes with 16-bit alpha.
        alpha = samples[..., 3].clip(0, 65535)
        opacity = _in_usual_range(alpha, 0, float(alpha.max()))
        levels = [eight_bit(samples[..., :3]), eight_bit(alpha) if opacity is None else opacity]
        return Image.fromarray(np.dstack(levels))
    return Image.fromarray(eight_bit(samples))


def decode_deep(data: bytes) -> Image.Image:
    """Decode with OpenCV, which keeps the depth of colour samples."""
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ImageError("the picture is damaged, or its samples are of an unsupported kind")
    if samples.ndim == 3:
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
    return from_samples(samples)


def _flattened(picture: Image.Image) -> Image.Image:
    mode, key = picture.mode, picture.info.get("transparency")
    if mode in ("L", "RGB") and key is None:
        return picture
    if mode in _DEEP_MODES:
        samples = np.asarray(picture)
        levels = eight_bit(samples)
        return Image.fromarray(levels if key is None else np.where(samples == key, 255, levels))
    if mode in _STRAIGHT_ALPHA:
        picture = picture.convert(_STRAIGHT_ALPHA[mode])
    target = "L" if _is_grey(picture) else "RGB"
    if not picture.has_transparency_data:
        return picture.convert(target)
    if picture.mode != target + "A":
        picture = picture.convert("RGBA")
    white = Image.new(target, picture.size, "white")
    white.paste(picture, mask=picture)
    return white


def _is_deep_colour(picture: Image.Image) -> bool:
    """Whether Pillow, when it loads this picture, will keep only the high byte of each sample."""
    tiles = getattr(picture, "tile", None)
    if not tiles or picture.mode not in ("RGB", "RGBA"):
        return False
    # A PPM file gives its greatest value. The others' raw modes are named as in `RGB;16B`.
    mark = {"PNG": ";16", "TIFF": ";16", "PPM": "65535"}.get(picture.format or "")
    return mark is not None and mark in str(tiles[0].args)


def _needs_low_bytes(picture: Image.Image) -> bool:
    """Whether the high bytes of 16-bit colour are too dark or too flat to stand for it."""
    levels = np.asarray(picture)[..., :3]
    return bool(levels.max() <= 64 or np.ptp(levels) < _FEW_LEVELS)


def _in_usual_range(samples: Array, low: float, high: float) -> Bytes | None:
    if low < -_OVERSHOOT:
        return None
    if samples.dtype.kind == "f":
        if high <= 1 + _OVERSHOOT:
            return _rounded(samples * np.float32(255))
        return _rounded(samples) if high <= 255 else None
    depth = next((depth for depth in _DEPTHS if high < 1 << depth), None)
    return None if depth is None else (samples >> (depth - 8)).astype(np.uint8)


def _rounded(values: Array) -> Bytes:
    return np.rint(values).astype(np.uint8)


def _is_grey(picture: Image.Image) -> bool:
    if picture.mode not in ("P", "PA"):
        return picture.mode in ("1", "L", "LA")
    palette = picture.getpalette() or []
    return palette[0::3] == palette[1::3] == palette[2::3]
