"""The images that quality.py derives from the benchmark sets, the same on every run."""

import io

import numpy as np
from PIL import Image, ImageEnhance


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


def _resized(picture, random):
    return picture.resize((np.array(picture.size) * random.uniform(0.3, 0.8)).astype(int).tolist())


def _recompressed(picture, random):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(random.integers(20, 70)))
    return Image.open(file)


def _brightened(picture, random):
    return ImageEnhance.Brightness(picture).enhance(random.uniform(1.1, 1.4))


def _lightly_cropped(picture, random):
    return _cropped(picture, random.uniform(0, 0.08, 4))


def _all_four(picture, random):
    for edit in (_lightly_cropped, _resized, _brightened, _recompressed):
        picture = edit(picture, random)
    return picture


EDITS = {
    "resized": _resized,
    "recompressed": _recompressed,
    "brightened": _brightened,
    "cropped": _lightly_cropped,
    "all four": _all_four,
}


def write_copies(data, folder, count=600):
    """Write unrelated pictures to `folder`/original/, and one edited copy each of some of them.

    They are all of Wang, and one picture of each texture, object and face.
    """
    if folder.exists():
        return folder
    random = np.random.default_rng(1)
    others = [path for name in ("brodatz", "eth80", "orl", "coil20") for path in files(data / name)]
    originals = [*files(data / "wang"), *{path.parent: path for path in others}.values()]
    copied = random.choice(len(originals), count, replace=False).tolist()
    edits = {number: list(EDITS)[place % len(EDITS)] for place, number in enumerate(copied)}
    for name in ("original", *EDITS):
        (folder / name).mkdir(parents=True)
    for number, path in enumerate(originals):
        picture = Image.open(path).convert("RGB")
        picture.save(folder / "original" / f"{number}.bmp")
        if edit := edits.get(number):
            EDITS[edit](picture, random).save(folder / edit / f"{number}.bmp")
    return folder
