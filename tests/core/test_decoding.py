"""The forms that an image takes, reducing and cutting it, and what is refused."""

import io
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from lookalike.core.decoding import MAX_PIXELS, decode, decode_tiles, thumbnail
from lookalike.core.errors import ImageError, LookalikeError
from support.encoding import encoded
from support.pictures import picture

PHOTO = picture(0, shape=(96, 128))
FILES = {
    name: encoded(PHOTO, name)
    for name in ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF", "JPEG2000")
}
FILES["progressive"] = encoded(PHOTO, "JPEG", progressive=True)
FILES["CMYK"] = encoded(Image.fromarray(PHOTO).convert("CMYK"), "JPEG")


def forms(path):
    content = path.read_bytes()
    levels = np.asarray(Image.open(io.BytesIO(content)))
    opened = Image.open(io.BytesIO(content))
    return [str(path), path.as_uri(), content, bytearray(content), opened, levels, levels / 255]


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_every_form_gives_the_same_pixels(tmp_path, name):
    path = tmp_path / "a b%20é"
    path.write_bytes(FILES[name])
    for form in forms(path):
        assert np.array_equal(decode(form).array, decode(path).array)


@pytest.mark.parametrize("max_side", [100, 50, 30, 13, 5])
def test_every_form_of_a_larger_picture_agrees(tmp_path, max_side):
    path = tmp_path / "large.jpg"
    path.write_bytes(encoded(picture(2, shape=(149, 203)), "JPEG", subsampling=0, quality=95))
    reduced = decode(path, max_side).array
    assert reduced.shape == (round(149 * max_side / 203), max_side, 3)
    for form in forms(path):
        assert np.abs(decode(form, max_side).array - reduced.astype(int)).mean() < 1.5


def test_a_large_jpeg_is_never_decoded_at_full_size(monkeypatch):
    shapes, whole = [], simplejpeg.decode_jpeg

    def recording(*arguments, **options):
        shapes.append((levels := whole(*arguments, **options)).shape)
        return levels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", recording)
    assert decode(encoded(Image.new("L", (6000, 4000)), "JPEG")).shape == (341, 512)
    assert shapes == [(500, 750, 1)]


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "shape"), [((5000, 1), (1, 512)), ((3, 9000), (512, 1)), ((1, 1), (1, 1))]
)
def test_slivers_and_dots(name, size, shape):
    assert decode(encoded(Image.new("RGB", size), name)).shape == shape


def test_regions_and_tiles_are_slices():
    assert np.array_equal(decode(FILES["PNG"], region=(5, 10, 30, 20)).array, PHOTO[10:30, 5:35])
    tiles = decode_tiles(FILES["PNG"], 40)
    assert [region[:2] for region, _ in tiles] == [(x, y) for y in (0, 40) for x in (0, 40, 80)]
    assert np.array_equal(tiles[-1][1].array, PHOTO[40:80, 80:120])
    assert decode_tiles(FILES["PNG"], 100, max_side=50)[0][1].shape == (48, 50)
    with pytest.raises(ImageError, match="not inside the picture, which is 128 × 96"):
        decode(PHOTO, region=(100, 0, 30, 20))


def test_a_thumbnail_carries_no_metadata():
    small = Image.open(io.BytesIO(thumbnail(encoded(PHOTO, "JPEG", comment="home"), 32)))
    assert small.size == (32, 24) and "comment" not in small.info


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.zeros((3, 20, 30), np.uint8), "move the channels last"),
        (np.zeros((20, 30, 2), np.uint8), r"shape \(20, 30, 2\)"),
        (np.zeros((1, 20, 30, 3), np.uint8), "shape"),
        (np.zeros((0, 30), np.uint8), "shape"),
        (PHOTO / 127.5 - 1, "ambiguous"),
        (PHOTO * 0.9, "ambiguous"),
        (np.full((4, 4), np.nan), "ambiguous"),
        (np.zeros((4, 4), complex), "does not hold pixel values"),
        (42, "not int"),
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "not an image"),
    ],
)
def test_what_is_not_clearly_a_picture_is_refused_with_the_reason(image, reason):
    with pytest.raises(ImageError, match=reason):
        decode(image)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_truncated_file_is_never_half_a_picture(monkeypatch, name, share):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(ImageError):
        decode(FILES[name][: int(share * len(FILES[name]))])
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("name", ["JPEG", "progressive", "CMYK", "PNG"])
@pytest.mark.parametrize("max_side", [512, 30])
def test_a_half_written_file_is_refused(name, max_side):
    half = FILES[name][: len(FILES[name]) // 2]
    for content in (half + bytes(len(half)), half + FILES[name][-2:]):
        with pytest.raises(ImageError, match="truncated"):
            decode(content, max_side)


@pytest.mark.parametrize("max_side", [512, 30])
def test_stray_bytes_in_a_whole_jpeg_do_no_harm(max_side):
    whole = FILES["JPEG"]
    padded = whole[:-2] + b"x" * 40 + whole[-2:]
    for content in (padded, whole + b"a motion photo's video", whole[:20] + b"xx" + whole[20:]):
        assert np.array_equal(decode(content, max_side).array, decode(whole, max_side).array)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FILES)
