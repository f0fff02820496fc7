"""How right and how fast `lookalike duplicates` is, beside PDQ hashing with faiss.

A picture and its copies share the stem of their file names. The limits of the comparison were
chosen on every second photograph, scene and object, and `accuracy` edits only the others.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike.search import Searcher
from lookalike.search.duplicates.memory import forget

from .duplicates_images import EDITS, TRAPS, copy_of, encoded, near_misses, screenshot
from .matching_images import EDITS as HEAVY_EDITS
from .matching_speed import _collection
from .quality_images import files
from .timing import command, lookalike, spelt, times

_PDQ = Path(__file__).with_name("peers") / "duplicates.py"
_PLANTED_SHARE = 0.03
_LATE = 10
_PER_HEAVY_EDIT = 30
_SCREENSHOTS = 60
_SHOTS = ("orl", "coil20", "eth80")


def _write(folder, name, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)


def _sets(inputs, name):
    if not inputs.data:
        raise SystemExit("Duplicates are measured on the benchmark sets. Name them in --data.")
    return sorted((inputs.data / name).iterdir())


def _plant(paths, folder, seed):
    """Write a copy of each file to `folder`/EDIT/, by each edit in turn."""
    random = np.random.default_rng(seed)
    for number, path in enumerate(paths):
        edit = EDITS[number % len(EDITS)]
        copy = copy_of(Image.open(path).convert("RGB"), edit, random)
        _write(folder / edit, f"{path.stem}.jpg", copy)


def _write_photographs(inputs, folder):
    """Write all the photographs to `folder`/original/, and return those that were held out."""
    sets = {name: list(map(files, _sets(inputs, name))) for name in ("wang", "holidays", "ukbench")}
    sets["wang"] = [[path] for kind in sets["wang"] for path in kind]
    held_out = []
    for name, groups in sets.items():
        for number, group in enumerate(groups):
            for shot, path in enumerate(group):
                _write(
                    folder / "original", stem := f"{name}-{number}-{shot}.jpg", path.read_bytes()
                )
                held_out += [folder / "original" / stem] * (number % 2)
    return held_out


def _judged(inputs):
    def write(folder):
        random = np.random.default_rng(1)
        held_out = random.permutation(_write_photographs(inputs, folder))
        _plant(held_out[:1000], folder, 2)
        for number, path in enumerate(held_out[1000:]):
            trap = list(TRAPS)[number % len(TRAPS)]
            for side, content in enumerate(near_misses(Image.open(path), trap, random)):
                _write(folder / trap, f"{path.stem}-{side}.jpg", content)
            path.unlink()
        for number in range(_SCREENSHOTS):
            for amount in ("1,234.50", "1,234.60"):
                page = encoded(
                    screenshot((1, number), amount), quality=int(random.integers(75, 96))
                )
                _write(folder / "screenshots, another digit", f"page-{number}-{amount}.jpg", page)
        for name in _SHOTS:
            for number, path in enumerate(files(inputs.data / name)):
                _write(folder / name, f"{name}-{number}{path.suffix}", path.read_bytes())

    return inputs.once("duplicates-judged", write)


def _ours(store, *options):
    """Run the command. Return the run, and each copy paired with its keeper."""
    run = lookalike("duplicates", "--json", *options, "--store", store)
    groups = json.loads(run.output)
    return run, [(Path(first["uri"]), Path(hit["uri"])) for first, *rest in groups for hit in rest]


def _afresh(store, *options):
    with Searcher(store) as searcher:
        forget(searcher.snapshot())
    return _ours(store, *options)


def _pdq(*folders):
    run = command(sys.executable, _PDQ, *folders)
    return run, [(Path(first), Path(second)) for first, second in json.loads(run.output)]


def _found(pairs):
    """Count the copies that are paired with their original, by edit."""
    right = {path for pair in pairs if pair[0].stem == pair[1].stem for path in pair}
    return Counter(path.parent.name for path in right if path.parent.name in EDITS)


def _scores(pairs, made):
    """A column of the table of accuracy. `made` counts the files of each folder."""
    found = _found(pairs)
    wrong = [pair for pair in pairs if pair[0].stem != pair[1].stem]
    by_folder = Counter(
        first.parent.name if first.parent == second.parent else "original"
        for first, second in wrong
    )
    photographs = by_folder["original"] + sum(by_folder[edit] for edit in EDITS)
    total = sum(found.values())
    return {
        "Precision, photographs": f"{total / (total + photographs):.3f}",
        "Precision, all": f"{1 - len(wrong) / len(pairs):.3f}",
        "Recall": f"{total / sum(made[edit] for edit in EDITS):.3f}",
        **{f"Recall, {edit}": f"{found[edit] / made[edit]:.2f}" for edit in EDITS},
        **{
            f"False pairs, {name} ({count:,} files)": f"{by_folder[name]:,}"
            for name, count in made.items()
            if name not in ("original", *EDITS)
        },
    }


def accuracy(inputs):
    """1,000 copies among real photographs, near misses, and shots of faces and objects."""
    folder = _judged(inputs)
    store = inputs.index("duplicates-judged-store", folder)
    made = Counter(path.parent.name for path in files(folder))
    methods = {
        "Lookalike": _afresh(store)[1],
        "Without `keypoints`": _afresh(store, "--descriptors", "thumbnail")[1],
        "PDQ": _pdq(folder)[1],
    }
    columns = [_scores(pairs, made) for pairs in methods.values()]
    yield f"{made.total():,} images", *methods
    for name in columns[0]:
        yield name, *(column[name] for column in columns)


def _beside_original(store, *options):
    """Count, by folder, the files that are in a group with another of their name."""
    counts = Counter()
    for group in json.loads(_ours(store, *options)[0].output):
        paths = [Path(hit["uri"]) for hit in group]
        stems = Counter(path.stem for path in paths)
        counts.update(path.parent.name for path in paths if stems[path.stem] > 1)
    return counts


def related(inputs):
    """`--related` on 270 heavier edits among all the photographs."""

    def write(folder):
        random = np.random.default_rng(6)
        held_out = iter(random.permutation(_write_photographs(inputs, folder)))
        for edit in list(HEAVY_EDITS) * _PER_HEAVY_EDIT:
            path, spare = next(held_out), next(held_out)
            copy = HEAVY_EDITS[edit](Image.open(path).convert("RGB"), random, Image.open(spare))
            _write(folder / edit, path.name, encoded(copy, quality=70))
            spare.unlink()

    store = inputs.index("duplicates-related-store", inputs.once("duplicates-related", write))
    counts = _beside_original(store), _beside_original(store, "--related")
    yield "Grouped with its original", "By default", "With `--related`"
    for edit in HEAVY_EDITS:
        yield edit, *(f"{each[edit] / _PER_HEAVY_EDIT:.2f}" for each in counts)


def _with_copies(inputs, count):
    """The folders of about `count` images, the last of which has copies of a few percent."""
    if count < 10_000:
        name = "duplicates-photographs"
        folders = [inputs.once(name, lambda folder: _write_photographs(inputs, folder))]
        planted = count - len(files(folders[0]))
    else:
        folders, planted = _collection(inputs, count), round(_PLANTED_SHARE * count)

    def write(folder):
        paths = files(folders[-1])
        chosen = np.random.default_rng(3).choice(len(paths), planted, replace=False)
        _plant([paths[number] for number in chosen], folder, 4)

    return [*folders, inputs.once(f"duplicates-planted-{count}", write)]


def store_with_copies(inputs, count):
    """A large index has only the descriptors that duplicates and matches are found by."""
    chosen = "thumbnail,keypoints" if count >= 100_000 else "default"
    folders = _with_copies(inputs, count)
    return inputs.index(f"duplicates-{count}-store", *folders, "--descriptors", chosen)


def _row(name, run, pairs, copies):
    recall = sum(_found(pairs).values()) / len(files(copies))
    return name, spelt(run.seconds), f"{run.megabytes:,.0f} MB", f"{recall:.3f}"


def _beside_pdq(inputs, count):
    folders, store = _with_copies(inputs, count), store_with_copies(inputs, count)
    _afresh(store_with_copies(inputs, 3000))  # Compiles the kernels, if that is still to do.
    theirs, ours = _pdq(*folders), _afresh(store)
    yield f"{count:,} images", "Time", "Peak memory", "Recall", "Times as fast as PDQ"

    def row(name, run, pairs):
        return *_row(name, run, pairs, folders[-1]), times(theirs[0].seconds / run.seconds)

    yield row("PDQ and faiss", *theirs)
    yield row("Lookalike", *ours)
    yield row("Again, with no change", *_ours(store))
    late = inputs.fresh("duplicates-late")
    for path in files(folders[0])[:_LATE]:
        _write(late, f"late-{path.stem}.jpg", encoded(Image.open(path).convert("RGB")))
    lookalike("index", late, "--store", store)
    try:
        yield row(f"After {_LATE} more copies", *_ours(store))
    finally:
        lookalike("remove", late, "--store", store)


def three_thousand(inputs):
    """Whole commands, on photographs and 192 copies."""
    return _beside_pdq(inputs, 3000)


def hundred_thousand(inputs):
    """As `three_thousand`, on the collection of matching_speed.py and 3% more in copies."""
    return _beside_pdq(inputs, 100_000)


def million(inputs):
    """Lookalike alone, as the collection grows."""
    yield "Images", "Time", "Peak memory", "Recall", "Growth"
    first = None
    for count in (100_000, 1_000_000):
        run, pairs = _afresh(store_with_copies(inputs, count))
        first = first or run.seconds
        copies = _with_copies(inputs, count)[-1]
        yield *_row(f"{count:,}", run, pairs, copies), times(run.seconds / first)


PARTS = [accuracy, related, three_thousand, hundred_thousand, million]
