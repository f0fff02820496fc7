"""Converting samples of any bit depth and range to 8 bits.

A file rarely says what range its samples use: a 16-bit TIFF often holds 12-bit data. The range is
therefore taken to be the smallest *standard range* that holds the samples. Those are 8, 10, 12, 14
and 16 bits for integers, and 0 to 1 and 0 to 255 for floats.
"""

import numpy as np
from PIL import Image

from ..arrays import Array, Bytes
from ..errors import ImageError

DEEP_MODES = {"I", "F", "I;16", "I;16L", "I;16B", "I;16N"}
"""The modes of Pillow whose samples have more than 8 bits."""

# The upper ends of the standard ranges.
_INTEGER_MAXIMA = tuple((1 << depth) - 1 for depth in (8, 10, 12, 14, 16))
_FLOAT_MAXIMA = (1, 255)
_MIN_LEVELS = 32
# Resampling leaves values a little outside the range that they came from.
_OVERSHOOT = 1e-3
# Arithmetic in single precision leaves errors of up to about this share of a value.
_ROUNDING_ERROR = 1e-5
_OUTLIER_GAP = 0.1
"""An outlier is separated from the other samples by at least this fraction of their range."""
_OUTLIER_MARGIN = 0.25
"""A few samples may exceed a standard range by this fraction of it. They are clipped."""


def to_uint8(samples: Array, no_data: float | None = None) -> Bytes:
    """Scale samples to 8 bits by their standard range, or else from minimum to maximum.

    A few outliers, such as hot pixels, do not affect the scale. Nor do samples that are `no_data`,
    infinite or NaN, which get the darkest valid value.

    >>> to_uint8(np.array([0, 2048, 4095]))
    array([  0, 128, 255], dtype=uint8)
    """
    if samples.dtype == np.uint8:
        return samples
    valid = _valid_mask(samples, no_data)
    if not valid.any():
        return np.zeros(samples.shape, np.uint8)
    low, high = _range_without_outliers(samples[valid])
    if samples.dtype.kind == "f" and (colour := _constant_colour(samples, valid)) is not None:
        levels = scale_to_uint8(colour, float(colour.min()), float(colour.max()))
        return np.broadcast_to(levels, samples.shape).copy()
    if not valid.all():
        samples = np.where(valid, samples, samples.dtype.type(low))
    return scale_to_uint8(samples, low, high)


def scale_to_uint8(samples: Array, low: float, high: float) -> Bytes:
    """Scale finite samples to 8 bits, choosing the scale to suit values from `low` to `high`."""
    if (limit := _standard_maximum(samples, low, high)) is not None:
        darkest, lightest = _rescaled(np.array([low, high]).astype(samples.dtype), limit).tolist()
        span = lightest - darkest + 1
        # Thermal and medical pictures use a tiny part of their range. If scaling would merge their
        # values into a few levels, they are stretched from minimum to maximum instead.
        if span >= _MIN_LEVELS or np.unique(samples.clip(low, high)).size <= span:
            return _rescaled(samples, limit)
    stretched = samples - np.float64(low)
    stretched *= 255 / ((high - low) or 1)
    return _rounded(stretched)


def alpha_to_uint8(alpha: Array) -> Bytes:
    """Scale an alpha channel to 8 bits by its own range, as 12-bit colour may have 16-bit alpha."""
    if alpha.dtype == np.uint8:
        return alpha
    alpha = np.nan_to_num(alpha).clip(min=0)
    high = float(alpha.max())
    limit = _standard_maximum(alpha, 0, high)
    return _rounded(alpha * (255 / high)) if limit is None else _rescaled(alpha, limit)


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
    """Make an 8-bit picture from grey or RGB samples of any depth, with or without alpha."""
    if samples.ndim == 3 and samples.shape[2] == 1:
        samples = samples[..., 0]
    if samples.dtype != np.uint8 and has_alpha(samples):
        return Image.fromarray(
            np.dstack([to_uint8(samples[..., :-1]), alpha_to_uint8(samples[..., -1])])
        )
    return Image.fromarray(to_uint8(samples))


