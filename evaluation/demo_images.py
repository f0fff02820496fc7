"""A labelled set that needs no download: seeded crops of scikit-image's bundled photographs."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..core.decoding import ImageLike, decode
from ..core.errors import LookalikeError

PHOTOGRAPHS = {
    "astronaut": "astronaut.png",
    "brick": "brick.png",
    "cameraman": "camera.png",
    "cat": "chelsea.png",
    "coffee": "coffee.png",
    "galaxies": "hubble_deep_field.jpg",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "motorcycle": "motorcycle_left.png",
    "retina": "retina.jpg",
    "rocket": "rocket.jpg",
    "tissue": "ihc.png",
}
"""The credit for each is in the documentation of `skimage.data`."""

_CROPS = 25
_SIDE = 192


def write_demo_images(folder: Path) -> Path:
    """Write `folder/<photograph>/<number>.jpg`, leaving files that exist alone."""
    random = np.random.default_rng(0)
    try:
        for label, name in PHOTOGRAPHS.items():
            (folder / label).mkdir(parents=True, exist_ok=True)
            with files("skimage").joinpath("data", name).open("rb") as file:
                photograph = Image.open(file).convert("RGB")
            for number in range(_CROPS):
                side = int(min(photograph.size) * random.uniform(0.25, 0.55))
                left, top = (int(random.integers(0, full - side)) for full in photograph.size)
                if not (path := folder / label / f"{number:02}.jpg").exists():
                    box = (left, top, left + side, top + side)
                    photograph.resize((_SIDE, _SIDE), box=box).save(path, quality=90)
    except OSError as error:
        raise LookalikeError(f"Cannot write the demo's images to {folder}: {error}.") from error
    return folder


def write_duplicates(folder: Path) -> None:
    """Add two copies of one of the demo's images to its folder: a smaller and a compressed one."""
    original = folder / "coffee" / "01.jpg"
    try:
        with Image.open(original) as picture:
            copies = {"smaller": (picture.reduce(2), 90), "compressed": (picture, 20)}
            for name, (copy, quality) in copies.items():
                if not (path := original.with_stem(f"{original.stem}-{name}")).exists():
                    copy.save(path, quality=quality)
    except OSError as error:
        raise LookalikeError(f"Cannot write the demo's images to {folder}: {error}.") from error


def write_edited_copy(image: ImageLike, path: Path) -> Path:
    """Write a page of text with the image pasted into it in grey, mirrored and rotated."""
    page = Image.new("L", (720, 540), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(18)
    for line, top in enumerate(range(14, page.height - 20, 28)):
        text = f"{line + 1}. Where is this picture from? It is grey, mirrored, turned and pasted."
        pen.text((14, top), text, "black", font)
    picture = ImageOps.contain(Image.fromarray(decode(image).grey), (280, 280))
    turned = ImageOps.mirror(picture).convert("LA").rotate(20, Image.Resampling.BICUBIC, True)
    page.paste(turned, (280, 100), turned)
    try:
        page.save(path, quality=70)
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror or error}.") from error
    return path
