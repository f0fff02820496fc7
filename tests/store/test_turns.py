"""Processes that share an embedded store: turns, bounded waits, suspension and forks."""

import os
import shutil
import signal
import time

import numpy as np
import pytest

from lookalike.core.errors import NoIndexError, StoreError
from lookalike.store import open_store
from lookalike.store.embedded import leases, locks, shards, turns
from lookalike.store.embedded.registry import shards_of
from support.children import child, may_fork
from support.forks import Fork
from support.pictures import picture
from support.points import contents, fill, keys_of

pytestmark = may_fork

VECTORS = np.random.default_rng(0).random((40, 8), np.float32)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "_TURN_SECONDS", 0.1)
    with open_store(tmp_path / "store") as store:
        fill(store, VECTORS[:20])
        store.close()
        yield store


def suspend(process):
    os.kill(process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def test_a_suspended_reader_blocks_nobody_and_then_sees_what_was_written(store):
    def reader():
        while True:
            yield store.count("points")

    with child(reader) as other:
        assert other.step() == 20
        suspend(other)
        with store.lease("images"):
            fill(store, VECTORS)
        os.kill(other.pid, signal.SIGCONT)
        assert other.step() == 40


def test_a_reader_opens_a_collection_again_only_after_a_write(store, monkeypatch):
    opened, load = [], shards._load_view
    monkeypatch.setattr(shards, "_load_view", lambda *given: opened.append(1) or load(*given))

    def other_process():
        yield store.count("points")
        with store.lease("images"):
            store.close()
            store.count("points")
        yield
        with store.lease("images"):
            fill(store, VECTORS)
        yield

    seen = [(store.count("points"), len(opened))]
    with child(other_process) as other:
        for _ in range(3):
            other.step()
            seen.append((store.count("points"), len(opened)))
    assert seen == [(20, 1), (20, 1), (20, 1), (40, 2)]


def test_a_read_that_a_write_overtakes_is_made_again(store):
    def writer():
        with store.lease("images"):
            fill(store, VECTORS)
        yield

    store.count("points")
    calls = []
    with child(writer) as other:

        def count_during_a_write(shard):
            if not calls:
                other.step()
            calls.append(shard.engine.info().points_count)
            return calls[-1]

        assert shards_of(store.address).read("points", count_during_a_write) == 40
    assert len(calls) == 2


def test_closing_a_reader_that_is_out_of_date_changes_no_file(store):
    def reader():
        yield store.count("points")
        yield store.close()

    def files():
        folder = shards_of(store.address).path("points")
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    with child(reader) as other:
        other.step()
        fill(store, VECTORS)
        store.delete("points", keys_of(range(5)))
        store.close()
        before = files()
        other.step()
    assert files() == before


def test_a_writer_works_for_as_long_as_it_took_to_open(store, monkeypatch):
    class SlowToOpen:
        @staticmethod
        def load(folder, load=shards.EdgeShard.load):
            time.sleep(0.6)
            return load(folder)

    def reader():
        yield
        yield store.count("points")

    with child(reader) as other, store.lease("images"):
        other.step()
        monkeypatch.setattr(shards, "EdgeShard", SlowToOpen)
        began = time.monotonic()
        fill(store, VECTORS)
        assert other.step() == 40
        assert time.monotonic() - began > 1.2


def test_a_writer_gives_way_to_a_reader_without_being_called(store):
    def writer():
        with store.lease("images"):
            fill(store, VECTORS[:30])
            yield
            fill(store, VECTORS)
            yield

    with child(writer) as other:
        for count in (30, 40):
            other.step()
            assert store.count("points") == count


@pytest.mark.parametrize("wanted", ["turn", "lease"])
def test_the_wait_for_a_suspended_writer_ends_and_names_it(store, monkeypatch, caplog, wanted):
    monkeypatch.setattr(locks, "_SUSPENDED_SECONDS", 0.1)
    monkeypatch.setattr(locks, "_NOTICE_SECONDS", -1)

    def writer():
        with store.lease("images"):
            fill(store, VECTORS)
            yield

    with child(writer) as other:
        other.step()
        suspend(other)
        with pytest.raises(StoreError, match=f"process {other.pid} is suspended"):
            store.count("points") if wanted == "turn" else store.lease("images").__enter__()
        assert f"(process {other.pid})" in caplog.messages[0]
    # The writer has now been killed with the collection open.
    assert len(contents(store)) == 40


def test_a_run_is_waited_for_as_long_as_it_makes_progress(store, monkeypatch):
    monkeypatch.setattr(leases, "_STALL_SECONDS", 0.05)
    diagnose, looks = locks.StallDetector.diagnose, []

    def writer():
        with store.lease("images") as report_progress:
            while True:
                yield report_progress()

    def after_progress(detector, pid, _):
        time.sleep(0.06)
        looks.append(other.step() if len(looks) < 5 else None)
        lock = os.path.join(store.address, "writer.images.lock")
        return diagnose(detector, pid, os.stat(lock).st_mtime_ns)

    with child(writer) as other:
        other.step()
        monkeypatch.setattr(locks.StallDetector, "diagnose", after_progress)
        with pytest.raises(StoreError, match=f"process {other.pid} has made no progress"):
            store.lease("images").__enter__()
    assert len(looks) > 5


def test_a_searcher_opened_before_a_fork_works_in_parent_and_child(embedded, photos):
    def search():
        while True:
            yield [hit.id for hit in searcher.search(picture(0), k=30)]

    embedded.index(photos / "sky")
    with embedded.searcher() as searcher:
        few = next(search())
        with child(search) as searching, child(search):
            assert searching.step() == few == next(search())
            embedded.index(photos)
            assert searching.step() == next(search())
            assert (len(few), len(searching.step())) == (8, 24)


def test_a_child_forked_by_a_writer_keeps_none_of_its_locks(store):
    def writer():
        with store.lease("images"):
            fill(store, VECTORS[:30])
            if not (idle := os.fork()):
                signal.pause()
            fill(store, VECTORS)
            yield idle

    with child(writer) as other:
        idle = other.step()
        other.kill()
        try:
            with store.lease("images"):
                store.delete("points", keys_of([0]))
                assert store.count("points") == 39
        finally:
            os.kill(idle, signal.SIGKILL)


def test_an_open_searcher_follows_a_store_that_is_deleted_and_made_again(embedded, photos):
    embedded.index(photos)
    with embedded.searcher() as searcher:
        searcher.search(picture(0))
        shutil.rmtree(embedded.store)
        with Fork("index", photos / "sky", "--descriptors", "hsv", *embedded.options) as indexer:
            assert indexer.finish().code == 0
        assert len(searcher.search(picture(0))) == 8
        searcher.close()
        shutil.rmtree(embedded.store)
        with pytest.raises(NoIndexError):
            searcher.search(picture(0))
