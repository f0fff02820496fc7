"""A small labelled collection with one planted fault of each kind."""

import numpy as np
from PIL import Image, ImageFilter

from .pictures import CLASSES

PLANTED = {
    "train/coral/blank.png": "blank",
    "train/coral/tiny.png": "tiny",
    "train/moss/dark.png": "dark",
    "train/moss/bright.png": "bright",
    "train/sky/blurry.png": "blurry",
    "train/sky/1 copy.png": "duplicate",
    "test/moss/leak.png": "leak",
    "train/sky/outlier.png": "outlier",
    "train/coral/mislabelled.png": "mislabelled",
}


def patches(seed, label):
    """Sharp rectangles in shades of the label's colour."""
    random = np.random.default_rng([seed, list(CLASSES).index(label)])
    shades = random.uniform(0.1, 1.15, (12, 16, 1)).repeat(6, axis=0).repeat(6, axis=1)
    colour = np.array(CLASSES[label]) * 0.7 + 60 + random.normal(0, 4, 3)
    return Image.fromarray((shades * colour).clip(0, 255).astype(np.uint8))


def faulty_folder(folder):
    """Write 36 sound pictures as `SPLIT/LABEL/NUMBER.png`, and those of `PLANTED`."""
    pictures = {
        f"{'test' if seed > 9 else 'train'}/{label}/{seed}.png": patches(seed, label)
        for label in CLASSES
        for seed in range(12)
    }
    faults = {
        "blank": Image.new("RGB", (96, 72), "grey"),
        "tiny": patches(20, "coral").resize((16, 12)),
        "dark": patches(21, "moss").point(lambda level: level // 6),
        "bright": patches(22, "moss").point(lambda level: 200 + level // 5),
        "blurry": patches(23, "sky").filter(ImageFilter.GaussianBlur(3)),
        "duplicate": patches(1, "sky"),
        "leak": patches(2, "moss"),
        "outlier": Image.fromarray(np.random.default_rng(0).integers(0, 256, (72, 96, 3), "u1")),
        "mislabelled": patches(24, "sky"),
    }
    for name, picture in (
        pictures | {name: faults[kind] for name, kind in PLANTED.items()}
    ).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / name)
    return folder
