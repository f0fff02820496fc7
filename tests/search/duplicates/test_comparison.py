"""Two files, of which one is made from the other by a known edit or a known change."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from lookalike.search.duplicates.keepers import MERITS, can_replace, merits
from lookalike.search.duplicates.placement import SYMMETRIES, WHOLE, Box, oriented, placement_of
from lookalike.search.duplicates.verifying.comparison import compare
from lookalike.search.duplicates.verifying.compression import evident_step, jpeg_table
from lookalike.search.duplicates.verifying.pictures import Picture
from support.copies import photograph
from support.encoding import encoded, tiff

PHOTO = photograph(0)
DEEP = np.asarray(PHOTO.convert("L")).astype(np.uint16) * 257


def jpeg(picture, quality=85):
    return encoded(picture, "JPEG", quality=quality)


def written(picture, text, place=(60, 60), colour="black"):
    picture = picture.copy()
    ImageDraw.Draw(picture).text(place, text, colour, ImageFont.load_default(14))
    return picture


def changed(picture, side, by):
    levels = np.array(picture).astype(int)
    levels[90 : 90 + side, 70 : 70 + side] += by
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def frames(last, name):
    return encoded(PHOTO, name, save_all=True, append_images=[ImageOps.flip(PHOTO), last])


def logo(colour, ground):
    picture = Image.new("RGBA", (96, 96), ground)
    ImageDraw.Draw(picture).regular_polygon((48, 48, 36), 5, fill=colour)
    return encoded(picture)


def likeness(first, second, symmetry=0, box=WHOLE):
    return compare(Picture(first), Picture(second), placement_of(symmetry, box))


SCREEN = Image.new("RGB", (200, 120), "white")
CUT_OUT = Image.merge("RGBA", [*PHOTO.split(), Image.linear_gradient("L").resize(PHOTO.size)])
DIFFERENT = {
    "one pixel": (encoded(PHOTO), encoded(changed(PHOTO, 1, 40))),
    "a faint patch": (encoded(PHOTO), encoded(changed(PHOTO, 8, 6))),
    "a speck, in JPEG": (jpeg(PHOTO), jpeg(changed(PHOTO, 3, 90), 75)),
    "a part's hue": (jpeg(PHOTO), jpeg(changed(PHOTO, 10, (40, -20, 0)))),
    "a digit": (jpeg(written(SCREEN, "Total 38.50")), jpeg(written(SCREEN, "Total 88.50"))),
    "a word, and smaller": (
        encoded(written(PHOTO, "yes")),
        jpeg(written(PHOTO, "no").resize((160, 120))),
    ),
    "a slight turn": (jpeg(PHOTO), jpeg(PHOTO.rotate(0.3, Image.BICUBIC))),
    "alpha in one spot": (encoded(CUT_OUT), encoded(changed(CUT_OUT, 3, (0, 0, 0, 60)))),
    "alpha or none": (encoded(CUT_OUT), encoded(PHOTO)),
    "white or black on nothing": (logo("white", (0, 0, 0, 0)), logo("black", (0, 0, 0, 0))),
    "navy or black": (logo("navy", "white"), logo("black", "white")),
    "two blanks": (logo("silver", "silver"), logo("white", "white")),
    "a later frame": (frames(PHOTO, "GIF"), frames(written(PHOTO, "1"), "GIF")),
    "a later page": (frames(PHOTO, "TIFF"), frames(changed(PHOTO, 2, 50), "TIFF")),
    "one grey frame": (frames(PHOTO, "PNG"), frames(PHOTO.convert("L").convert("RGB"), "PNG")),
    "a still": (frames(PHOTO, "PNG"), encoded(PHOTO)),
    "the low bits of 16": (tiff(DEEP), tiff(DEEP ^ 1)),
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_what_differs_anywhere_is_no_copy(name):
    first, second = DIFFERENT[name]
    assert likeness(first, first)
    assert (likeness(first, second), likeness(second, first)) == (None, None)


@pytest.mark.parametrize(
    ("merit", "better", "worse"),
    [
        ("in colour", jpeg(PHOTO.resize((200, 150))), encoded(PHOTO.convert("L"))),
        ("larger", jpeg(PHOTO, 60), encoded(PHOTO.resize((160, 160)))),
        ("larger", encoded(CUT_OUT), encoded(CUT_OUT.reduce(2))),
        ("sharper", jpeg(PHOTO), encoded(PHOTO.filter(ImageFilter.GaussianBlur(1)))),
        ("less compressed", jpeg(PHOTO, 90), jpeg(PHOTO, 25)),
        ("less compressed", encoded(PHOTO), encoded(Image.open(io.BytesIO(jpeg(PHOTO, 30))))),
        ("less compressed", frames(PHOTO, "TIFF"), frames(PHOTO, "WEBP")),
        ("less compressed", tiff(DEEP), encoded(PHOTO.convert("L"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_weightiest_merit_decides(merit, better, worse):
    found = likeness(better, worse)
    assert can_replace(found)
    assert next((m, s) for m, s in zip(MERITS, merits(found), strict=True) if s) == (merit, 1)


@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_a_rough_guess_is_refined_to_the_very_pixel(symmetry):
    trimmed = oriented(np.asarray(PHOTO), symmetry)[4:-7, 9:-3].copy()
    rows, columns = np.add(trimmed.shape[:2], (11, 12))
    box = Box(9 / columns, 4 / rows, 1 - 3 / columns, 1 - 7 / rows)
    found = likeness(encoded(trimmed), encoded(PHOTO), symmetry, Box(0.03, 0.03, 0.97, 0.97))
    assert found.placement == pytest.approx(placement_of(symmetry, box))
    assert (found.distance, can_replace(found), can_replace(found.reversed())) == (0, False, True)


def test_a_frame_with_writing_on_it_is_no_frame():
    barred = ImageOps.expand(PHOTO, (0, 0, 0, 24), "white")
    box = Box(0, 0, 1, 180 / 204)
    assert can_replace(likeness(jpeg(PHOTO), jpeg(barred), box=box))
    captioned = likeness(jpeg(PHOTO), jpeg(written(barred, "1924", (9, 185))), box=box)
    assert not can_replace(captioned) and not can_replace(captioned.reversed())


def test_a_shape_of_another_size_on_the_same_ground_is_no_copy():
    discs = [Image.new("L", (200, 200), "white") for _ in range(2)]
    for disc, radius in zip(discs, (63, 60), strict=True):
        ImageDraw.Draw(disc).circle((100, 100), radius, "black")
    first, second = (jpeg(disc.filter(ImageFilter.GaussianBlur(2))) for disc in discs)
    assert likeness(first, second, box=Box(0.024, 0.024, 0.976, 0.976)) is None


def test_a_turned_copy_is_not_kept_for_its_higher_quality():
    original = jpeg(PHOTO.resize((240, 176)), 50)
    turned = jpeg(Image.open(io.BytesIO(original)).transpose(Image.TRANSPOSE), 90)
    assert merits(likeness(original, turned, 1))[-1] == 1


@pytest.mark.parametrize("quality", [20, 50, 75])
def test_steps_are_read_from_the_header_and_found_in_the_pixels(quality):
    data = jpeg(PHOTO.convert("L"), quality)
    picture = Image.open(io.BytesIO(data))
    table = np.reshape(picture.quantization[0], (8, 8))
    assert np.array_equal(jpeg_table(data), table)
    assert evident_step(np.asarray(picture)) == pytest.approx(table[0, 1], rel=0.15)
    assert evident_step(np.asarray(PHOTO.convert("L"))) == 0
