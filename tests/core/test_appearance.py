"""A picture is described as a person would see it, whatever its scale, colour space or ground."""

import io
import itertools
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageDraw

from lookalike.core.decoding import decode, decode_tiles
from lookalike.core.decoding import may_have_changed_since_format_1 as may_have_changed
from support.encoding import encoded, tiff
from support.pictures import picture

PHOTO = cv2.GaussianBlur(picture(0, shape=(96, 128)), (0, 0), 1)
GREY = cv2.normalize(PHOTO[..., 1].copy(), None, 0, 255, cv2.NORM_MINMAX)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
LOSSLESS = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}
LOSSLESS |= {"PNG": {}, "TIFF": {}, "AVIF": {"quality": 100, "subsampling": "4:4:4", "speed": 10}}


def gap(image, expected, **options):
    return np.abs(decode(image, **options).array.astype(float) - expected).mean()


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    ("samples", "outlier"),
    [
        (GREY.astype(np.uint16) << 4, 65535),
        (GREY.astype(np.uint16) << 4, 4096),
        (PHOTO.astype(np.uint16) << 4, 16383),
        (GREY.astype(np.int16) << 4, -1),
        (GREY.astype(np.int16) << 4, -32768),
        (GREY.astype(np.uint16) + 29_000, 0),
        (GREY / np.float32(255), 1.02),
        (GREY / np.float32(255), 1e30),
        (GREY * np.float32(20) - 1000, -9999),
    ],
    ids=lambda value: str(getattr(value, "dtype", value)),
)
def test_a_few_outliers_do_not_change_the_scale(samples, outlier, count):
    spoilt = samples.copy()
    spoilt[0, :count] = outlier
    assert np.array_equal(decode(tiff(spoilt)).array[1:], decode(tiff(samples)).array[1:])


def test_highlights_and_sparse_marks_are_not_outliers():
    night = np.tile(GREY // 8, (4, 4))
    night[0, :112] = np.arange(32, 256, 2)
    assert gap(tiff(night.astype(np.uint16) * 257), night) == 0
    marks = np.zeros((64, 64), np.float32)
    marks[5, 5] = 1e-4
    assert decode(tiff(marks)).array[5, 5] == 255


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("colour", [[0.4], [0.5], [0.2, 0.5, 0.7], [0.40, 0.41, 0.42]], ids=str)
def test_rounding_error_is_not_detail(colour, kind):
    flat = np.full((50, 70, len(colour)), colour, kind)
    noise = np.random.default_rng(0).uniform(-3e-7, 3e-7, flat.shape)
    levels = decode((flat * (1 + noise)).astype(kind)).array
    assert (levels == levels[0, 0]).all()
    assert np.abs(levels[0, 0] - 255 * np.array(colour)).max() <= 0.51


def test_rounding_error_is_not_detail_outside_the_usual_ranges():
    flat = cv2.resize(np.full((90, 120), 1234.5, "f4"), (70, 50), interpolation=cv2.INTER_AREA)
    assert np.ptp(flat) > 0 and np.ptp(decode(tiff(flat)).array) == 0


def in_other_primaries(levels, matrix, encode):
    """Convert from sRGB by the published matrix between the linear values."""
    share = levels / 255
    light = np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)
    return np.rint(255 * encode(light @ np.transpose(matrix))).astype(np.uint8)


IN_ADOBE_RGB = in_other_primaries(
    PHOTO, [[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]], lambda light: light ** (256 / 563)
)
IN_DISPLAY_P3 = in_other_primaries(
    PHOTO,
    [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
    lambda light: np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055),
)


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_colour_profile_is_applied(name):
    data = encoded(IN_ADOBE_RGB, name, icc_profile=ADOBE_RGB, **LOSSLESS[name])
    assert gap(data, PHOTO) < 1 and gap(IN_ADOBE_RGB, PHOTO) > 3
    assert gap(Image.open(io.BytesIO(data)), PHOTO) < 1
    assert gap(data, decode(PHOTO, 40).array, max_side=40) < 1
    assert gap(data, PHOTO[8:40, 8:40], region=(8, 8, 32, 32)) < 1
    assert gap(decode_tiles(data, 48)[0][1].array, PHOTO[:48, :48]) < 1
    assert may_have_changed(data)


def test_a_display_p3_file_equals_its_srgb_export(data):
    profile = (data / "formats" / "icc" / "DisplayP3-v4.icc").read_bytes()
    assert gap(encoded(IN_DISPLAY_P3, icc_profile=profile), PHOTO) < 0.5


def test_primaries_that_are_named_by_number_are_applied():
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(IN_DISPLAY_P3)).save(
        heic, quality=-1, chroma=444, color_primaries=12, matrix_coefficients=0
    )
    avif = imagecodecs.avif_encode(IN_DISPLAY_P3, speed=10, primaries=12, transfer=13)
    assert gap(heic.getvalue(), PHOTO) < 0.5 and gap(avif, PHOTO) < 0.5
    assert gap(IN_DISPLAY_P3, PHOTO) > 2


