"""How many workers one client can feed: its CPU time per image, beside a worker's."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from secrets import token_hex

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

from lookalike.core.chunks import chunks
from lookalike.core.progress import Progress
from lookalike.pipeline import index_images
from lookalike.pipeline.cluster import Cluster, Workers
from lookalike.pipeline.execution.extraction import Job
from lookalike.store import open_store
from lookalike.store.catalog import Settings

from .timing import spelt, timed

WORKERS = 2
IMAGES = 6000
WARM_UP = 200
IDLE_SECONDS = 3
MANY_THREADS = 200
MANY_IMAGES = 2_000_000
STAND_IN = "from support.qdrant import StandIn; s = StandIn(); print(s.url, flush=True); input()"


@contextmanager
def _process(*words, **options):
    with psutil.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _server():
    """Yield the address of the tests' real Qdrant server, or else of a stand-in's process."""
    if url := os.environ.get("LOOKALIKE_TEST_QDRANT_URL"):
        yield url
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    tests = Path(__file__).parents[1] / "tests"
    with _process(sys.executable, "-c", STAND_IN, cwd=tests, **pipes) as stand_in:
        yield stand_in.stdout.readline().strip()


@contextmanager
def _cluster(threads):
    """Yield a client, and the processes of its scheduler and of its workers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    private = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            return stack.enter_context(_process(dask, *words, *private, stderr=subprocess.DEVNULL))

        scheduler = start("scheduler", "--port", port)
        options = [f"--nthreads={threads // WORKERS}", "--no-nanny"]
        workers = [start("worker", address, *options) for _ in range(WORKERS)]
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(WORKERS)
        yield client, [scheduler], workers


@contextmanager
def _index_name(url):
    name = f"benchmark-{token_hex(6)}"
    try:
        yield name
    finally:
        with open_store(url) as store:
            for collection in store.collections():
                if collection.startswith(f"lookalike.{name}"):
                    store.drop(collection)


def _as_shards(folder):
    """The same files, embedded in Parquet."""
    shards = folder.with_name(f"{folder.name}-shards")
    shards.mkdir(exist_ok=True)
    for number, paths in enumerate(chunks(sorted(folder.glob("*/*")), 2500)):
        columns = {
            "image": [p.read_bytes() for p in paths],
            "label": [p.parent.name for p in paths],
        }
        pq.write_table(pa.table(columns), shards / f"{number}.parquet", row_group_size=500)
    return shards


def _cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _measured(call, scheduler, workers):
    """Return the CPU seconds that a call takes here, on the scheduler and on the workers.

    What they would have spent idle in that time, on heartbeats and the like, is left out.
    """

    def now():
        return np.array([time.process_time(), _cpu_seconds(scheduler), _cpu_seconds(workers)])

    before = now()
    rest, _ = timed(lambda: time.sleep(IDLE_SECONDS))
    rested = now()
    seconds, _ = timed(call)
    return now() - rested - (rested - before) * seconds / rest


def _row(name, seconds, worker):
    client, scheduler, _ = seconds
    return name, spelt(client), spelt(scheduler), spelt(worker), f"{worker / client:,.0f}"


def workers_per_client(inputs):
    """CPU time per image, with `dask worker` processes pushing the default descriptors to a server.

    The images are JPEGs of 384×256. A run's fixed cost is left out: it is that of a run on 200 of
    them. So is what an idle cluster costs, which does not grow with the images.

    The last row is what handing out the work costs on a large cluster, without the planning. Two
    million made-up records go to 200 threads, which only sleep for as long as indexing took.
    """
    yield "Run", "Client", "Scheduler", "Worker", "Workers that one client can feed"
    counts = WARM_UP, IMAGES
    folders = [inputs.folder(f"full-{n}", n, size=(384, 256)) for n in counts]
    sources = {"A folder": folders, "Parquet shards": list(map(_as_shards, folders))}
    with _server() as url, _cluster(WORKERS) as (client, *processes):

        def index(source):
            with _index_name(url) as name:
                return _measured(
                    lambda: index_images(source, url, name=name, client=client), *processes
                )

        for name, (few, many) in sources.items():
            index(few)
            seconds = (index(many) - index(few)) / (IMAGES - WARM_UP)
            yield _row(name, seconds, worker := seconds[2])
    with _cluster(MANY_THREADS) as (client, *processes):
        seconds = _measured(lambda: _dispatch(client, worker), *processes) / MANY_IMAGES
        yield _row("Dispatching alone", seconds, worker)


def _dispatch(client, seconds_per_image):
    def sleep(_, batch):
        time.sleep(seconds_per_image * len(batch))
        return len(batch)

    paths = (f"/data/photographs/{number // 1000}/{number}.jpg" for number in range(10_000))
    records = [(path, {"uri": path, "label": path[18], "stamp": token_hex(8)}) for path in paths]
    items = islice(cycle(records), MANY_IMAGES)
    with closing(Workers(Cluster(client=client), Progress(False))) as workers:
        list(workers.run("Dispatching", sleep, Job(Settings()), items, MANY_IMAGES))


PARTS = [workers_per_client]
