"""A real Qdrant server, through Lookalike and through the bare client.

`LOOKALIKE_TEST_QDRANT_BINARY` names the server's program, which is started on loopback for each
table. It shares the cores, so each client's own CPU time is given too.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from qdrant_client import models

from lookalike.core.decoding import decode
from lookalike.search import Searcher

from .indexing import index
from .peers.search import EXACT
from .scripts.bare_client import connect
from .timing import script, side_by_side, spelt, times

IMAGES = 20_000


@contextmanager
def _server(inputs):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.qdrant_nodes import BINARY, real_cluster

    if not BINARY:
        sys.exit("Set LOOKALIKE_TEST_QDRANT_BINARY to a Qdrant server's program.")
    # Graphs would be built in the background, during whichever run happened to come next.
    no_graphs = {"optimizers": {"indexing_threshold_kb": 0}}
    with real_cluster(inputs.fresh("server"), 1, storage=no_graphs) as [node]:
        yield node.url


def indexing(inputs):
    """20,000 crops with `lbp`, beside `scripts/bare_client.py`. Whole commands, without graphs."""
    yield "", "Lookalike", "Bare client", "Ratio"
    folder = inputs.folder("crops", IMAGES)
    with _server(inputs) as url:
        ours, theirs = index(folder, url)[0], script("bare_client", folder, url)
    for name, field in {"Time": "seconds", "The client's CPU time": "cpu_seconds"}.items():
        mine, bare = getattr(ours, field), getattr(theirs, field)
        yield name, spelt(mine), spelt(bare), times(mine / bare)


def query(inputs):
    """One `lbp` query in that index, from its bytes to ten hits with their records."""
    yield "", "Lookalike", "Bare client", "Ratio"
    queries, cpu = inputs.queries(50, least=0.5), {}
    with _server(inputs) as url:
        index(inputs.folder("crops", IMAGES), url)
        with Searcher(url) as searcher:
            calls = {"ours": searcher.search, "bare": _bare_search(url, searcher.snapshot())}

            def ask(name):
                start = time.process_time()
                for each in queries:
                    calls[name](each)
                cpu[name] = time.process_time() - start

            seconds = side_by_side(lambda: ask("ours"), lambda: ask("bare"), rounds=3)
    for name, (mine, bare) in {"Time": seconds, "The client's CPU time": cpu.values()}.items():
        yield name, spelt(mine / len(queries)), spelt(bare / len(queries)), times(mine / bare)


def _bare_search(url, snapshot):
    """Two requests: 30 candidates with their vectors, and the records of the best ten."""
    client, collection = connect(url), snapshot.collection("lbp")
    params = models.SearchParams(hnsw_ef=110)

    def search(image):
        vector = collection.descriptor.describe(decode(image))
        points = client.query_points(
            collection.info.name,
            np.sqrt(vector).tolist(),
            using="root",
            limit=30,
            search_params=params,
            with_payload=False,
            with_vectors=["root"],
        ).points
        distances = EXACT["chi2"](vector, np.square([point.vector["root"] for point in points]))
        nearest = [points[row].id for row in np.argsort(distances)[:10]]
        return client.retrieve(snapshot.records.collection, nearest, ["json"])

    return search


PARTS = [indexing, query]
