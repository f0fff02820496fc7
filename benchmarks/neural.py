"""The networks beside `transformers`. It needs the extra `neural`."""

import sys
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.metrics import average_precision_score

from lookalike.core.decoding import decode
from lookalike.descriptors import Pixels, parse_descriptor
from lookalike.descriptors.neural import dinov2
from lookalike.descriptors.neural.pretrained import unload_networks
from lookalike.pipeline import index_images

from .peers import neural as stock
from .timing import command, lookalike, spelt, timed, times

SETS = ["wang", "holidays", "ukbench", "covers", "eth80", "coil20", "orl", "brodatz"]
_NAMED_SETS = ["wang", "eth80"]
_SAMPLE = 200
_PICTURES = {"dinov2": 600, "meaning": 128}
_TEXTS = ["A red bus at night", "un chien sur la plage", "富士山と桜", "2 cats & a 🐕, asleep!"]


def indexing(inputs):
    """`index_images` beside the plain float32 loop at the same input size, with models loaded.

    Times are per picture, and the better of two turns. "On PyTorch" is `index_images` without
    ONNX Runtime, in bfloat16 where the CPU has it.
    """
    yield "Descriptor", "Lookalike", "Plain loop", "Speed-up", "On PyTorch", "Speed-up"
    few = inputs.folder("sixteen", 16, size=(384, 256))
    for name, count in _PICTURES.items():
        many = inputs.folder(f"pictures-{count}", count, size=(384, 256))
        ways = [_index, _loop, *([partial(_index, on_torch=True)] if name == "dinov2" else [])]
        turns = [[way(inputs, name, few, many) / count for way in ways] for _ in range(2)]
        ours, *others = np.min(turns, axis=0)
        cells = [cell for other in others for cell in (spelt(other), times(other / ours))]
        yield name, spelt(ours), *cells, *[""] * (4 - len(cells))


def text(inputs):
    """A whole `search --text` on 128 pictures, beside a script that only embeds the same words."""
    yield "Command", "Time", "Peak memory", "Share of the script's time"
    pictures = inputs.folder("pictures-128", 128, size=(384, 256))
    store = inputs.index("meaning-128", pictures, "--descriptors", "meaning")
    ways = {
        "`lookalike search --text`": partial(lookalike, "search", "--store", store, "--text"),
        "`transformers` script": partial(command, sys.executable, stock.__file__),
    }
    turns = [[way(_TEXTS[0]) for way in ways.values()] for _ in range(3)]
    medians = [sorted(runs, key=lambda run: run.seconds)[1] for runs in zip(*turns, strict=True)]
    for name, run in zip(ways, medians, strict=True):
        share = run.seconds / medians[-1].seconds
        yield name, spelt(run.seconds), f"{run.megabytes:,.0f} MB", f"{share:.2f}"


def agreement(inputs):
    """8 bits beside `transformers` in float32, on a sample of each set. It needs --data.

    "Mixed" has queries in 8 bits and a gallery in float32, as in an index that PyTorch built.
    """
    yield "Descriptor", "Set", "Mean cosine", "Least", "mAP, stock", "mAP, 8 bits", "mAP, mixed"
    for descriptor in _PICTURES:
        for name in SETS:
            ours, theirs, labels = _both_vectors(inputs, descriptor, name)
            cosines = (ours * theirs).sum(axis=1)
            pairs = (theirs, theirs), (ours, ours), (ours, theirs)
            scores = [_mean_average_precision(*pair, labels) for pair in pairs]
            figures = cosines.mean(), cosines.min(), *scores
            yield descriptor, name, *(f"{figure:.4f}" for figure in figures)


def names(inputs):
    """Class names as queries: precision among as many hits as a class has. It needs --data."""
    yield "Set", "Least cosine of texts", "Precision, stock", "Precision, Lookalike"
    for name in _NAMED_SETS:
        ours, theirs, labels = _both_vectors(inputs, "meaning", name)
        classes = sorted(set(labels.tolist()))
        our_texts = parse_descriptor("meaning").describe_texts(classes + _TEXTS)
        their_texts = stock.embed_texts(classes + _TEXTS)
        precisions = [
            np.mean([_r_precision(gallery @ texts[n], labels == c) for n, c in enumerate(classes)])
            for texts, gallery in ((their_texts, theirs), (our_texts, ours))
        ]
        least = (our_texts * their_texts).sum(axis=1).min()
        yield name, f"{least:.6f}", *(f"{precision:.3f}" for precision in precisions)


def _index(inputs, name, few, many, on_torch=False):
    unload_networks()
    only_torch = patch.object(dinov2, "has_extra", lambda extra: extra == "neural")
    with only_torch if on_torch else nullcontext():
        index_images(few, inputs.fresh(), descriptors=name)
        return timed(partial(index_images, many, inputs.fresh(), descriptors=name))[0]


def _loop(inputs, name, few, many):
    stock.plain_loop(name, sorted(few.glob("*/*"))[:2])
    return timed(partial(stock.plain_loop, name, sorted(many.glob("*/*"))))[0]


def _mean_average_precision(queries, gallery, labels):
    others = ~np.eye(len(labels), dtype=bool)
    rows = zip(labels[:, None] == labels, queries @ gallery.T, others, strict=True)
    return np.mean([average_precision_score(same[rest], row[rest]) for same, row, rest in rows])


def _r_precision(similarities, relevant):
    return relevant[np.argsort(-similarities)[: relevant.sum()]].mean()


def _both_vectors(inputs, descriptor, name):
    """Return our vectors of a set's sample, those of `transformers`, and the labels."""
    pictures, labels = _sample(inputs, name)

    def write(folder):
        np.save(folder / "vectors.npy", stock.plain_loop(descriptor, pictures))

    theirs = np.load(inputs.once(f"stock-{descriptor}-{name}", write) / "vectors.npy")
    return parse_descriptor(descriptor).describe_many(list(map(Pixels, pictures))), theirs, labels


def _sample(inputs, name):
    """Return about 200 seeded pictures of a set, in whole classes where those are small."""
    if not inputs.data:
        raise SystemExit("This part needs --data.")
    root, random = inputs.data / name, np.random.default_rng(0)
    classes = {}
    for path in sorted(path for path in root.rglob("*") if path.is_file()):
        label = path.parent.name if name == "covers" else path.relative_to(root).parts[0]
        classes.setdefault(label, []).append(path)
    each = max(5, _SAMPLE // len(classes))
    pictures, labels = [], []
    for label in random.permutation(list(classes)):
        if len(pictures) >= _SAMPLE:
            break
        if name == "brodatz":
            whole = decode(classes[label][0], 0).rgb
            chosen = [whole[at : at + 128, at : at + 128] for at in range(0, 640, 128)]
        else:
            chosen = [decode(path).rgb for path in random.permutation(classes[label])[:each]]
        pictures += chosen
        labels += [label] * len(chosen)
    return pictures, np.array(labels)


PARTS = [indexing, text, agreement, names]
