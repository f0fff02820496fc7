"""An embedded collection's graphs, filter indexes and size, over a history of changes."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.spatial.distance import cdist

from lookalike.core.spaces import Space
from lookalike.store import base, open_store
from lookalike.store.embedded import filter_indexes, shard_process, shard_upkeep
from lookalike.store.embedded.registry import shards_of
from support.children import child, may_fork
from support.points import build_graphs_from, contents, engine_info, fill, keys_of, walks_a_graph

COUNT = 4000
_random = np.random.default_rng(0)
CLUSTERS = _random.integers(0, 24, 2 * COUNT)
VECTORS = np.float32(
    _random.normal(size=(24, 16))[CLUSTERS] + 0.6 * _random.normal(size=(2 * COUNT, 16))
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    build_graphs_from(monkeypatch, 600)
    with open_store(tmp_path / "store") as store:
        yield store


def end_run(store, name="points"):
    """Do what a writing run does last, and return whether there was any work."""
    if wanted := store.wants_graph(name):
        store.build_graph(name)
        assert not store.wants_graph(name)
    return wanted


def recall(store, vectors, queries):
    """Of the top 10, against SciPy. `vectors` maps the number of each live point to its vector."""
    keys = np.array(keys_of(vectors))
    true = keys[np.argsort(cdist(queries, list(vectors.values())))[:, :10]]
    found = store.nearest("points", "euclid", np.array(queries), 10, 80)
    return np.mean([np.isin(row, points.keys) for row, points in zip(true, found, strict=True)])


def disk_usage(store, apparent=False):
    stats = [path.stat() for path in Path(store.address).rglob("*")]
    return sum(stat.st_size if apparent else stat.st_blocks * 512 for stat in stats)


def test_recall_holds_over_a_history_of_changes_before_and_after_each_repair(store):
    live = dict(enumerate(VECTORS[:COUNT]))

    def remove(numbers):
        store.delete("points", keys_of(numbers))
        for number in numbers:
            del live[number]

    def write(numbers, vectors):
        fill(store, vectors, numbers)
        live.update(zip(numbers, vectors, strict=True))

    def check(queries=None):
        assert recall(store, live, queries or list(live.values())[::20]) >= 0.99

    fill(store, VECTORS[:COUNT])
    assert end_run(store)
    assert walks_a_graph(store)

    # Too few to repair the graph for, but they are nearly all the neighbours of those that stay.
    cluster = np.flatnonzero(CLUSTERS[:COUNT] == 0).tolist()
    remove(cluster[12:])
    assert not end_run(store)
    assert walks_a_graph(store)
    check([live[number] for number in cluster[:12]])

    repairs = 0
    for _ in range(3):
        remove(list(live)[::40])
        repairs += end_run(store)
        check()
    assert 0 < repairs < 3

    # An update leaves the number of points as it was.
    write(list(live)[:3000], VECTORS[COUNT : COUNT + 3000])
    check()
    assert end_run(store)
    assert walks_a_graph(store)
    check()

    store.close()
    large = disk_usage(store)
    remove([number for place, number in enumerate(live) if place % 10])
    check()
    store.close()
    check()
    assert end_run(store)
    assert engine_info(store).indexed_vectors_count == 0
    check()
    store.close()
    assert disk_usage(store) < large / 4
    assert {key: row for key, (row, _) in contents(store).items()} == {
        key: vector.tobytes() for key, vector in zip(keys_of(live), live.values(), strict=True)
    }


def test_changing_one_percent_leaves_the_graph_alone(store):
    fill(store, VECTORS[:2000])
    end_run(store)
    fill(store, VECTORS[-20:], range(20))
    assert not store.wants_graph("points")


@pytest.mark.parametrize("kept", [100, 1000], ids=["few", "many"])
def test_records_are_compacted_and_get_no_graph(store, kept):
    space = Space(base.NO_VECTOR, "euclid")
    fill(store, np.zeros((3000, 1), np.float32), space=space)
    assert not end_run(store)
    store.delete("points", keys_of(range(kept, 3000)))
    before = contents(store, space=space)
    assert end_run(store)
    assert engine_info(store).indexed_vectors_count == 0
    assert shards_of(store.address).read("points", lambda shard: shard.occupancy.slots) == kept
    assert contents(store, space=space) == before


def below(path, bound):
    return {"must": [{"key": path, "range": {"lt": bound}}]}


def test_only_the_label_and_keys_that_were_filtered_by_get_an_index(store, monkeypatch):
    monkeypatch.setattr(filter_indexes, "_CLOSING_SECONDS", 120)
    fill(store, VECTORS[:700], payload=lambda n: {"label": "a", "used": n, "late": n, "unused": n})
    numbers = dict.fromkeys(["used", "late", "unused"], "integer")
    store.index_fields("points", {"label": "keyword", **numbers})
    end_run(store)
    assert set(engine_info(store).payload_schema) == {"label"}

    assert store.count("points", below("used", 7)) == 7
    store.close()  # This waits for the build.
    assert set(engine_info(store).payload_schema) == {"label", "used"}
    assert store.count("points", below("used", 7)) == 7

    # The next writing run makes up for a build that the end of its search cut short.
    monkeypatch.setattr(filter_indexes, "_CLOSING_SECONDS", 0)
    with shards_of(store.address).turns.hold():
        assert store.count("points", below("late", 9)) == 9
        store._indexer.finish()
    assert end_run(store)
    assert set(engine_info(store).payload_schema) == {"label", "used", "late"}


def test_filter_indexes_are_loaded_by_the_first_filter_and_outlast_unfiltered_reads(store):
    def loaded():
        shards = shards_of(store.address)
        return shards.read("points", lambda shard: set(shard.indexes), with_indexes=False)

    fill(store, VECTORS[:700])
    store.index_fields("points", {"label": "keyword"})
    end_run(store)
    before = contents(store)
    for _ in range(2):
        store.close()
        assert contents(store) == before
        assert store.count("points", base.among(keys_of(range(5)))) == 5
        assert not loaded()
        assert (
            store.count("points", {"must": [{"key": "label", "match": {"value": "class1"}}]}) == 233
        )
        assert loaded() == {"label"}
    assert not store.wants_graph("points")


@pytest.mark.parametrize("schema", ["float", None])
def test_a_filter_is_right_after_its_key_changes_type(store, schema):
    with store.lease("images"):
        fill(store, VECTORS[:700], payload=lambda number: {"price": number})
        store.index_fields("points", {"price": "integer"})
        store.count("points", below("price", 10))
        end_run(store)
        assert set(engine_info(store).payload_schema) == {"price"}

        store.index_fields("points", {"price": schema})
        fill(store, VECTORS[700:705], range(700, 705), payload=lambda _: {"price": 2.5})
        assert store.count("points", below("price", 10)) == 15
        end_run(store)
        assert set(engine_info(store).payload_schema) == ({"price"} if schema else set())
        assert store.count("points", below("price", 10)) == 15


@may_fork
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_a_build_holds_up_no_search_and_ends_with_its_run(store, monkeypatch, tmp_path, stop):
    fill(store, VECTORS[:700])
    before = contents(store)
    # In the engine's place, the builder imports a module that says who it is and never ends.
    os.mkfifo(tmp_path / "started")
    (tmp_path / "qdrant_edge.py").write_text(
        f"import os, signal\nwith open({str(tmp_path / 'started')!r}, 'w') as file:\n"
        "    file.write(str(os.getpid()))\nsignal.pause()\n"
    )

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        monkeypatch.syspath_prepend(tmp_path)
        with store.lease("images"):
            yield
            with pytest.raises(KeyboardInterrupt):
                store.build_graph("points")
        yield "interrupted"

    with child(run) as other:
        other.step()
        other.start_step()
        builder = psutil.Process(int((tmp_path / "started").read_text()))
        store.close()
        assert contents(store) == before
        os.kill(other.pid, stop)
        builder.wait(60)
        if stop == signal.SIGINT:
            assert other.result() == "interrupted"
    with store.lease("images"):
        assert not list(Path(store.address, "scratch").iterdir())
        assert contents(store) == before
        assert end_run(store)


@may_fork
def test_a_crash_at_any_step_of_replacing_a_collection_loses_nothing(store, monkeypatch):
    fill(store, VECTORS[:100])
    before, rename = contents(store), Path.rename

    def run():
        steps = iter(range(crash_at))

        def rename_or_die(path, target):
            if next(steps, None) is None:
                os._exit(0)
            return rename(path, target)

        shards = shards_of(store.address)
        monkeypatch.setattr(shard_upkeep, "SMALL_SHARD_BYTES", 0)
        monkeypatch.setattr(Path, "rename", rename_or_die)
        with shards.writing("points", 0) as shard:
            shard.config["wal_options"] = {}
            shard_upkeep.enlarge_if_outgrown(shards, "points", shard)
        yield

    # Each of the four parts is moved out and in, between two moves of the whole.
    for crash_at in range(1, 10):  # noqa: B007
        with child(run) as other, pytest.raises(EOFError):
            other.step()
        assert contents(store) == before


def test_a_write_during_a_build_is_not_lost(store, monkeypatch):
    fill(store, VECTORS[:700])
    writes = [lambda: fill(store, VECTORS[700:701], [700])]

    def run_engine(*arguments):
        shard_process.run_engine(*arguments)
        while writes:
            writes.pop()()

    monkeypatch.setattr(shard_upkeep, "run_engine", run_engine)
    end_run(store)
    assert engine_info(store).indexed_vectors_count == store.count("points") == 701


def test_a_writer_that_never_pauses_cannot_keep_a_graph_from_being_built(store):
    fill(store, VECTORS[:700])
    built, written = threading.Event(), []

    def keep_writing():
        while not built.wait(0.01):
            written.append(number := 700 + len(written) % 50)
            fill(store, VECTORS[number : number + 1], [number])

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(keep_writing)
        try:
            store.build_graph("points")
        finally:
            built.set()
        writing.result()
    assert engine_info(store).indexed_vectors_count >= 700
    assert store.count("points") == 700 + len(set(written))


def test_a_collection_that_outgrows_its_small_files_keeps_every_point(store, monkeypatch):
    monkeypatch.setattr(base, "GRAPH_FROM", 10**6)
    vectors = np.random.default_rng(0).random((1500, 1000), np.float32)
    sizes = []
    for start in range(0, 1500, 300):
        fill(store, vectors[start : start + 300], range(start, start + 300))
        sizes.append(disk_usage(store, apparent=True))
    assert sizes[1] < 20e6 < sizes[-1]
    store.close()
    assert {key: row for key, (row, _) in contents(store).items()} == dict(
        zip(keys_of(range(1500)), map(np.ndarray.tobytes, vectors), strict=True)
    )


def test_a_small_store_is_small_in_an_archive(embedded, photos):
    embedded.index(photos, "default")
    archive = subprocess.run(["tar", "-c", "-C", embedded.store, "."], capture_output=True)
    assert 0 < len(archive.stdout) < 50e6
