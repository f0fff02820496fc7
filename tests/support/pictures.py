"""Synthetic pictures whose classes differ in both colour and texture."""

import numpy as np
from PIL import Image

CLASSES = {"coral": (220, 90, 70), "moss": (70, 160, 80), "sky": (80, 130, 220)}


def picture(seed, label="coral", shape=(48, 64)):
    """Noisy stripes, whose tint and direction follow the label."""
    random = np.random.default_rng(seed)
    angle = list(CLASSES).index(label) + random.normal(0, 0.1)
    rows, columns = np.indices(shape)
    stripes = np.sin((rows * np.cos(angle) + columns * np.sin(angle)) * random.uniform(0.5, 0.9))
    tint = np.array(CLASSES[label]) + random.normal(0, 12, 3)
    values = tint * (0.75 + 0.25 * stripes[..., None]) + random.normal(0, 6, (*shape, 3))
    return values.clip(0, 255).astype(np.uint8)


def save_picture(path, seed, label="coral", shape=(48, 64)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(seed, label, shape)).save(path)
    return path


def labelled_folder(folder, per_class=8, seed=0, shape=(48, 64)):
    """Write `folder/<label>/<number>.png` and return the folder."""
    for offset, label in enumerate(CLASSES):
        for number in range(per_class):
            save_picture(folder / label / f"{number}.png", (seed, offset, number), label, shape)
    return folder


def tinted_folder(folder, per_class=10):
    """Write noisy pictures of many colours, filed under the channel that is strongest in each."""
    random = np.random.default_rng(0)
    for channel, label in enumerate(("red", "green", "deep_blue")):
        (folder / label).mkdir(parents=True)
        for number in range(per_class):
            colour = random.integers(20, 110, 3)
            colour[channel] = random.integers(170, 230)
            pixels = colour + random.integers(-20, 21, (24, 24, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / label / f"{number}.png")
    return folder
