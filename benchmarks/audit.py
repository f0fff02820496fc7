"""`lookalike audit` beside cleanvision: how right each is on planted faults, and how fast."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from lookalike.audit import audit
from lookalike.search import Searcher

from .audit_images import ADJUSTED_ON, EDITS, KINDS, SETS, TUNED_ON, write_planted
from .timing import command, lookalike, rounded, spelt, times

PEER = Path(__file__).with_name("peers") / "auditing.py"
SHARED = [*EDITS, "duplicate"]


def accuracy(inputs):
    """The share of each kind of planted fault that is flagged as that kind, and the false alarms.

    A false alarm is an untouched image with any finding; both of a planted pair count as touched.
    The figure in brackets leaves out wrong labels and outliers, which cleanvision does not seek.
    """
    yield ["Set", "Images", "By", *KINDS, "False alarms"]
    for name in SETS:
        folder = _planted(inputs, name)
        peer = inputs.once(f"{folder.name}-peer", partial(_run_peer, folder / "images"))
        title = name + "*" * (name in TUNED_ON) + "†" * (name in ADJUSTED_ON)
        yield from _rows(title, folder, "Lookalike", _ours(inputs, folder, "default"), KINDS)
        yield from _rows(title, folder, "cleanvision", _read(peer / "found.json"), SHARED)


def neural(inputs):
    """The same, with dinov2 added to the index, on four of the sets."""
    yield ["Set", "Images", "By", *KINDS, "False alarms"]
    for name in ("Wang", "Holidays", "ETH-80", "Wang, stray photographs"):
        folder = _planted(inputs, name)
        yield from _rows(name, folder, "dinov2", _ours(inputs, folder, "default,dinov2"), KINDS)


def speed(inputs):
    """Whole commands on the same files, each the better of two runs. The index exists.

    The sets are Wang with planted faults, and all of ETH-80, whose views are close to each other.

    The first audit of an index also compares its suspected copies, which later ones remember, so
    each run has a fresh copy of the store.
    """
    yield ["Images", "cleanvision", "lookalike audit", "Faster by", "Its memory"]
    folders = inputs.data and [_planted(inputs, "Wang") / "images", inputs.data / "eth80"]
    for folder in folders or [inputs.wang]:
        store = inputs.index(f"audit-speed-{folder.name}", folder)
        runs = [lookalike("audit", "--json", "--store", _copy(inputs, store)) for _ in range(2)]
        ours = min(runs, key=lambda run: run.seconds)
        peer = min(_run_peer(folder, inputs.work).seconds for _ in range(2))
        images = f"{json.loads(ours.output)['images']:,}"
        ratio, memory = times(peer / ours.seconds), f"{rounded(ours.megabytes)} MB"
        yield [images, spelt(peer), spelt(ours.seconds), ratio, memory]


def _copy(inputs, store):
    copy = inputs.fresh()
    subprocess.run(["cp", "-r", "--sparse=always", store, copy], check=True)
    return copy


def _planted(inputs, name):
    if not inputs.data:
        sys.exit("This part needs --data.")
    slug = re.sub(r"\W+", "-", name.lower())
    return inputs.once(f"audit-{slug}", partial(write_planted, inputs.data, name))


def _ours(inputs, folder, descriptors):
    name = f"{folder.name}-{descriptors.replace(',', '-')}"
    with Searcher(inputs.index(name, folder / "images", "--descriptors", descriptors)) as searcher:
        return [(finding.uri, finding.issue) for finding in audit(searcher, progress=False)]


def _run_peer(images, out):
    return command(sys.executable, PEER, images, out / "found.json")


def _read(path):
    return json.loads(path.read_text())


def _rows(title, folder, by, findings, kinds):
    truth = _read(folder / "truth.json")
    found = [set() for _ in truth]
    for path, issue in findings:
        found[int(Path(path).stem)].add(issue)
    hits = {kind: [] for kind in KINDS}
    untouched = set(range(len(truth)))
    for number, (kind, original) in enumerate(truth):
        if kind:
            pair = {number, number if original is None else original}
            hits[kind].append(any(kind in found[each] for each in pair))
            untouched -= pair
    alarms = [found[number] for number in untouched if found[number]]
    cell = f"{len(alarms) / len(truth):.1%}"
    if kinds == KINDS:
        cell += (
            f" ({sum(bool(each - {'outlier', 'mislabelled'}) for each in alarms) / len(truth):.1%})"
        )
    recalls = [f"{sum(hits[k]) / len(hits[k]):.2f}" if k in kinds else "–" for k in KINDS]
    yield [title, f"{len(truth):,}", by, *recalls, cell]


PARTS = [accuracy, neural, speed]
