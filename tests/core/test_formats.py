"""Every format, depth and orientation gives the picture that a viewer shows."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from lookalike.core.decoding import decode, picture_info, picture_size
from support.encoding import encoded
from support.pictures import picture

PHOTO = cv2.GaussianBlur(picture(0), (0, 0), 1)
COLOUR_RAMP = np.dstack(np.broadcast_arrays(*np.ogrid[0:256:4, 0:256:4], 255)).astype(np.uint8)
GREY_RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def gap(image, expected):
    levels = decode(image).array
    assert levels.shape == expected.shape
    return np.abs(levels.astype(int) - expected).mean()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb" if samples.ndim == 3 else None, **options)
    return file.getvalue()


def opencv(extension, samples):
    if samples.ndim == 3:
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
    return cv2.imencode(extension, samples)[1].tobytes()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def as_stored(upright, orientation):
    """What a camera held that way records, by the table in the EXIF standard."""
    across = upright.swapaxes(0, 1)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    return np.ascontiguousarray(stored[orientation - 1])


@pytest.mark.parametrize("name", ["PNG", "TIFF", "BMP", "PPM", "JPEG2000"])
def test_lossless_formats_are_exact(name):
    assert gap(encoded(PHOTO, name), PHOTO) == 0


@pytest.mark.parametrize("name", ["JPEG", "WEBP", "AVIF", "GIF"])
def test_the_format_comes_from_the_content_and_not_the_name(tmp_path, name):
    (tmp_path / "wrong.PNG").write_bytes(encoded(PHOTO, name))
    assert gap(tmp_path / "wrong.PNG", PHOTO) < 5


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}]
)
def test_jpeg_has_the_pixels_that_pillow_gives(mode, options):
    data = encoded(Image.fromarray(picture(1, shape=(45, 67))).convert(mode), "JPEG", **options)
    expected = Image.open(io.BytesIO(data)).convert("L" if mode == "L" else "RGB")
    assert gap(data, np.asarray(expected)) == 0


def test_heic_opens_upright():
    path = Path(__file__).parent / "pictures" / "quadrants-turned.heic"
    assert picture_size(path) == (48, 32)
    quadrants = [[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 220)]]
    np.testing.assert_allclose(decode(path).array[8::16, 12::24], quadrants, atol=6)


@pytest.mark.parametrize("name", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "MPO"])
def test_the_first_frame_stands_for_the_file(name):
    data = encoded(PHOTO, name, save_all=True, append_images=[Image.fromarray(255 - PHOTO)])
    assert gap(data, PHOTO) < 5


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_all_eight_orientations_come_out_upright(name):
    for orientation in range(1, 9):
        data = encoded(as_stored(PHOTO, orientation), name, exif=exif(orientation))
        assert gap(data, PHOTO) < 4, orientation
        assert picture_size(data) == (64, 48)
        assert gap(Image.open(io.BytesIO(data)), decode(data).array) == 0


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "block",
    [b"Exif\0\0", b"Exif\0\0nonsense" * 9, b"Exif\0\0II*\0\xff\xff\xff\x7f", exif(6)[:20], exif(9)],
)
def test_damaged_exif_is_no_failure(name, block):
    assert gap(encoded(PHOTO, name, exif=block), PHOTO) < 5


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_laid_over_white(mode):
    shape = np.zeros((8, 8, 4), np.uint8)
    shape[2:5, :, 3] = 255
    expected = np.where(shape[..., 3], 0, 255)
    assert np.array_equal(decode(encoded(Image.fromarray(shape).convert(mode))).grey, expected)


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("extension", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("ramp", [GREY_RAMP, COLOUR_RAMP], ids=["grey", "colour"])
def test_deep_samples_keep_their_contrast(ramp, extension, bits):
    assert gap(opencv(extension, ramp.astype(np.uint16) << bits - 8), ramp) < 1


@pytest.mark.parametrize("extension", [".png", ".tif"])
def test_twelve_bit_colour_with_sixteen_bit_opacity(extension):
    samples = np.dstack([COLOUR_RAMP.astype(np.uint16) << 4, np.full((64, 64), 65535, np.uint16)])
    assert gap(opencv(extension, samples), COLOUR_RAMP) == 0


@pytest.mark.parametrize("top", [1, 255])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("ramp", [GREY_RAMP, COLOUR_RAMP], ids=["grey", "colour"])
def test_float_samples_keep_their_contrast(ramp, kind, top):
    assert gap(tiff((ramp / 255 * top).astype(kind)), ramp) == 0


@pytest.mark.parametrize(
    "samples",
    [
        GREY_RAMP.astype(np.uint16) + 29_000,
        GREY_RAMP.astype(np.int16) * 8 - 1000,
        GREY_RAMP * np.float32(1e-5),
    ],
    ids=["thermal", "signed", "faint"],
)
def test_an_unusual_range_is_stretched(samples):
    assert gap(tiff(samples), GREY_RAMP) == 0


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_deep_colour_is_turned_once(kind):
    samples = as_stored(COLOUR_RAMP[:40], 6).astype(kind) * kind(16 if kind == np.uint16 else 1)
    assert gap(tiff(samples, extratags=[(0x0112, "H", 1, 6)]), COLOUR_RAMP[:40]) == 0


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("kind", "factor"), [(np.uint8, 1), (np.uint16, 256), (np.uint16, 16), (np.float32, 1)]
)
def test_colour_stored_plane_by_plane(kind, factor, compression):
    planes = np.moveaxis(COLOUR_RAMP, 2, 0).astype(kind) * kind(factor)
    assert gap(tiff(planes, planarconfig="separate", compression=compression), COLOUR_RAMP) == 0


def test_pngsuite_agrees_with_opencv(data):
    paths = sorted((data / "formats" / "pngsuite").glob("*.png"))
    assert len(paths) > 150
    for path in paths:
        samples = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        samples = np.atleast_3d(samples / np.iinfo(samples.dtype).max)
        opacity = samples[..., 3:] if samples.shape[2] == 4 else 1
        expected = 255 * (samples[..., :3][..., ::-1] * opacity + 1 - opacity)
        # OpenCV ignores a transparent grey, so those have a test of their own.
        if not (path.name[0] == "t" and path.name[5] == "g"):
            assert np.abs(decode(path).rgb - expected).max() <= 2, path.name


@pytest.mark.parametrize("name", ["tbbn0g04", "tbwn0g16"])
def test_a_transparent_grey_turns_white(data, name):
    assert decode(data / "formats" / "pngsuite" / f"{name}.png").grey[0, 0] == 255


def test_sample_files_agree_with_pillow(data):
    paths = [path for path in (data / "formats" / "pillow").glob("*.*") if "16" not in path.name]
    assert len(paths) > 20
    for path in paths:
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened).convert("RGBA")
        expected = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        difference = decode(path, 0).rgb - np.asarray(expected)[..., :3].astype(int)
        assert np.abs(difference).max() <= 1, path.name


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WebP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    ("time", "zone", "taken"),
    [
        ("2024:05:31 01:30:00", None, "2024-05-31T01:30:00Z"),
        ("2024:05:31 01:30:00", "+02:00", "2024-05-30T23:30:00Z"),
        ("2024:05:31 01:30:00", "   :  ", "2024-05-31T01:30:00Z"),
        ("0000:00:00 00:00:00", None, None),
        ("yesterday", None, None),
    ],
)
def test_the_header_tells_the_upright_size_and_the_time(name, time, zone, taken):
    tags = Image.Exif()
    tags[0x0112] = 6
    tags[0x8769] = {0x9003: time} | ({0x9011: zone} if zone else {})
    data = encoded(as_stored(PHOTO, 6), name, exif=tags.tobytes())
    assert picture_info(data) == (64, 48, name, 1, taken)


@pytest.mark.parametrize("name", ["GIF", "PNG", "WebP", "TIFF", "AVIF"])
def test_the_header_tells_the_number_of_frames(name):
    others = [Image.fromarray(255 - PHOTO), Image.fromarray(PHOTO // 2)]
    data = encoded(PHOTO, name, save_all=True, append_images=others)
    assert picture_info(data) == (64, 48, name, 3, None)
