"""Recall against time, beside faiss, and the floor that decoding and the engine set."""

from functools import partial

import numpy as np
import qdrant_edge as edge

from lookalike.core.decoding import decode
from lookalike.search import Searcher
from lookalike.search.ranking.candidates import K_FACTOR

from .indexing import index
from .timing import side_by_side, spelt, timed

_K_FACTORS = (1, 1.5, K_FACTOR, 4)
_FAISS_SETTINGS = {
    "chi2": [(16, 12), (32, 20), (64, 30), (128, 40)],
    "d1": [(32, 20), (64, 40), (128, 60), (256, 120)],
}
"""Its efSearch, and how many candidates are measured exactly."""


def _recall(found, tenth):
    """The share of hits that are no further than the exact tenth, but for rounding."""
    return np.mean(np.array(found) <= np.array(tenth)[:, None] * (1 + 1e-4))


def _engine_alone(store, searcher, distance, queries):
    """Return a call that does only what no search can go without, on the engine's own objects."""
    collection = searcher.snapshot().collection("lbp")
    space, records = collection.metric(distance).space, searcher.snapshot().records.collection
    shards = [
        edge.EdgeShard.load(str(store / "collections" / name))
        for name in (collection.info.name, records)
    ]
    params = edge.SearchParams(
        hnsw_ef=20 + round(K_FACTOR * space.graph.margin_for(collection.count))
    )

    def search(image):
        vector = space.forward(collection.descriptor.describe(decode(image)).astype(np.float32))
        query = edge.Query.Nearest(vector.tolist(), space.name)
        request = edge.QueryRequest(20, query=query, params=params, with_vector=[space.name])
        points = shards[0].query(request)
        vectors = [point.vector for point in points]
        found = shards[1].retrieve([point.id for point in points[:10]], ["json"], False)
        return vectors, [record.payload for record in found]

    return shards, lambda: list(map(search, queries))


def curves(inputs, store, count, distance):
    """Yield the table for an index of `count` untuned crops."""
    from .peers.search import FaissSearch

    queries = inputs.untuned.queries(200)
    yield f"{count:,} crops, {distance}", "Time", "Top 10 found"
    with Searcher(store) as searcher:
        pages = searcher.snapshot().collection("lbp").scan()
        peer = FaissSearch(np.concatenate([page.vectors for page in pages]), "lbp", distance)
        building, _ = timed(peer.build)
        yield "Building the graph: faiss", spelt(building), ""
        options = {"descriptors": "lbp", "distance": distance}
        exact = searcher.search_many(queries, exact=True, **options)
        tenth = [hits[-1].distance for hits in exact]

        def lookalike(k_factor):
            answers = (searcher.search(query, k_factor=k_factor, **options) for query in queries)
            return [[hit.distance for hit in hits] for hits in answers]

        def faiss(*settings):
            return [peer.search(query, *settings) for query in queries]

        calls = {f"Lookalike, k_factor {each}": partial(lookalike, each) for each in _K_FACTORS}
        for ef, measured in _FAISS_SETTINGS[distance]:
            calls[f"faiss, ef {ef}, {measured} measured"] = partial(faiss, ef, measured)
        recalls = {name: _recall(call(), tenth) for name, call in calls.items()}
        shards, floor = _engine_alone(store, searcher, distance, queries)
        *seconds, least = (each / len(queries) for each in side_by_side(*calls.values(), floor))
        for shard in shards:
            shard.close()
    for (name, recall), taken in zip(recalls.items(), seconds, strict=True):
        yield name, spelt(taken), f"{recall:.3f}"
    yield "Only decoding, describing and the engine's calls", spelt(least), ""
    _plot(
        inputs.work / f"recall-{count}-{distance}.png", f"{count:,}, {distance}", recalls, seconds
    )


def _plot(path, title, recalls, seconds):
    from matplotlib.figure import Figure

    figure = Figure((4.4, 3), 130, layout="constrained")
    axes = figure.subplots()
    for name in ("Lookalike", "faiss"):
        pairs = zip(recalls.items(), seconds, strict=True)
        points = [(1e3 * taken, found) for (row, found), taken in pairs if row.startswith(name)]
        axes.plot(*zip(*points, strict=True), marker="o", label=name)
    axes.set(title=title, xlabel="Milliseconds a query", ylabel="Share of the top 10 found")
    axes.set_xlim(0)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path)


def _in_a_new_index(inputs, distance):
    source, store = inputs.untuned.shards("other-100000", 100_000), inputs.fresh("beside-faiss")
    _, summary = index(source, store, "lbp", "--distances", distance)
    yield from curves(inputs, store, 100_000, distance)
    yield "Building the graph: Lookalike", spelt(summary["graph_seconds"]), ""


def chi2(inputs):
    """`lbp`, from a query's bytes to its ten hits. The plot is written to the work folder."""
    return _in_a_new_index(inputs, "chi2")


def d1(inputs):
    """The same under d1, where faiss searches the same logarithms by Manhattan distance."""
    return _in_a_new_index(inputs, "d1")


PARTS = [chi2, d1]