def test_a_grey_profile_leaves_the_picture_grey():
    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    levels = decode(encoded(np.array([[0, 55, 255]], np.uint8), icc_profile=linear)).array
    assert levels.tolist() == [[0, 128, 255]]


def test_a_profile_for_inks_is_applied():
    # A press whose only ink is black, so that its cyan leaves the paper white.
    corners = [(255 - 255 * k, 128, 128) for *_, k in itertools.product((0, 1), repeat=4)]
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    ramp = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + matrix + ramp * 4 + bytes(sum(corners, ())) + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    for name in ("JPEG", "TIFF"):
        data = encoded(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), name, icc_profile=profile)
        expected = ImageCms.profileToProfile(
            Image.open(io.BytesIO(data)), io.BytesIO(profile), io.BytesIO(SRGB), outputMode="RGB"
        )
        assert gap(data, np.asarray(expected)) < 1 and decode(data).array.min() > 250


@pytest.mark.parametrize("name", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    "profile", [SRGB, ADOBE_RGB[:200], b"nonsense"], ids=["sRGB", "cut", "nonsense"]
)
def test_an_srgb_or_damaged_profile_changes_nothing(name, profile):
    data = encoded(PHOTO, name, icc_profile=profile)
    assert np.array_equal(decode(data).array, decode(encoded(PHOTO, name)).array)
    assert not may_have_changed(data)


def drawing(fill, outline=None, box=(16, 16, 47, 47)):
    canvas = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(canvas).rounded_rectangle(box, 8, fill, outline)
    return canvas


def over(ground, picture):
    return np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture))[
        ..., :3
    ]


@pytest.mark.parametrize(
    ("name", "mode"),
    [("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "P"), ("GIF", "RGBA"), ("TIFF", "RGBA")],
)
def test_a_white_logo_is_laid_over_black(name, mode):
    data = encoded(drawing("white").convert(mode), name)
    assert np.array_equal(decode(data).rgb, over("black", drawing("white")))
    assert may_have_changed(data)


def test_a_white_logo_may_have_a_coloured_part():
    logo = drawing("white")
    ImageDraw.Draw(logo).rectangle((2, 2, 9, 9), "red")
    assert np.array_equal(decode(logo).rgb, over("black", logo))


def test_other_pictures_stay_over_white():
    page = drawing("white", box=(0, 0, 63, 63))
    ImageDraw.Draw(page).rectangle((10, 10, 50, 20), "black")
    for shape in (
        drawing("white", outline="black"),
        drawing("#ffeeaa"),
        drawing(None, "red"),
        page,
    ):
        assert np.array_equal(decode(encoded(shape)).rgb, over("white", shape))
        assert not may_have_changed(encoded(shape))


def animation(name, *frames):
    first, *others = map(Image.fromarray, frames)
    return encoded(first, name, save_all=True, append_images=others, **LOSSLESS.get(name, {}))


@pytest.mark.parametrize("name", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_is_described_by_what_follows_a_blank_start(name):
    black, dim = np.zeros_like(PHOTO), PHOTO // 3
    other = picture(1, shape=(96, 128))[::-1]
    for frames in ([black, PHOTO, other], [black, black + 255, dim, 2 * dim, PHOTO, other]):
        assert gap(animation(name, *frames), PHOTO) < 4
        assert may_have_changed(animation(name, *frames))
    assert gap(animation(name, black, black + 255), black[..., 0] if name == "GIF" else black) < 1
    assert not may_have_changed(animation(name, PHOTO, black))


@pytest.mark.parametrize("name", ["GIF", "PNG", "WEBP"])
def test_a_transparent_first_frame_is_blank(name):
    shape = drawing("red")
    data = animation(name, np.zeros((64, 64, 4), np.uint8), np.asarray(shape))
    assert np.array_equal(decode(data).rgb, over("white", shape))


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "PPM", "TIFF", "AVIF"])
def test_ordinary_files_need_not_be_described_again(name):
    turned = Image.Exif()
    turned[0x0112] = 6
    assert not may_have_changed(encoded(PHOTO, name, exif=turned))
    assert not may_have_changed(encoded(GREY, name))


def test_deep_files_are_described_again_only_if_their_levels_change():
    twelve_bits = GREY.astype(np.uint16) << 4
    hot = twelve_bits.copy()
    hot[0, 0] = 65535
    floats = GREY / np.float32(255)
    for data in (encoded(twelve_bits), tiff(twelve_bits), tiff(floats, compression="zlib")):
        assert not may_have_changed(data)
    for data in (
        encoded(hot),
        tiff(hot),
        tiff(twelve_bits, photometric="miniswhite"),
        tiff(floats, byteorder=">", compression="zlib"),
        tiff(np.vstack([floats, floats * 0 - 9999]), extratags=[(42113, "s", 0, "-9999")]),
        encoded(PHOTO, "JPEG", xmp=b'tiff:Orientation="6"'),
        b"no longer a picture",
    ):
        assert may_have_changed(data)
