"""The images that quality.py derives from the benchmark sets, the same on every run."""

import numpy as np
from PIL import Image


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def write_crops(sources, folder, count=10_000):
    """Write crops of 30% to 80% of each side, to `folder`/other/, evenly by source."""
    if folder.exists():
        return folder
    random = np.random.default_rng(0)
    (folder / "other").mkdir(parents=True)
    for source in sources:
        paths = files(source)
        shares = random.multinomial(count // len(sources), np.full(len(paths), 1 / len(paths)))
        for number in np.flatnonzero(shares):
            picture = Image.open(paths[number])
            picture = picture if picture.mode == "RGB" else picture.convert("L")
            for copy in range(shares[number]):
                crop = _cropped(picture, random.uniform(0.1, 0.35, 4))
                crop.save(folder / "other" / f"{source.name}-{number}-{copy}.jpg", quality=90)
    return folder


def _cropped(picture, shares):
    left, top, right, bottom = (np.tile(picture.size, 2) * shares).round().tolist()
    return picture.crop((left, top, picture.width - right, picture.height - bottom))
