"""How often `match` finds the original, and how often it finds something that is not there.

The parameters were chosen on every second photograph, scene, object, texture and cover. The
queries here are made from the others. The squeezed views are an exception: they were added after
a look at the missed shots of all the covers.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike.evaluation import evaluate
from lookalike.search import Searcher

from .matching_images import EDITS, jpeg, text_page
from .quality_images import files

PER_EDIT = 100
_SMALL = 200
# Several of Wang's photographs in each of these classes show one scene, or the very same objects.
_REPEATED_SCENES = ("africa", "building", "elephant", "horse")


def _opened(path):
    return Image.open(path).convert("RGB")


def _groups(inputs, name):
    if not inputs.data:
        raise SystemExit("Matching is measured on the benchmark sets. Name their folder in --data.")
    return [files(folder) for folder in sorted((inputs.data / name).iterdir())]


def _split(inputs):
    """Return the photographs to make copies of, other images to index, and those to keep out."""
    wang = [[path] for group in _groups(inputs, "wang") for path in group]
    originals, others, absent = [], [], []
    for groups in (wang, _groups(inputs, "holidays"), _groups(inputs, "ukbench")):
        for number, group in enumerate(groups):
            (absent if number % 8 == 1 else originals if number % 2 else others).extend(group)
    for name in ("eth80", "coil20", "orl"):
        others += files(inputs.data / name)
    return originals, others, absent


def gallery(inputs):
    """A folder of over 8,000 images. Originals have 140 to 400 pixels on their longer side."""

    def write(folder):
        random = np.random.default_rng(0)
        originals, others, _ = _split(inputs)
        for name in ("original", "other"):
            (folder / name).mkdir()
        for number, path in enumerate(originals):
            picture, side = _opened(path), random.choice([140, 200, 300, 300, 400])
            picture.thumbnail((side, side), Image.LANCZOS)
            picture.save(folder / "original" / f"{number}.jpg", quality=90)
        for number, path in enumerate([*others, *files(inputs.data / "brodatz")[::2]]):
            (folder / "other" / f"{number}{path.suffix}").write_bytes(path.read_bytes())
        for number in range(400):
            text_page(random).save(folder / "other" / f"text-{number}.jpg", quality=85)

    return inputs.once("matching", write)


def edited_copies(inputs, per_edit=PER_EDIT):
    """Yield the kind of edit, the original's path, and the copy as a JPEG of quality 70."""
    random = np.random.default_rng(1)
    originals, absent = files(gallery(inputs) / "original"), _split(inputs)[2]
    for kind, edit in EDITS.items():
        for path in random.choice(originals, per_edit, replace=False):
            yield kind, path, jpeg(edit(_opened(path), random, _opened(random.choice(absent))))


def _searcher(inputs, name, source):
    return Searcher(inputs.index(f"{name}-store", source))


def _share(outcomes):
    return f"{np.mean(outcomes):.3f}"


def copies(inputs):
    """The share of edited copies whose original comes first. Small ones have up to 200 pixels."""
    yield "Edit", "Queries", "Original first", "Small originals"
    kinds, paths, queries = zip(*edited_copies(inputs), strict=True)
    with _searcher(inputs, "matching", gallery(inputs)) as searcher:
        answers = searcher.match_many(queries)
    first = np.array(
        [[Path(h.uri) for h in hits[:1]] == [p] for hits, p in zip(answers, paths, strict=True)]
    )
    small = np.array([max(_opened(path).size) <= _SMALL for path in paths])
    for kind in [*EDITS, "all"]:
        chosen = np.array([kind in (each, "all") for each in kinds])
        yield kind, chosen.sum(), _share(first[chosen]), _share(first[chosen & small])


def covers(inputs):
    """Camera shots of DVD covers, against the 40 covers among Wang's 1,000 photographs."""
    yield "Covers", "Shots", "Cover first"
    store = inputs.index("covers-store", inputs.wang, inputs.data / "covers" / "reference")
    groups = _groups(inputs, "covers/shots")
    with Searcher(store) as searcher:
        for name, chosen in (("held out", groups[1::2]), ("all", groups)):
            shots = [path for group in chosen for path in group]
            pairs = zip(searcher.match_many(shots), shots, strict=True)
            first = [[h.label for h in hits[:1]] == [shot.parent.name] for hits, shot in pairs]
            yield name, len(shots), _share(first)


def false_hits(inputs):
    """Queries whose picture is not indexed. The index has other textures and pages of text."""
    yield "Queries", "Count", "With any hit"
    random, kinds = np.random.default_rng(2), defaultdict(list)
    for path in _split(inputs)[2]:
        repeated = path.parent.name in _REPEATED_SCENES
        kinds["photographs of scenes that recur" if repeated else "photographs"].append(path)
    kinds["textures"] = files(inputs.data / "brodatz")[1::2]
    kinds["pages of text"] = [jpeg(text_page(random)) for _ in range(200)]
    kinds["camera shots"] = files(inputs.data / "covers" / "shots")
    with _searcher(inputs, "matching", gallery(inputs)) as searcher:
        for kind, queries in kinds.items():
            yield kind, len(queries), sum(map(bool, searcher.match_many(queries)))


def reranking(inputs):
    """`evaluate --fuse`, with and without `--rerank geometry`. UKBench scores 1 + 3 × P@3."""
    yield "Set", "Measure", "Plain", "With geometry"
    for name in ("holidays", "ukbench", "wang"):
        with _searcher(inputs, name, inputs.data / name) as searcher:
            rows = [evaluate(searcher, fuse=True, rerank=r, at=3)[0] for r in (None, "geometry")]
        if name == "ukbench":
            yield name, "out of 4", *(f"{1 + 3 * row.precision[3]:.3f}" for row in rows)
        else:
            yield name, "mAP", *(f"{row.map:.3f}" for row in rows)


PARTS = [copies, covers, false_hits, reranking]
