"""The edited copies and the pages of text that matching.py asks with, the same on every run."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

_WORDS = (
    "the of and to in is that it was for on are as with they at be this from have or by one had "
    "not but what all were when we there can an your which their said if do will each about how "
    "up out them then she many some so these would other into has more her two like him see time "
    "could no make than first been its who now people my made over did down only way find use may "
    "water long little very after words called just where most know through back much before "
    "picture government information different important following between another morning"
)


def jpeg(picture, quality=70):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return file.getvalue()


@cache
def _font(size):
    return ImageFont.load_default(size)


def _sentence(random, words):
    return " ".join(random.choice(_WORDS.split(), words))


def text_page(random, size=None):
    """A screen or a sheet full of text, dark on light or light on dark."""
    size = size or [(1280, 800), (750, 1334), (850, 1100)][random.integers(3)]
    paper, ink = ("white", "black") if random.random() < 0.75 else ("#202124", "#e8eaed")
    page, height = Image.new("RGB", size, paper), int(random.choice([14, 16, 20, 26]))
    pen, top = ImageDraw.Draw(page), int(random.integers(10, 40))
    while top < size[1]:
        words = size[0] // (2 * height) if random.random() < 0.8 else random.integers(1, 8)
        pen.text((20, top), _sentence(random, words), ink, _font(height))
        top += round(1.4 * height)
    return page


def _scaled(picture, factor):
    return picture.resize([max(round(side * factor), 1) for side in picture.size], Image.LANCZOS)


def _somewhere(random, room, size):
    return [
        int(random.integers(outer - inner + 1)) for outer, inner in zip(room, size, strict=True)
    ]


def _halved(picture, random, other):
    return _scaled(picture, 0.5)


def _grey(picture, random, other):
    return ImageOps.grayscale(picture)


def _mirrored(picture, random, other):
    return ImageOps.mirror(picture)


def _turned(picture, random, other):
    return picture.rotate(random.uniform(0, 360), Image.BICUBIC, expand=True)


def _cropped(picture, random, other):
    across = random.uniform(0.5, 0.8)
    width, height = round(picture.width * across), round(picture.height * 0.4 / across)
    left, top = _somewhere(random, picture.size, (width, height))
    return picture.crop((left, top, left + width, top + height))


def _captioned(picture, random, other):
    picture = picture.copy()
    pen, font = ImageDraw.Draw(picture), _font(max(picture.height // 7, 8))
    for top, anchor in ((0.02, "ma"), (0.98, "md")):
        place, words = (picture.width / 2, top * picture.height), _sentence(random, 4).upper()
        pen.text(place, words, "white", font, anchor, stroke_width=2, stroke_fill="black")
    return picture


def _in_screenshot(picture, random, other):
    page = text_page(random)
    picture = _scaled(picture, min(random.uniform(0.7, 1.3), 600 / max(picture.size)))
    page.paste(picture, _somewhere(random, page.size, picture.size))
    return page


def _pasted(picture, random, other):
    canvas = _scaled(other, 640 / max(other.size))
    picture = _scaled(picture, random.uniform(0.4, 0.7) * min(np.divide(canvas.size, picture.size)))
    canvas.paste(picture, _somewhere(random, canvas.size, picture.size))
    return canvas


def _photographed(picture, random, other):
    size = np.array(picture.size)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    moved = corners + size * (0.2 + random.uniform(-0.15, 0.15, (4, 2)))
    warp = cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))
    table = np.array(other.resize((size * 1.4).astype(int).tolist()))
    cv2.warpPerspective(
        np.asarray(picture), warp, table.shape[1::-1], table, borderMode=cv2.BORDER_TRANSPARENT
    )
    shot = Image.fromarray(table).filter(ImageFilter.GaussianBlur(random.uniform(0.5, 1.3)))
    light = np.linspace(*random.uniform(0.6, 1.15, 2), shot.width)[:, None]
    levels = 255 * (np.asarray(shot) / 255) ** random.uniform(0.7, 1.4) * light
    return Image.fromarray(np.clip(random.normal(levels, 4), 0, 255).astype(np.uint8))


EDITS = {
    "halved": _halved,
    "grey": _grey,
    "mirrored": _mirrored,
    "turned": _turned,
    "cropped to 40%": _cropped,
    "captioned": _captioned,
    "in a screenshot": _in_screenshot,
    "pasted": _pasted,
    "photographed": _photographed,
}
"""Each takes the original, a random generator, and a picture that is in no index."""
