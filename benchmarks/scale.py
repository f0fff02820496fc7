"""A million untuned small crops in Parquet shards, with `lbp` and `hsv`, beside 100,000."""

import os
import shutil
import threading
from contextlib import contextmanager, suppress
from functools import partial

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from .beside_faiss import curves
from .indexing import index
from .searching import SETTINGS, against_a_scan, in_batches
from .timing import lookalike, script, side_by_side, spelt, times

SIZES = {"100k": 100_000, "1m": 1_000_000}


def _shards(inputs, name):
    return inputs.untuned.shards(f"other-{SIZES[name]}", SIZES[name])


def _linked_shards(inputs, name):
    """A copy of the shards that `reindexing` can change."""
    source = _shards(inputs, name)
    return shutil.copytree(source, inputs.fresh(f"{name}-live"), copy_function=os.link)


@contextmanager
def _allocated():
    """Yield a list of samples of the megabytes that all child processes have allocated.

    That leaves out mapped files, whose pages the system takes back when memory is short.
    """
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.5):
            with suppress(psutil.NoSuchProcess):
                uses = [child.memory_info() for child in psutil.Process().children(True)]
                samples.append(sum(use.rss - use.shared for use in uses) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def indexing(inputs):
    """The first run."""
    yield "", "100,000", "1,000,000", "Ratio"
    columns = []
    for name, count in SIZES.items():
        source, store = _linked_shards(inputs, name), inputs.fresh(f"{name}-scale")
        with _allocated() as samples:
            run, summary = index(source, store, "lbp,hsv")
        on_disk = sum(path.stat().st_blocks * 512 for path in store.rglob("*"))
        columns.append(
            {
                "µs per image, without graphs": (run.seconds - summary["graph_seconds"])
                / count
                * 1e6,
                "µs per image, with graphs": run.seconds / count * 1e6,
                "CPU µs per image, with graphs": run.cpu_seconds / count * 1e6,
                "Allocated by all processes together, MB": max(samples),
                "The largest process with its mapped files, MB": run.megabytes,
                "Bytes on disk per image": on_disk / count,
            }
        )
        (inputs.work / f"{name}-seconds").write_text(str(run.seconds))
    small, large = columns
    for name in small:
        yield name, f"{small[name]:,.0f}", f"{large[name]:,.0f}", times(large[name] / small[name])


def own_memory(inputs):
    """The peak of the largest process, in a run whose points are thrown away."""
    yield "100,000", "1,000,000", "Ratio"
    options = "--descriptors", "lbp,hsv", "--store"
    small, large = (
        script("without_qdrant", "index", _shards(inputs, name), *options, inputs.fresh()).megabytes
        for name in SIZES
    )
    yield f"{small:,.0f} MB", f"{large:,.0f} MB", times(large / small)


def queries(inputs):
    """200 other crops as queries, beside scikit-learn's chi-square scan of the same descriptors."""
    return against_a_scan(inputs.untuned, inputs.work / "1m-scale", SETTINGS)


def faiss_chi2(inputs):
    """As `beside_faiss.chi2`, with ten times the images."""
    return curves(inputs, inputs.work / "1m-scale", SIZES["1m"], "chi2")


def faiss_d1(inputs):
    """As `beside_faiss.d1`, with ten times the images."""
    return curves(inputs, inputs.work / "1m-scale", SIZES["1m"], "d1")


def batch(inputs):
    """As `searching.batch`."""
    return in_batches(inputs, [("1,000,000, `lbp`", inputs.work / "1m-scale", "lbp")])


def command(inputs):
    """One whole `lookalike search`, which fuses both descriptors."""
    yield "Images", "Time", "Ratio"
    stores = {
        "1,000": inputs.index("wang-lbp-hsv", inputs.wang, "--descriptors", "lbp,hsv"),
        **{f"{count:,}": inputs.work / f"{name}-scale" for name, count in SIZES.items()},
    }
    search = partial(lookalike, "search", min(inputs.wang.glob("*/*")), "--store")
    spans = side_by_side(*(partial(search, store) for store in stores.values()), rounds=3)
    for images, seconds in zip(stores, spans, strict=True):
        yield images, spelt(seconds), times(seconds / spans[0])


def reindexing(inputs):
    """Other pictures for 1% of the million: a tenth of the rows, in a tenth of the shards."""
    yield "First run", "Second run", "Share", "Updated"
    source = inputs.work / "1m-live"
    for number, path in enumerate(sorted(source.glob("*.parquet"))[::10]):
        table = pq.read_table(path)
        images = table["image"].to_pylist()
        images[::10] = [
            inputs.untuned.crop((4, number, n), 0.25)[1] for n in range(len(images[::10]))
        ]
        path.unlink()
        pq.write_table(table.set_column(1, "image", pa.array(images)), path, 1000)
    first = float((inputs.work / "1m-seconds").read_text())
    run, summary = index(source, inputs.work / "1m-scale", "lbp,hsv")
    yield spelt(first), spelt(run.seconds), f"{run.seconds / first:.1%}", f"{summary['updated']:,}"


def whole_index(inputs):
    """Memory is the peak, with Qdrant's own and its mapped files."""
    yield "Command", "100,000", "Memory", "1,000,000", "Memory"
    for words in ("info", "evaluate --queries 1000 --depth 100"):
        runs = [lookalike(*words.split(), "--store", inputs.work / f"{n}-scale") for n in SIZES]
        yield f"`{words}`", *(c for r in runs for c in (spelt(r.seconds), f"{r.megabytes:,.0f} MB"))


PARTS = [
    indexing,
    own_memory,
    queries,
    faiss_chi2,
    faiss_d1,
    batch,
    command,
    reindexing,
    whole_index,
]
