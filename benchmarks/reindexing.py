"""What a run costs when little has changed, and what one `Writer.add` costs."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lookalike.pipeline import Writer
from lookalike.search import Searcher

from .indexing import index
from .timing import side_by_side, spelt, timed, times


def _median_run(*arguments):
    return statistics.median(index(*arguments)[0].seconds for _ in range(5))


def _stamped_list(inputs):
    def write(folder):
        paths = sorted(map(str, inputs.folder("files", 100_000, least=0.25).glob("*/*")))
        for number in range(10):
            part = paths[number::10]
            table = pa.table({"path": part, "version": [1] * len(part)})
            pq.write_table(table, folder / f"{number}.parquet")

    return inputs.once("stamped", write)


def shards(inputs):
    """A second run with `lbp` over ten unchanged shards of 10,000 small crops, beside the first."""
    yield "Rows", "First run", "of which graphs", "Second run", "Share"
    for name, source, options in [
        ("Embedded", inputs.shards("100k", 100_000), []),
        ("Paths, with `--stamp-column`", _stamped_list(inputs), ["--stamp-column", "version"]),
    ]:
        store = inputs.fresh()
        first, summary = index(source, store, "lbp", *options)
        second = _median_run(source, store)
        spans = map(spelt, [first.seconds, summary["graph_seconds"], second])
        yield name, *spans, f"{second / first.seconds:.1%}"


def _bare_walk(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(f"{parent}/{name}")


def folder(inputs):
    """A second run over an unchanged folder of 100,000, beside `os.walk` with `os.stat`.

    Start-up is the same command on an unchanged folder of ten.
    """
    yield "Second run", "Start-up", "Bare walk", "Beyond start-up"
    seconds = []
    for source in (inputs.folder("files", 100_000, least=0.25), inputs.folder("ten", 10)):
        index(source, store := inputs.fresh())
        seconds.append(_median_run(source, store))
    [walk] = side_by_side(lambda: _bare_walk(inputs.folder("files", 100_000)))
    yield *map(spelt, [*seconds, walk]), times((seconds[0] - seconds[1]) / walk)


def columns(inputs):
    """The first run over 51,000 rows with a hundred metadata columns, beside none."""
    yield "Rows", "No column", "100 columns", "Ratio"
    crops = pq.read_table(inputs.shards("100k", 100_000), columns=["id", "image"])[:51_000]
    random = np.random.default_rng(0)
    vectors = pa.FixedSizeListArray.from_arrays(random.random(len(crops) * 4, "f4"), 4)
    for name, table, descriptors in [
        ("Small crops, `lbp`", crops, "lbp"),
        ("Vectors of four values", pa.table({"id": crops["id"], "v": vectors}), "column:name=v"),
    ]:
        seconds = []
        for count in (0, 100):
            for number in range(count):
                table = table.append_column(f"c{number}", [random.integers(0, 1000, len(table))])
            pq.write_table(table, path := inputs.work / "columns.parquet", 1000)
            seconds.append(index(path, inputs.fresh(), descriptors)[0].seconds)
        yield name, *map(spelt, seconds), times(seconds[1] / seconds[0])


def writer(inputs):
    """200 crops, each searched for and then added as bytes, in Wang's index with `default`."""
    yield "Threads", "One search", "One add", "Ratio"
    index(inputs.wang, store := inputs.fresh(), "default")
    with Writer(store) as adder, Searcher(store) as searcher:
        crops = inputs.queries(401, least=0.5)
        adder.add(crops[-1], id="first"), searcher.search(crops[-1])
        for threads, numbers in [(1, range(200)), (8, range(200, 400))]:
            with ThreadPoolExecutor(threads) as pool:
                search, add = (
                    timed(lambda call=call, some=numbers: list(pool.map(call, some)))[0] / 200
                    for call in (
                        lambda n: searcher.search(crops[n]),
                        lambda n: adder.add(crops[n], id=n),
                    )
                )
            yield threads, spelt(search), spelt(add), times(add / search)


PARTS = [shards, folder, columns, writer]
