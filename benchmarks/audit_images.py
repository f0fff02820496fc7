"""The data sets of audit.py, and the faults that it plants in them, the same on every run."""

import io
import json

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from .quality_images import files

PLANTED = 20
"""How many of each kind, or 2% of a smaller set."""


def _opened(folder, step=1):
    paths = files(folder)[::step]
    return [(path.relative_to(folder).parts[0], Image.open(path).convert("RGB")) for path in paths]


def _tiles(data, textures):
    corners = [(left, top) for left in (0, 256, 512) for top in (0, 128, 256, 384, 512)]
    return [
        (label, whole.crop((left, top, left + 128, top + 128)))
        for label, whole in _opened(data / "brodatz")[textures]
        for left, top in corners
    ]


def _on_white(picture):
    """Cut an object of ETH-80 from its blue backdrop, and set it on white with a wide margin."""
    red, green, blue = np.moveaxis(np.asarray(picture, int), 2, 0)
    mask = cv2.medianBlur(np.uint8(255) * (blue - np.maximum(red, green) < 10), 5)
    page = Image.new("RGB", (320, 320), "white")
    page.paste(picture, (32, 32), Image.fromarray(mask).filter(ImageFilter.GaussianBlur(0.6)))
    return page


def _small(pictures):
    return [(label, each.resize((32, 32), Image.Resampling.LANCZOS)) for label, each in pictures]


SETS = {
    "Wang": lambda data: _opened(data / "wang"),
    "COIL-20": lambda data: _opened(data / "coil20", 2),
    "ORL": lambda data: _opened(data / "orl"),
    "Brodatz, first half": lambda data: _tiles(data, slice(56)),
    "Wang at 32 px": lambda data: _small(_opened(data / "wang")),
    "UKBench": lambda data: _opened(data / "ukbench"),
    "Holidays": lambda data: _opened(data / "holidays"),
    "ETH-80": lambda data: _opened(data / "eth80", 4),
    "ETH-80 on white": lambda data: [(c, _on_white(p)) for c, p in _opened(data / "eth80", 5)],
    "Brodatz, second half": lambda data: _tiles(data, slice(56, None)),
    "ETH-80 at 32 px": lambda data: _small(_opened(data / "eth80", 3)),
    "Wang, stray photographs": lambda data: _opened(data / "wang"),
}
TUNED_ON = list(SETS)[:5]
"""The sets on which the audit's methods and limits were chosen."""
ADJUSTED_ON = ["UKBench", "Holidays", "ETH-80 on white"]
"""Those whose first results led to further changes."""

_FOREIGN = {
    "Wang, stray photographs": ("ukbench", "holidays", "eth80"),
    "Wang": ("coil20", "orl", "brodatz"),
    "UKBench": ("coil20", "orl", "brodatz"),
    "Holidays": ("coil20", "orl", "brodatz"),
    "COIL-20": ("wang", "orl", "brodatz"),
    "ORL": ("wang", "coil20", "brodatz"),
    "Brodatz": ("wang", "coil20", "orl"),
    "ETH-80": ("wang", "coil20", "orl", "brodatz"),
}


def _blurry(picture, random):
    radius = random.uniform(1.5, 5) * min(1, max(picture.size) / 100) ** 0.5
    if random.random() < 0.75:
        return picture.filter(ImageFilter.GaussianBlur(radius))
    half = round(3 * radius)
    streak = np.zeros((2 * half + 1,) * 2, np.float32)
    streak[half] = 1
    turn = cv2.getRotationMatrix2D((half, half), random.uniform(0, 180), 1)
    streak = cv2.warpAffine(streak, turn, streak.shape)
    return Image.fromarray(cv2.filter2D(np.asarray(picture), -1, streak / streak.sum()))


def _dark(picture, random):
    return ImageEnhance.Brightness(picture).enhance(random.uniform(0.08, 0.25))


def _bright(picture, random):
    if random.random() < 0.5:
        return ImageEnhance.Brightness(picture).enhance(random.uniform(3, 6))
    return Image.blend(picture, Image.new("RGB", picture.size, "white"), random.uniform(0.7, 0.9))


def _blank(picture, random):
    colour = random.choice([np.zeros(3), np.full(3, 255), random.uniform(0, 255, 3)])
    noise = random.normal(0, random.choice([0, 2]), (picture.height, picture.width, 3))
    return Image.fromarray((colour + noise).clip(0, 255).astype(np.uint8))


def _tiny(picture, random):
    side = min(32, max(picture.size) * random.uniform(0.1, 0.25))
    return picture.resize([max(2, round(n * side / max(picture.size))) for n in picture.size])


EDITS = {"blurry": _blurry, "dark": _dark, "bright": _bright, "blank": _blank, "tiny": _tiny}
KINDS = [*EDITS, "outlier", "mislabelled", "duplicate", "leak"]


def planted(data, name, seed=0):
    """Yield each image's split, label, JPEG and planted fault, and the number of its original."""
    random = np.random.default_rng(seed)
    pictures = SETS[name](data)
    labels = sorted({label for label, _ in pictures})
    others = next(sets for start, sets in _FOREIGN.items() if name.startswith(start))
    foreign = [files(data / each) for each in others]
    kinds = np.repeat(KINDS, min(PLANTED, len(pictures) // 50)).tolist()
    faults = dict(zip(random.permutation(len(pictures)).tolist(), kinds, strict=False))
    copies = []
    for number, (label, picture) in enumerate(pictures):
        kind, split = faults.get(number), "test" if random.random() < 0.2 else "train"
        if kind in EDITS:
            picture = EDITS[kind](picture, random)
        elif kind == "outlier":
            other = Image.open(random.choice(foreign[random.integers(len(foreign))]))
            size = np.minimum(picture.size, other.size).tolist()  # Enlarging would blur it.
            picture = other.convert("RGB").resize(size, Image.Resampling.LANCZOS)
        elif kind == "mislabelled":
            label = random.choice([each for each in labels if each != label])
        elif kind:
            copy = _jpeg(picture, random.choice([90, 75, 60]))
            split = "train"
            copies.append(("test" if kind == "leak" else split, label, copy, kind, number))
            kind = None
        yield split, label, _jpeg(picture, 90), kind, None
    yield from copies


def write_planted(data, name, folder):
    """Write `folder`/images/SPLIT/LABEL/NUMBER.jpg, and each number's fault and original."""
    truth = []
    for number, (split, label, content, *fault) in enumerate(planted(data, name)):
        path = folder / "images" / split / label / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        truth.append(fault)
    (folder / "truth.json").write_text(json.dumps(truth))


def _jpeg(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(quality))
    return file.getvalue()
