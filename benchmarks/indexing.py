"""The whole `index` command, on every core."""

import json
import sys
from pathlib import Path

import numpy as np

from .timing import lookalike, script, spelt, times


def index(source, store, descriptors="lbp", *options):
    """Return the finished process, and its summary."""
    run = lookalike(
        "index", source, "--descriptors", descriptors, "--store", store, "--json", *options
    )
    return run, json.loads(run.output)


def plain_script(inputs):
    """`lookalike index --descriptors lbp` beside `scripts/plain_index.py`, start-up included."""
    yield "Images", "Lookalike", "Plain script", "Speed-up"
    index(inputs.wang, inputs.fresh())
    for name, folder in [
        ("Wang's 1,000", inputs.wang),
        ("20,000 crops", inputs.folder("crops", 20_000)),
    ]:
        ours = sorted(index(folder, inputs.fresh())[0].seconds for _ in range(3))[1]
        theirs = script("plain_index", folder, inputs.fresh()).seconds
        yield name, spelt(ours), spelt(theirs), times(theirs / ours)


def decoding_limit(inputs):
    """Images a second with `lbp`, beside only decoding them on as many processes.

    Start-up is left out of both: for Lookalike, the time that the command takes on ten images.
    They take turns, for the median of three rounds after one that brings the files into memory.
    """
    yield "Input", "Indexing", "Pillow's decoding", "Share", "Our decoding", "Share"
    ten = inputs.folder("ten", 10)
    start_up = min(index(ten, inputs.fresh())[0].seconds for _ in range(3))
    for name, source in {
        "20,000 JPEGs of 384×256": inputs.folder("full", 20_000, size=(384, 256)),
        "20,000 JPEG crops": inputs.folder("crops", 20_000),
        "5,000 PNGs": inputs.folder("pngs", 5000, format="PNG"),
        "100 JPEGs of 24 megapixels": inputs.folder("camera", 100, size=(6000, 4000)),
        "20,000 crops in one row group": inputs.shards("huge", 20_000, 20_000, 20_000, 0.5),
        "20,000 crops in 2,000 shards": inputs.shards("tiny", 20_000, 10, least=0.5),
    }.items():
        rounds = [_rates(source, inputs.fresh(), start_up) for _ in range(4)]
        rate, *limits = np.median(rounds[1:], axis=0)
        cells = (cell for limit in limits for cell in (f"{limit:,.0f}", f"{rate / limit:.0%}"))
        yield name, f"{rate:,.0f}", *cells


def _rates(source, store, start_up):
    run, summary = index(source, store)
    decoding = (float(script("only_decode", by, source).output) for by in ("pillow", "lookalike"))
    return [summary["added"] / seconds for seconds in (run.seconds - start_up, *decoding)]


def camera(inputs):
    """The whole command with the default descriptors, beside decoding in full and resizing."""
    yield "Input", "Lookalike", "Pillow", "Speed-up"
    source = inputs.folder("camera", 100, size=(6000, 4000))
    index(inputs.folder("ten", 10), inputs.fresh(), "default")
    ours = index(source, inputs.fresh(), "default")[0].seconds
    theirs = script("only_decode", "resize", source).seconds
    yield "100 JPEGs of 24 megapixels", spelt(ours), spelt(theirs), times(theirs / ours)


def object_store(inputs):
    """Wang from moto's S3 server, on the same cores, with the default descriptors."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.s3 import serving_bucket

    yield "Latency per request", "Images a second"
    with serving_bucket() as bucket:
        for path in inputs.wang.glob("*/*"):
            bucket.put(f"{path.parent.name}/{path.name}", path.read_bytes())
        for bucket.latency in (0, 0.03):
            _, summary = index(bucket.url, inputs.fresh(), "default")
            yield f"{bucket.latency * 1e3:.0f} ms", f"{summary['added'] / summary['seconds']:,.0f}"


PARTS = [plain_script, decoding_limit, camera, object_store]