@given(changes=st.dictionaries(st.integers(0, 400), st.integers(0, 255), min_size=1, max_size=3))
def test_a_damaged_header_gives_a_picture_or_a_cause(name, changes):
    content = bytearray(FILES[name])
    for place, value in changes.items():
        content[place] = value
    try:
        assert max(decode(content, 64).shape) <= 64
    except ImageError as error:
        assert str(error) and "\n" not in str(error)


def test_the_pixel_limit_is_applied_to_the_header():
    assert MAX_PIXELS > 16_384 * 12_288
    chunk = b"IHDR" + struct.pack(">II", 30_000, 30_000) + FILES["PNG"][24:29]
    png = FILES["PNG"][:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + FILES["PNG"][33:]
    jpeg = FILES["JPEG"].replace(
        struct.pack(">BHH", 8, 96, 128), struct.pack(">BHH", 8, 30_000, 30_000)
    )
    for content in (png, jpeg):
        with pytest.raises(ImageError, match="30000 × 30000 pixels is over the limit"):
            decode(content)


@pytest.mark.parametrize(
    ("start", "cause"), [(b"P5 30000 30000 255\n", "over the limit"), (b"video", "not an image")]
)
def test_a_huge_file_is_refused_without_being_read(tmp_path, start, cause):
    with open(tmp_path / "huge.pgm", "wb") as file:
        file.write(start)
        file.truncate(900_000_100)
    tracemalloc.start()
    try:
        with pytest.raises(LookalikeError, match=cause):
            decode(tmp_path / "huge.pgm")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["JPEG", "progressive", "CMYK"])
@pytest.mark.parametrize("max_side", [512, 30])
@pytest.mark.parametrize(
    "ending", [b"", b"\xff", bytes(500), b"a camera's notes" * 5, b"notes \xff\xc0 and more"]
)
def test_a_whole_jpeg_needs_no_end_marker(name, max_side, ending):
    whole = FILES[name]
    assert np.array_equal(
        decode(whole[:-2] + ending, max_side).array, decode(whole, max_side).array
    )


@pytest.mark.parametrize("name", ["JPEG", "progressive"])
def test_a_jpeg_is_refused_wherever_it_is_cut(name):
    whole = FILES[name][:20] + b"stray" + FILES[name][20:]
    scans = [found.start() for found in re.finditer(b"\xff\xda", whole)]
    for end in (*scans, *range(10, len(whole) - 10, 97), len(whole) - 20):
        for padding in (b"", bytes(5000)):
            with pytest.raises(ImageError):
                decode(whole[:end] + padding)


def test_fields_that_cameras_get_wrong_do_no_harm():
    whole = FILES["JPEG"]
    unknown_version = whole.replace(b"JFIF\0\1", b"JFIF\0\3")
    no_coefficients = whole.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00")
    for content in (unknown_version, no_coefficients):
        assert content != whole and np.array_equal(decode(content).array, decode(whole).array)


def test_an_error_after_a_warning_gives_no_picture():
    whole = FILES["progressive"]
    table = whole.index(b"\xff\xc4", whole.index(b"\xff\xda"))
    with pytest.raises(ImageError):
        decode(whole[:table] + b"x" * 30 + whole[table : table + 4] + b"\x77" + whole[table + 5 :])


def test_a_jpeg_with_rare_sampling_factors():
    # Here the inks are sampled unevenly, for which TurboJPEG has no name.
    data = encoded(Image.fromarray(PHOTO).convert("CMYK"), "JPEG", subsampling=2)
    expected = Image.open(io.BytesIO(data)).convert("RGB")
    assert np.array_equal(decode(data).array, expected)
    assert np.array_equal(decode(data[:-2]).array, expected)
    with pytest.raises(ImageError, match="truncated"):
        decode(data[:-500] + bytes(5000))
