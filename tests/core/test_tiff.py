"""TIFF over byte orders, sample types, layouts, extra samples and compressions.

Each file must give the picture that it was made from. Since tifffile both writes and reads most of
them, libtiff is asked too whether the file holds the samples that were meant.
"""

import io
import itertools

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from lookalike.core.decoding import decode, picture_info
from lookalike.core.errors import ImageError
from support.encoding import encoded, tiff
from support.pictures import picture

PHOTO = cv2.normalize(picture(0, shape=(37, 50)), None, 0, 255, cv2.NORM_MINMAX)
GREY = cv2.normalize(PHOTO[..., 1].copy(), None, 0, 255, cv2.NORM_MINMAX)
ALPHA = np.tile(np.linspace(0, 255, 50).astype(np.uint8), (37, 1))
UNSPECIFIED, ASSOCIATED, UNASSOCIATED = 0, 1, 2

# Each takes levels from 0 to 255 to the whole of a range.
SAMPLE_TYPES = {
    "uint8": lambda levels: levels,
    "int8": lambda levels: (levels.astype(int) - 128).astype(np.int8),
    "12 bits in 16": lambda levels: levels.astype(np.uint16) << 4,
    "uint16": lambda levels: levels.astype(np.uint16) * 257,
    "int16": lambda levels: (levels.astype(int) * 257 - 32768).astype(np.int16),
    "uint32": lambda levels: levels.astype(np.uint32) * 0x01010101,
    "int32": lambda levels: levels.astype(np.int32) * 1000 - 9000,
    "float16": lambda levels: (levels / 255).astype(np.float16),
    "float32": lambda levels: (levels / 255).astype(np.float32),
    "float64": lambda levels: levels / 255,
}


def over_white(levels):
    share = (ALPHA / 255).reshape(ALPHA.shape + (1,) * (levels.ndim - 2))
    return levels * share + 255 * (1 - share)


def premultiplied(levels):
    return np.rint(np.atleast_3d(levels) * (ALPHA[..., None] / 255)).astype(np.uint8)


# The samples, their photometric interpretation, the extra samples' meanings, and the picture.
KINDS = {
    "grey": ([GREY], "minisblack", [], GREY),
    "white is zero": ([255 - GREY], "miniswhite", [], GREY),
    "grey and another": ([GREY, ALPHA], "minisblack", [UNSPECIFIED], GREY),
    "colour": ([PHOTO], "rgb", [], PHOTO),
    "colour and two others": ([PHOTO, ALPHA, GREY], "rgb", [UNSPECIFIED] * 2, PHOTO),
}
TRANSPARENT_KINDS = {
    "grey": ([GREY, ALPHA], "minisblack", [UNASSOCIATED], over_white(GREY)),
    "colour": ([PHOTO, ALPHA], "rgb", [UNASSOCIATED], over_white(PHOTO)),
    "premultiplied": ([premultiplied(PHOTO), ALPHA], "rgb", [ASSOCIATED], over_white(PHOTO)),
    "fifth sample": ([PHOTO, GREY, ALPHA], "rgb", [UNSPECIFIED, UNASSOCIATED], over_white(PHOTO)),
}


def worst_gap(data, expected):
    levels = decode(data).array
    assert levels.shape == expected.shape
    return np.abs(levels.astype(float) - expected).max()


def check_every_layout(kind, sample_type):
    channels, photometric, extras, expected = kind
    samples = SAMPLE_TYPES[sample_type](np.dstack(channels)).squeeze()
    layouts = ["contig", "separate"] if samples.ndim == 3 else [None]
    codings = [
        {},
        {"compression": "zlib", "tile": (16, 32)},
        {"compression": "lzw", "bigtiff": True},
    ]
    for order, layout, coding in itertools.product("<>", layouts, codings):
        stored = np.moveaxis(samples, 2, 0) if layout == "separate" else samples
        data = tiff(
            stored,
            photometric=photometric,
            extrasamples=extras or None,
            byteorder=order,
            planarconfig=layout,
            **coding,
        )
        assert np.array_equal(imagecodecs.tiff_decode(data), stored)
        assert worst_gap(data, expected) <= 2, (order, layout, coding)


@pytest.mark.parametrize("sample_type", SAMPLE_TYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_opaque_pictures(kind, sample_type):
    check_every_layout(KINDS[kind], sample_type)


@pytest.mark.parametrize("sample_type", ["uint8", "uint16", "uint32", "float32"])
@pytest.mark.parametrize("kind", TRANSPARENT_KINDS)
def test_transparent_pictures(kind, sample_type):
    check_every_layout(TRANSPARENT_KINDS[kind], sample_type)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("sample_type", ["uint16", "float32"])
@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd", "lzma"])
def test_predictors(compression, sample_type, order):
    samples = SAMPLE_TYPES[sample_type](PHOTO)
    assert (
        worst_gap(tiff(samples, compression=compression, predictor=True, byteorder=order), PHOTO)
        == 0
    )


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *itertools.product(["1", "L", "P", "RGB", "CMYK", "LAB"], ["raw", "tiff_lzw", "packbits"]),
        *itertools.product(["1"], ["group3", "group4", "tiff_ccitt"]),
        *itertools.product(["L", "RGB", "CMYK", "YCbCr"], ["jpeg", "tiff_adobe_deflate"]),
    ],
)
def test_files_that_pillow_writes_have_the_pixels_that_it_reads(mode, compression):
    data = encoded(Image.fromarray(PHOTO).convert(mode), "TIFF", compression=compression)
    assert np.array_equal(decode(data).rgb, Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_ycbcr_is_turned_once(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    as_ycbcr = Image.fromarray(PHOTO).convert("YCbCr")
    data = encoded(as_ycbcr, "TIFF", compression="tiff_lzw", exif=tags)
    assert worst_gap(data, decode(encoded(PHOTO, exif=tags)).array) <= 3


def test_four_bits_reach_white():
    assert worst_gap(tiff(GREY >> 4, bitspersample=4), (GREY >> 4) * 17) == 0


def test_deep_bands_that_gdal_calls_grey_are_colours():
    bands = np.dstack([PHOTO, GREY, ALPHA]).astype(np.uint16) << 4
    assert worst_gap(tiff(bands, photometric="minisblack", planarconfig="contig"), PHOTO) == 0


@pytest.mark.parametrize(
    ("kind", "mark", "declared"),
    [
        ("f4", np.nan, "nan"),
        ("f4", -9999, "-9999"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("i2", -32768, "-32768"),
        ("u2", 65535, "65535"),
    ],
)
def test_no_data_has_no_say_in_the_scale(kind, mark, declared):
    heights = (GREY * 3.0 + 100).astype(kind)
    with_sea = np.vstack([heights, np.full_like(heights, mark)])
    levels = decode(tiff(with_sea, extratags=[(42113, "s", 0, declared)])).array
    assert np.array_equal(levels[: len(GREY)], decode(tiff(heights)).array)
    assert (levels[len(GREY) :] == levels.min()).all()


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "jpeg", "packbits"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (16, 16)}], ids=str)
def test_a_cut_file_is_refused(compression, layout):
    with pytest.raises(ImageError, match="truncated"):
        decode(tiff(PHOTO, compression=compression, **layout)[:-40])


def test_damage_after_the_first_page_is_harmless_and_silent(caplog):
    data = tiff(np.stack([PHOTO, 255 - PHOTO]), photometric="rgb", compression="zlib")
    cut = data[: tifffile.TiffFile(io.BytesIO(data)).pages[1].offset]
    assert worst_gap(cut, PHOTO) == 0
    assert picture_info(cut).frames == 1
    assert not caplog.records
