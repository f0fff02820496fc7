"""What matching costs, beside RootSIFT with ASMK and RANSAC, and as the index grows."""

import io
import statistics
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from lookalike.core.threads import in_parallel
from lookalike.search import Searcher
from lookalike.store import open_store

from .matching import edited_copies, gallery
from .quality_images import files
from .timing import lookalike, spelt, timed, times

_PER_EDIT = 20
_PIECES = 1000


def _collage(pieces, seed):
    """A picture of 320 × 240 made of four crops, each turned and scaled at random."""
    random, collage = np.random.default_rng(seed), np.empty((240, 320, 3), np.uint8)
    for left, top in ((0, 0), (160, 0), (0, 120), (160, 120)):
        piece = pieces[random.integers(len(pieces))]
        angle, reach = random.uniform(0, 2 * np.pi), random.uniform(0.4, 1.1)
        cos, sin = reach * np.cos(angle), reach * np.sin(angle)
        x, y = random.uniform(0.35, 0.65, 2) * piece.shape[1::-1]
        warp = [[cos, -sin, x - 80 * cos + 60 * sin], [sin, cos, y - 80 * sin - 60 * cos]]
        collage[top : top + 120, left : left + 160] = cv2.warpAffine(
            piece, np.array(warp), (160, 120), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
    return simplejpeg.encode_jpeg(collage, 85, colorsubsampling="420")


def _collection(inputs, count):
    """The folders that hold the gallery of matching.py, and collages to make up `count`."""
    photographs = gallery(inputs)

    def write(folder):
        others = [path.read_bytes() for path in files(photographs / "other") if path.stem.isdigit()]
        pieces = [Image.open(io.BytesIO(content)) for content in others]
        pieces = [np.asarray(each.convert("RGB")) for each in pieces if each.width >= 320][:_PIECES]
        missing = range(count - len(files(photographs)))
        for number, content in enumerate(in_parallel(lambda n: _collage(pieces, n), missing)):
            (folder / str(number // 10_000)).mkdir(exist_ok=True)
            (folder / str(number // 10_000) / f"{number}.jpg").write_bytes(content)

    return photographs, inputs.once(f"collages-{count}", write)


def _asked(match, queries):
    """Ask one query at a time. Return the median seconds, and the share of originals first."""
    match(queries[0][2])
    answers = [timed(lambda query=query: match(query)) for _, _, query in queries]
    right = [found == path for (_, found), (_, path, _) in zip(answers, queries, strict=True)]
    return statistics.median(seconds for seconds, _ in answers), np.mean(right)


def _ours(inputs, count, queries):
    """Return the seconds to index, the bytes per image, the seconds per query and the accuracy."""
    store = inputs.fresh(f"keypoints-{count}")
    run = lookalike(
        "index", *_collection(inputs, count), "--descriptors", "keypoints", "--store", store
    )
    with open_store(store) as opened:
        (name,) = [name for name in opened.collections() if name.endswith("keypoints")]
    on_disk = sum(path.stat().st_blocks * 512 for path in files(store / "collections" / name))
    return run.seconds, on_disk / count, *_asked_of(store, queries)


def _asked_of(store, queries):
    with Searcher(store) as searcher:

        def best(query):
            return next((Path(hit.uri) for hit in searcher.match(query)), None)

        return _asked(best, queries)


def _beside_asmk(inputs, count):
    from .peers.matching import SiftIndex

    queries = list(edited_copies(inputs, _PER_EDIT))
    indexing, on_disk, query, accuracy = _ours(inputs, count, queries)
    peer = SiftIndex([path for folder in _collection(inputs, count) for path in files(folder)])
    their_indexing, _ = timed(peer.build)
    their_query, their_accuracy = _asked(peer.match, queries)
    yield f"{count:,} images", "Lookalike", "RootSIFT and ASMK", "Ratio"
    yield "Indexing", spelt(indexing), spelt(their_indexing), times(their_indexing / indexing)
    yield "Median query", spelt(query), spelt(their_query), times(their_query / query)
    yield "Original first", f"{accuracy:.3f}", f"{their_accuracy:.3f}", ""
    yield "Bytes on disk per image", f"{on_disk:,.0f}", "", ""


def ten_thousand(inputs):
    """Edited copies as queries.

    Lookalike's indexing is the whole command. ASMK's leaves out learning its codebook.
    """
    return _beside_asmk(inputs, 10_000)


def hundred_thousand(inputs):
    """As `ten_thousand`, with more collages."""
    return _beside_asmk(inputs, 100_000)


def million(inputs):
    """Lookalike alone, in the indexes of `duplicates.million`. It needs about 35 GB of disk."""
    from .duplicates import store_with_copies

    yield "Images", "Median query", "Original first", "Growth"
    queries, first = list(edited_copies(inputs, _PER_EDIT)), None
    for count in (100_000, 1_000_000):
        query, accuracy = _asked_of(store_with_copies(inputs, count), queries)
        first = first or query
        yield f"{count:,}", spelt(query), f"{accuracy:.3f}", times(query / first)


PARTS = [ten_thousand, hundred_thousand, million]
