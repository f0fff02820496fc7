"""Copies of a picture, and near misses that are not copies, the same on every run."""

import io

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

_FILTERS = (Image.BILINEAR, Image.BICUBIC, Image.LANCZOS, Image.BOX)
_LEAST_SIDE = 192


def encoded(picture, format="JPEG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def _resized(picture, random):
    scale = random.uniform(min(_LEAST_SIDE / max(picture.size), 0.9), 0.9)
    size = [round(side * scale) for side in picture.size]
    return picture.resize(size, _FILTERS[random.integers(len(_FILTERS))])


def _brightened(picture, random):
    return ImageEnhance.Brightness(picture).enhance(random.uniform(1.1, 1.4))


def _turned(picture, random):
    return picture.rotate(90 * int(random.integers(1, 4)), expand=True)


def _framed(picture, random):
    colour = ["white", "black", (200, 40, 40), (128, 128, 128)][random.integers(4)]
    return ImageOps.expand(picture.convert("RGB"), int(random.integers(2, 40)), colour)


def _letterboxed(picture, random):
    side = max(picture.size)
    size = (side, side) if picture.width != picture.height else (side * 4 // 3, side)
    return ImageOps.pad(picture, size, color=["black", "white"][random.integers(2)])


def _trimmed(picture, random):
    area = random.uniform(0.85, 0.97)
    across = area ** random.uniform(0, 1)
    kept = np.ceil(np.multiply(picture.size, (across, area / across))).astype(int)
    corner = random.integers(0, picture.size - kept + 1)
    return picture.crop(np.append(corner, corner + kept).tolist())


_SINGLE_EDITS = {
    "resized": _resized,
    "grey": lambda picture, _: ImageOps.grayscale(picture),
    "brightened": _brightened,
    "mirrored": lambda picture, _: ImageOps.mirror(picture),
    "turned": _turned,
    "framed": _framed,
    "letterboxed": _letterboxed,
    "trimmed": _trimmed,
}
EDITS = ["re-encoded", *_SINGLE_EDITS, "two edits"]


def copy_of(picture, edit, random):
    """A file of an edited copy: a JPEG of quality 60 to 95, or if re-encoded, anything from 30."""
    if edit == "re-encoded":
        format = ["JPEG", "JPEG", "JPEG", "WEBP", "PNG"][random.integers(5)]
        return encoded(picture, format, quality=int(random.integers(30, 90)))
    names = [edit]
    if edit == "two edits":
        names = [random.choice(["trimmed", "framed", "letterboxed", "mirrored", "turned"])]
        names.append(random.choice(["resized", "grey", "brightened"]))
    for name in names:
        picture = _SINGLE_EDITS[name](picture, random)
    return encoded(picture, quality=int(random.integers(60, 96)))


def _spot(picture, side, random):
    left, top = random.integers(0, np.subtract(picture.size, side)).tolist()
    return left, top, left + side, top + side


def _other_digit(picture, random):
    place, digits = _spot(picture, 60, random)[:2], random.choice(10, 2, replace=False)
    pair = picture.copy(), picture.copy()
    for each, digit in zip(pair, digits, strict=True):
        font, text = ImageFont.load_default(14), f"No. 4{digit}7"
        ImageDraw.Draw(each).text(place, text, "white", font, stroke_width=1, stroke_fill="black")
    return pair


def _object_added(picture, random):
    changed, spot = picture.copy(), _spot(picture, 6, random)
    colour = (np.mean(picture.crop(spot), axis=(0, 1)) + 128) % 256
    ImageDraw.Draw(changed).ellipse(spot, tuple(colour.astype(int).tolist()))
    return picture, changed


def _part_recoloured(picture, random):
    """A square of 16 pixels gets another hue, and keeps its brightness."""
    spot, changed = _spot(picture, 16, random), picture.copy()
    luma, *chroma = picture.crop(spot).convert("YCbCr").split()
    chroma = [ImageChops.add(c, c, 2, 40 if np.mean(c) < 128 else -40) for c in chroma]
    changed.paste(Image.merge("YCbCr", [luma, *chroma]).convert("RGB"), spot)
    return picture, changed


def _part_blurred(picture, random):
    """The busiest of a few squares of 24 pixels is blurred, as a face or a number plate is."""
    spots = [_spot(picture, 24, random) for _ in range(8)]
    spot = max(spots, key=lambda spot: np.std(picture.crop(spot).convert("L")))
    changed = picture.copy()
    changed.paste(picture.filter(ImageFilter.GaussianBlur(3)).crop(spot), spot)
    return picture, changed


def _next_shot(picture, random):
    """The camera has moved by a few pixels, and turned by under a degree."""
    moved = picture.rotate(random.uniform(-0.5, 0.5), Image.BICUBIC, translate=(2, 1))
    frame = 8, 8, picture.width - 8, picture.height - 8
    return picture.crop(frame), moved.crop(frame)


TRAPS = {
    "another digit": _other_digit,
    "an object of 6 pixels": _object_added,
    "a part recoloured": _part_recoloured,
    "a part blurred": _part_blurred,
    "the next shot": _next_shot,
}


def near_misses(picture, trap, random):
    """Two files that differ only by a trap. Each is a JPEG of its own quality, from 75 to 95."""
    pair = TRAPS[trap](picture, random)
    return [encoded(each, quality=int(random.integers(75, 96))) for each in pair]


def screenshot(seed, number="1,234.50"):
    """A page of text in small type, with a `number` in one line."""
    random, page = np.random.default_rng(seed), Image.new("RGB", (480, 640), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(int(random.integers(12, 20)))
    pen.rectangle((0, 0, 480, 60), tuple(random.integers(0, 200, 3).tolist()))
    numbered = random.integers(18)
    for line in range(18):
        text = "".join(random.choice(list("etaoinshrdlu   "), random.integers(10, 36)))
        text += f" {number}" if line == numbered else ""
        pen.text((16, 80 + 30 * line), text, "blue" if line % 7 == 3 else "black", font)
    return page
