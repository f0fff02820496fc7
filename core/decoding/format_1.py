"""Which files decode to other pixels today than when an index of format 1 described them.

That release applied no colour profile, read the orientation from an EXIF block alone, laid all
transparency over white, took the first frame, and scaled deep samples by their least and greatest.
It also misread several kinds of TIFF.
"""

import io
from typing import TYPE_CHECKING, cast

import numpy as np
from PIL import Image

from ..arrays import Array
from .appearance import flatten_alpha, representative_frame, vanishes_on_white, with_plain_mode
from .formats import open_picture
from .formats.base import Decoder
from .formats.jpeg_segments import END, START_OF_SCAN, segments
from .memory import decode_within_budget
from .metadata import exif_orientation
from .orientation import is_upright
from .profiles import to_srgb
from .samples import has_alpha, scale_to_uint8, to_uint8

if TYPE_CHECKING:
    from .formats.png import Png
    from .formats.tiff import Tiff

_NEW_FORMATS = {"RAW", "JPEGXL"}


def may_have_changed_since_format_1(data: bytes) -> bool:
    """Whether an image that an index of format 1 holds must be described again.

    A JPEG is judged by its header. Other files may have to be decoded.
    """
    try:
        decoder = open_picture(io.BytesIO(data))
        if decoder.format in _NEW_FORMATS or _has_new_orientation(decoder):
            return True
        if any(to_srgb(decoder.profile(), mode) for mode in ("RGB", "L", "CMYK")):
            return True
        if decoder.format == "JPEG":
            return _is_malformed(data)
        return decode_within_budget(decoder, 1, lambda: _has_new_pixels(decoder))
    except Exception:  # Describing it again reports what is wrong with it.
        return True


def _has_new_orientation(decoder: Decoder) -> bool:
    orientation = decoder.orientation()
    if is_upright(orientation):
        return False
    is_in_text = decoder.format == "PNG" and not cast("Png", decoder).has_chunk(b"eXIf")
    return is_in_text or orientation != exif_orientation(decoder.exif())


def _is_malformed(jpeg: bytes) -> bool:
    """Whether a JPEG has stray bytes between its segments, or no end marker.

    Format 1 missed an EXIF block after stray bytes, and could accept a truncated file.
    """
    previous_end = 2
    for marker, start, end in segments(jpeg):
        if jpeg[previous_end : start - 4].strip(b"\xff"):
            return True
        if marker == START_OF_SCAN:
            return jpeg.rfind(END) < end
        previous_end = end
    return True


def _has_new_pixels(decoder: Decoder) -> bool:
    if decoder.format == "TIFF" and _may_have_been_misread(cast("Tiff", decoder)):
        return True
    samples = decoder.deep_samples()
    if samples is not None and _has_new_levels(samples, decoder):
        return True
    frame = decoder.load(1)
    picture = with_plain_mode(frame if isinstance(frame, Image.Image) else Image.fromarray(frame))
    if picture.has_transparency_data and vanishes_on_white(picture):
        return True
    if not decoder.animated:
        return False
    first = flatten_alpha(picture).copy()
    shown = representative_frame(first, map(flatten_alpha, decoder.later_frames()))
    return shown.tobytes() != first.tobytes()


def _has_new_levels(samples: Array, decoder: Decoder) -> bool:
    if decoder.format == "PNM" and samples.ndim == 3:  # It was rounded, not truncated.
        return True
    if decoder.format == "PNG" and decoder.frame_count() > 1:  # A later frame may have been read.
        return True
    if decoder.format == "PNG" and has_alpha(samples):
        # Format 1 read a colour key, and an alpha channel with only low values, at 8 bits.
        if cast("Png", decoder).has_chunk(b"tRNS") or samples[..., -1].max() < 1 << 14:
            return True
        samples = samples[..., :-1]
    finite = samples[np.isfinite(samples)]
    low, high = float(finite.min()), float(finite.max())
    if samples.dtype == np.uint32 and high >= 1 << 31:  # These were taken as negative.
        return True
    before = scale_to_uint8(np.nan_to_num(samples, nan=low, posinf=low, neginf=low), low, high)
    no_data = cast("Tiff", decoder).no_data() if decoder.format == "TIFF" else None
    return not np.array_equal(before, to_uint8(samples, no_data))


def _may_have_been_misread(tiff: "Tiff") -> bool:
    """Whether a TIFF is not one of the kinds that format 1 is known to have decoded correctly."""
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    page = tiff.page
    kind, photometric = np.dtype(page.dtype).str[1:], page.photometric
    in_planes, is_compressed = page.shaped[0] > 1, page.compression != COMPRESSION.NONE
    if tiff.needs_libtiff():
        return not is_compressed
    if photometric == PHOTOMETRIC.PALETTE:
        return tiff.is_deep or in_planes or np.max(page.colormap) < 256  # type: ignore[arg-type]
    if kind in ("b1", "u1"):
        if photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
            return in_planes or (page.samplesperpixel > 2 and tiff.alpha() is not None)
        if photometric == PHOTOMETRIC.CIELAB:
            return in_planes or page.compression == COMPRESSION.JPEG
        return photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
    if kind == "i1":
        return True
    if photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1:
        return page.parent.byteorder == ">" and is_compressed and kind in ("i2", "i4", "f4")
    if photometric == PHOTOMETRIC.SEPARATED:
        return in_planes or kind != "u2"
    if photometric != PHOTOMETRIC.RGB:
        return True
    has_plain_alpha = page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and kind in ("u2", "f4", "f8")
    return page.samplesperpixel > 3 and not has_plain_alpha
