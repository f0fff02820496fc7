"""Queries beside a scan, and how much of the exact answer they find."""

import time
from functools import cache, partial

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from lookalike.core.decoding import decode
from lookalike.core.distances import DISTANCES
from lookalike.descriptors import describe, parse_descriptor
from lookalike.search import Searcher, Vector

from .timing import side_by_side, spelt, timed, times

FILTERS = {"none": None, "keeps 50%": "half=0", "keeps 0.1%": "rare=0"}


def recall(found, exact):
    """The share of hits that are no further than the exact tenth."""
    pairs = zip(found, exact, strict=True)
    return np.mean(
        [sum(h.distance <= true[-1].distance for h in hits) / 10 for hits, true in pairs]
    )


def against_a_scan(inputs, store, settings, least=0.25):
    """Time `Searcher.search` from an image's bytes to its hits, and a scan from its vector."""
    names = "Descriptors", "Distance", "Filter"
    yield *names, "Query", "Top 10 found", "Scan", "Speed-up", "Without describing"
    queries = inputs.queries(200, least)
    with Searcher(store) as searcher:
        index = searcher.snapshot()

        @cache
        def in_memory(spec):
            pages = index.collection(spec).scan()
            return describe(queries[0], spec)[None], np.concatenate([p.vectors for p in pages])

        for descriptors, distance, kept in settings:
            options = {"descriptors": descriptors, "distance": distance, "where": FILTERS[kept]}

            def search(options=options):
                return [searcher.search(query, **options) for query in queries]

            def scan(specs=descriptors):
                kernels = (additive_chi2_kernel(*in_memory(spec))[0] for spec in specs.split(","))
                return np.argpartition(-sum(kernels), 10)[:10]

            def describe_all(specs=descriptors):
                methods = list(map(parse_descriptor, specs.split(",")))
                return [
                    each.describe(pixels) for pixels in map(decode, queries) for each in methods
                ]

            ours, describing, theirs = side_by_side(search, describe_all, scan, rounds=3)
            ours, describing = ours / len(queries), describing / len(queries)
            ratios = times(theirs / ours), times(theirs / (ours - describing))
            found = recall(search(), searcher.search_many(queries, exact=True, **options))
            names = f"`{descriptors}`", distance, kept
            yield *names, spelt(ours), f"{found:.3f}", spelt(theirs), *ratios


SETTINGS = [
    *(("lbp", distance, kept) for kept in FILTERS for distance in ("chi2", "d1")),
    ("hsv", "chi2", "none"),
    *(("lbp,hsv", "chi2", kept) for kept in FILTERS),
]


def large_index(inputs):
    return inputs.index("100k-index", inputs.shards("100k", 100_000), "--descriptors", "lbp,hsv")


def default_index(inputs):
    return inputs.index("100k-default", inputs.untuned.shards("other-100000", 100_000))


def queries(inputs):
    """100,000 large crops, 200 others as queries, beside scikit-learn's chi-square scan."""
    source = inputs.shards("100k-large", 100_000, least=0.5)
    store = inputs.index("100k-large-index", source, "--descriptors", "lbp")
    return against_a_scan(inputs, store, SETTINGS[:2], least=0.5)


def small_queries(inputs):
    """The same with small crops, whose histograms are sparser and noisier."""
    return against_a_scan(inputs, large_index(inputs), SETTINGS)


def fused(inputs):
    """The default descriptors, fused, over 100,000 untuned crops, beside one `lbp` query.

    The queries are given as vectors, so describing is left out.
    """
    yield "Search", "Time", "Top 10 found", "Ratio"
    source = inputs.untuned.shards("other-100000", 100_000)
    of_lbp = inputs.index("other-100000-lbp", source, "--descriptors", "lbp")
    images = inputs.untuned.queries(100)
    with Searcher(default_index(inputs)) as both, Searcher(of_lbp) as single:

        def as_vectors(searcher, *specs):
            return [Vector({s: searcher.describe(image, s) for s in specs}) for image in images]

        of_one, of_both = as_vectors(single, "lbp"), as_vectors(both, "covariance", "hsv")
        rows = {
            "`lbp`": (single, of_one, {}),
            "Fused": (both, of_both, {}),
            "Fused, filter keeps 50%": (both, of_both, {"where": "half=0"}),
            "Fused, filter keeps 0.1%": (both, of_both, {"where": "rare=0"}),
            "Diffusion": (both, of_both, {"rerank": "diffusion"}),
        }

        def ask(searcher, queries, options):
            return [searcher.search(query, **options) for query in queries]

        spans = side_by_side(*(partial(ask, *row) for row in rows.values()), rounds=3)
        for (name, (searcher, queries, options)), seconds in zip(rows.items(), spans, strict=True):
            found = ""
            if "rerank" not in options:
                exact = searcher.search_many(queries, exact=True, **options)
                found = f"{recall(ask(searcher, queries, options), exact):.3f}"
            yield name, spelt(seconds / len(images)), found, times(seconds / spans[0])


def every_distance(inputs):
    """20,000 crops, with the space of every distance stored."""
    yield "Distance", "`lbp` query", "Top 10 found", "`hsv` query", "Top 10 found"
    options = "--descriptors", "lbp,hsv", "--distances", ",".join(DISTANCES)
    store = inputs.index("spaces", inputs.folder("crops", 20_000), *options)
    images = inputs.queries(50, least=0.5)
    with Searcher(store) as searcher:
        for distance in DISTANCES:
            cells = []
            for descriptor in ("lbp", "hsv"):
                chosen = {"descriptors": descriptor, "distance": distance}
                exact = searcher.search_many(images, exact=True, **chosen)
                seconds, found = timed(lambda c=chosen: [searcher.search(i, **c) for i in images])
                cells += [spelt(seconds / len(images)), f"{recall(found, exact):.3f}"]
            yield f"`{distance}`", *cells


def batch(inputs):
    """1,000 queries of Wang's size, one by one and through `search_many`."""
    indexes = [
        ("Wang, default", inputs.index("wang-default", inputs.wang), None),
        ("100,000, `lbp`", large_index(inputs), "lbp"),
        ("100,000, default", default_index(inputs), None),
    ]
    return in_batches(inputs, indexes)


def in_batches(inputs, indexes):
    """Yield a row for each name, store and descriptors."""
    yield "Index", "One by one", "Batch", "Cores busy in the batch"
    images = [path.read_bytes() for path in sorted(inputs.wang.glob("*/*"))]
    for name, store, descriptors in indexes:
        with Searcher(store) as searcher:
            searcher.search(images[0], descriptors=descriptors)
            singly, _ = timed(
                lambda d=descriptors: [searcher.search(i, descriptors=d) for i in images]
            )
            cpu = time.process_time()
            together, _ = timed(lambda d=descriptors: searcher.search_many(images, descriptors=d))
            yield (
                name,
                spelt(singly),
                spelt(together),
                f"{(time.process_time() - cpu) / together:.1f}",
            )


PARTS = [queries, small_queries, fused, every_distance, batch]
