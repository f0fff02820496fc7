"""Every format, depth and orientation gives the picture that a viewer shows."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from lookalike.core.decoding import decode, picture_info, picture_size
from lookalike.core.errors import ImageError
from support.encoding import encoded, tiff
from support.pictures import picture

PHOTO = cv2.GaussianBlur(picture(0), (0, 0), 1)
COLOUR_RAMP = np.dstack(np.broadcast_arrays(*np.ogrid[0:256:4, 0:256:4], 255)).astype(np.uint8)
GREY_RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def gap(image, expected):
    levels = decode(image).array
    assert levels.shape == expected.shape
    return np.abs(levels.astype(int) - expected).mean()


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


XMP_TURNED = b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'


def png_chunk(kind, content):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    "chunk",
    [
        png_chunk(b"eXIf", exif(6)[6:]),
        png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP_TURNED),
        png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP_TURNED)),
        png_chunk(b"tEXt", b"Raw profile type exif\0\nexif\n  32\n" + exif(6).hex().encode()),
    ],
    ids=["EXIF", "XMP", "compressed XMP", "EXIF as text"],
)
def test_a_png_is_turned_wherever_it_says_so(chunk, place):
    plain = encoded(as_stored(PHOTO, 6))
    data = plain[:place] + chunk + plain[place:]
    assert gap(data, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))) == 0
    assert gap(data, PHOTO) == gap(Image.open(io.BytesIO(data)), PHOTO) == 0
    assert picture_size(data) == (64, 48)


@pytest.mark.parametrize("name", ["JPEG", "WEBP"])
def test_xmp_turns_a_picture_unless_exif_has_a_say(name):
    assert gap(encoded(as_stored(PHOTO, 6), name, xmp=XMP_TURNED), PHOTO) < 4
    assert gap(encoded(PHOTO, name, xmp=XMP_TURNED, exif=exif(1)), PHOTO) < 4


def test_exif_is_found_after_stray_bytes():
    data = encoded(as_stored(PHOTO, 6), "JPEG", exif=exif(6))
    assert gap(data.replace(b"\xff\xe1", b"\0\0\xff\xe1", 1), PHOTO) < 4


def test_a_png_needs_only_its_pixels():
    whole = encoded(PHOTO)
    wrong_checksum = png_chunk(b"tEXt", b"Title\0moss")[:-4] + b"oops"
    bad_profile = png_chunk(b"iCCP", b"name\0\0not compressed")
    long_text = png_chunk(b"zTXt", b"Notes\0\0" + zlib.compress(bytes(3_000_000)))
    for chunk in (wrong_checksum, bad_profile, long_text):
        assert gap(whole[:33] + chunk + whole[33:], PHOTO) == 0
    for ending in (b"", bytes(100), whole[-12:] + b"a trailer"):
        assert gap(whole[:-12] + ending, PHOTO) == 0


def test_sixteen_bit_ppm_as_text():
    values = " ".join(map(str, COLOUR_RAMP.ravel().astype(int) * 16))
    assert gap(f"P3\n# twelve bits\n64 64\n65535\n{values}\n".encode(), COLOUR_RAMP) == 0


def test_heic_is_turned_once_and_refused_when_cut():
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(as_stored(PHOTO, 6))).save(file, exif=exif(6))
    assert gap(file.getvalue(), PHOTO) < 6
    assert picture_info(file.getvalue()) == (64, 48, "HEIC", 1, None)
    with pytest.raises(ImageError):
        decode(file.getvalue()[:-100])


@pytest.mark.parametrize("in_container", [False, True])
@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257), np.float32(1 / 255)], ids=str)
@pytest.mark.parametrize("size", [(64, 48), (64, 32), (37, 41), (500, 7)], ids=str)
def test_jpeg_xl(size, factor, in_container):
    levels = cv2.resize(PHOTO, size)
    data = imagecodecs.jpegxl_encode(
        levels * factor, lossless=True, effort=1, usecontainer=in_container
    )
    assert picture_info(data) == (*size, "JPEGXL", 1, None)
    assert gap(data, levels) == 0
    with pytest.raises(ImageError):
        decode(data[: len(data) // 2])


def test_jpeg_xl_with_opacity_or_frames():
    clear = np.dstack([PHOTO, np.zeros((48, 64), np.uint8)])
    assert decode(imagecodecs.jpegxl_encode(clear, effort=1)).array.min() == 255
    frames = np.stack([np.zeros_like(PHOTO), PHOTO])
    assert gap(imagecodecs.jpegxl_encode(frames, lossless=True, effort=1), PHOTO) < 1


def test_jpeg_xl_made_from_a_jpeg_keeps_its_orientation_and_time():
    tags = Image.Exif()
    tags[0x0112], tags[0x8769] = 6, {0x9003: "2024:05:31 01:30:00"}
    data = imagecodecs.jpegxl_encode_jpeg(encoded(as_stored(PHOTO, 6), "JPEG", exif=tags.tobytes()))
    assert picture_info(data) == (64, 48, "JPEGXL", 1, "2024-05-31T01:30:00Z")
    assert gap(data, PHOTO) < 4


def test_a_jpeg_xl_over_the_limit_is_refused_by_its_header():
    # The size is not in eighths, the height takes 18 bits, and the picture is square.
    size = 2 << 1 | (30_000 - 1) << 3 | 1 << 21
    with pytest.raises(ImageError, match="30000 × 30000 pixels is over the limit"):
        decode(b"\xff\x0a" + (size | 1 << 24).to_bytes(8, "little"))


def dng(preview, orientation=1, **options):
    """A raw file as cameras lay it out: the preview first, and the sensor's data below it."""
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "Model")]
    camera.append((0x0112, "H", 1, orientation))
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    sensor, file = np.full((96, 128), 1000, np.uint16), io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        if preview is not None:
            writer.write(preview, subfiletype=1, subifds=1, extratags=camera, **options)
        writer.write(sensor, photometric="cfa", extratags=mosaic + camera * (preview is None))
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "jpeg"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_camera_raw_is_read_by_its_preview(orientation, compression):
    data = dng(as_stored(PHOTO, orientation), orientation, compression=compression)
    assert picture_info(data) == (64, 48, "RAW", 1, None)
    assert gap(data, PHOTO) < 4


def test_camera_raw_that_is_cut_or_has_no_preview_is_refused():
    with pytest.raises(ImageError, match="has no preview"):
        decode(dng(None))
    with pytest.raises(ImageError, match="truncated"):
        decode(dng(PHOTO)[:-1000])
