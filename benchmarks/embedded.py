"""What the embedded store costs a searcher that shares it, on 100,000 rows of short vectors."""

import statistics
import subprocess
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lookalike.search import Searcher

from .timing import LOOKALIKE, lookalike, spelt, timed

ROWS = 100_000
DESCRIPTOR = ["--descriptors", "column:name=v"]


def _table(inputs):
    """Each value of the column `c0` is in 0.1% of the rows."""
    random = np.random.default_rng(0)
    vectors = pa.FixedSizeListArray.from_arrays(random.random(ROWS * 4, np.float32), 4)
    table = {"id": [f"row{number}" for number in range(ROWS)], "v": vectors}
    table["c0"] = random.integers(0, 1000, ROWS)
    inputs.work.mkdir(parents=True, exist_ok=True)
    path = inputs.work / "rows.parquet"
    pq.write_table(pa.table(table), path)
    return path


def _search_seconds(searcher, where=None):
    return timed(lambda: searcher.search("row0", where=where))[0]


def sharing(inputs):
    """One open `Searcher`, while other processes use the store."""
    yield "One search", "Time"
    store = inputs.fresh()
    lookalike("index", _table(inputs), *DESCRIPTOR, "--store", store)
    with Searcher(store) as searcher:
        yield "The first, which opens the collections", spelt(_search_seconds(searcher))
        lookalike("info", "--store", store)
        yield "After another process has read", spelt(_search_seconds(searcher))

        first, deadline = _search_seconds(searcher, "c0=7"), time.monotonic() + 5
        while time.monotonic() < deadline:
            _search_seconds(searcher, "c0=7")
        later = statistics.median(_search_seconds(searcher, "c0=7") for _ in range(50))
        yield "The first with a 0.1% filter on a new key", spelt(first)
        yield "The same, five seconds later", spelt(later)

        seconds = []
        with subprocess.Popen(
            [LOOKALIKE, "reindex", "--rebuild", "--store", store], stdout=subprocess.DEVNULL
        ) as run:
            while run.poll() is None:
                seconds.append(_search_seconds(searcher))
                time.sleep(0.05)
        yield "During a rebuild and its graph, median", spelt(statistics.median(seconds))
        yield "The same, slowest", spelt(max(seconds))


PARTS = [sharing]