def has_alpha(samples: Array) -> bool:
    """Whether the last of each pixel's samples is its opacity."""
    return samples.ndim == 3 and samples.shape[2] in (2, 4)


def _valid_mask(samples: Array, no_data: float | None) -> Array:
    """Mark the samples that hold a measurement."""
    valid = np.isfinite(samples)
    if no_data is None:
        return valid
    if samples.dtype.kind != "f":
        return samples != no_data
    # The declared value is text, which often has fewer digits than the samples.
    margin = abs(no_data) * _ROUNDING_ERROR
    least, greatest = np.float64(no_data - margin), np.float64(no_data + margin)
    return valid & ~((samples >= least) & (samples <= greatest))


def _range_without_outliers(values: Array) -> tuple[float, float]:
    """Return the minimum and maximum, leaving out hot and dead pixels. Reorders `values`.

    Only the lowest and highest 0.1% or so of the values, the tails, can be outliers. The rest is
    the bulk. Each tail is followed outwards from the bulk and cut at its first wide gap, so that
    highlights, which continue smoothly from the bulk, are kept.
    """
    tail = min(values.size // 100, 48 + values.size // 1000) + 1
    values.partition([tail - 1, values.size - tail])
    lowest = np.sort(values[:tail])[::-1].astype(np.float64)
    highest = np.sort(values[-tail:]).astype(np.float64)
    bulk_low, bulk_high = float(lowest[0]), float(highest[0])
    if bulk_high - bulk_low <= _rounding_error(values.dtype, bulk_high):
        return float(lowest[-1]), float(highest[-1])  # Only the tails show anything.
    gap = _OUTLIER_GAP * (bulk_high - bulk_low)
    low, high = _last_before_gap(lowest, gap), _last_before_gap(highest, gap)
    limit = _standard_maximum(values, bulk_low, bulk_high)
    if limit is not None and low >= -_OUTLIER_MARGIN * bulk_high:
        return max(low, 0), min(high, limit) if high <= (1 + _OUTLIER_MARGIN) * limit else high
    return low, high


def _last_before_gap(tail: Array, gap: float) -> float:
    gaps = np.flatnonzero(np.abs(np.diff(tail)) > gap)
    return float(tail[gaps[0] if gaps.size else -1])


def _rounding_error(kind: np.dtype, value: float) -> float:
    """The most by which arithmetic may have moved a sample of this type and size."""
    if kind.kind != "f":
        return 0
    # Doubles in a picture's usual range have often been through single precision on their way.
    share = 1e-13 if kind.itemsize > 4 and abs(value) > 255 else _ROUNDING_ERROR
    return abs(value) * max(share, 2 * float(np.finfo(kind).eps))


def _constant_colour(samples: Array, valid: Array) -> Array | None:
    """Return the one colour of float samples that differ by rounding error alone, if they do."""
    if samples.ndim < 3:
        samples, valid = samples[..., None], valid[..., None]
    colour = []
    for channel in range(samples.shape[-1]):
        values = samples[..., channel][valid[..., channel]]
        low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
        if high - low > _rounding_error(samples.dtype, high):
            return None
        colour.append(low)
    return np.array(colour, samples.dtype)


def _standard_maximum(samples: Array, low: float, high: float) -> int | None:
    """Return the upper end of the smallest standard range that holds `low` and `high`, if any."""
    if samples.dtype == np.uint32 and high >= 1 << 31:  # Only then is the full range in use.
        return (1 << 32) - 1
    limits = _FLOAT_MAXIMA if samples.dtype.kind == "f" else _INTEGER_MAXIMA
    return next(
        (limit for limit in limits if low >= -_OVERSHOOT and high <= limit + _OVERSHOOT), None
    )


def _rescaled(samples: Array, limit: int) -> Bytes:
    samples = samples.clip(0, limit)
    if samples.dtype.kind == "f":
        return _rounded(samples * np.float32(255 / limit))
    return (samples >> (limit.bit_length() - 8)).astype(np.uint8)


def _rounded(values: Array) -> Bytes:
    """Round floats to levels, in place, since they may take gigabytes."""
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)
