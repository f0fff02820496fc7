"""Detailed pictures for matching, and copies of them whose place is known."""

from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookalike.descriptors.local.training import drawn_scene

WIDTH, HEIGHT = 300, 220
CORNERS = np.array([[0, 0], [WIDTH, 0], [WIDTH, HEIGHT], [0, HEIGHT]], np.float32)


@cache
def scene(seed):
    return drawn_scene(np.random.default_rng(seed), WIDTH)[:HEIGHT]


def scene_folder(folder, count=8):
    """`even/0.png`, `odd/1.png` and so on, and `blank/white.png`."""
    for label in ("even", "odd", "blank"):
        (folder / label).mkdir(parents=True)
    for seed in range(count):
        Image.fromarray(scene(seed)).save(folder / ("even", "odd")[seed % 2] / f"{seed}.png")
    Image.new("L", (WIDTH, HEIGHT), "white").save(folder / "blank" / "white.png")
    return folder


def placed(picture, corners, background):
    """Draw a picture on a background, so that its corners land on the given ones."""
    own = CORNERS / (WIDTH, HEIGHT) * picture.shape[::-1]
    warp = cv2.getPerspectiveTransform(np.float32(own) - 0.5, np.float32(corners) - 0.5)
    canvas = np.array(background)
    cv2.warpPerspective(
        picture, warp, canvas.shape[::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT
    )
    return canvas


def page(seed, size=(900, 700)):
    """Lines of made-up words."""
    random, sheet = np.random.default_rng(seed), Image.new("L", size, "white")
    for top in range(10, size[1], 24):
        line = "".join(random.choice(list("etaoinshrdlu   "), size[0] // 7))
        ImageDraw.Draw(sheet).text((10, top), line, "black", ImageFont.load_default(17))
    return np.asarray(sheet)
