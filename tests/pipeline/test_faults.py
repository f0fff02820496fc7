"""Real processes meeting faults. After recovery the index equals one built cleanly."""

import random
import signal
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import StoreError
from support.command import run, wait_until
from support.forks import AFTER_FIRST_BATCH, Fork
from support.indexes import Place, counts
from support.pictures import labelled_folder, picture, save_picture


@pytest.fixture
def many(tmp_path):
    """60 pictures, which are at least four batches."""
    return labelled_folder(tmp_path.resolve() / "many", 20, shape=(16, 16))


def test_kill_9_in_the_middle_of_writes(place, many, assert_clean, monkeypatch):
    """Each run is let go just before a chosen write, and killed within milliseconds."""
    monkeypatch.setenv("LOOKALIKE_LEASE_SECONDS", "0.5")
    chance = random.Random(0)
    place.index(many)
    command = ["index", many, "--allow-removals", *place.options]
    writes = range(0, 12, 3) if place.store.startswith("http") else range(0, 18, 2)
    kills = 0
    for number, write in enumerate(writes):
        for path in chance.sample(sorted(many.rglob("*.png")), 40):
            path.unlink()
            name = chance.choice([path.name, f"{chance.random()}.png"])
            save_picture(path.with_name(name), chance.randrange(10**9), shape=(16, 16))
        delay = 10 ** chance.uniform(-4, -1.5)
        with Fork(*command, *["--rebuild"] * (number % 4 == 3), paused_at=(write, "")) as indexer:
            if indexer.reaches_pause():
                indexer.resume()
                time.sleep(delay)
                kills += 1
            else:
                assert indexer.finish().code == 0
        with place.searcher() as searcher:
            assert len(searcher.search(picture(0))) == 10
    assert kills > len(writes) / 2
    place.index(many, allow_removals=True)
    assert_clean(place, many)


def paused_run(place, folder):
    """A run that waits once it has stored its first batch."""
    options = ["--descriptors", "hsv,lbp", "--workers", 1, *place.options]
    return Fork("index", folder, *options, paused_at=AFTER_FIRST_BATCH)


def test_a_killed_rebuild_leaves_the_old_index_and_resumes(embedded, many, plugin, assert_clean):
    embedded.index(many, "lbp")
    before = embedded.contents()
    command = ["reindex", "--rebuild", "--descriptors", "hsv,shade", *embedded.options]
    with Fork(*command, killed_at=9) as rebuild:
        assert rebuild.finish().code == -signal.SIGKILL
    assert embedded.info()["building"] == ["hsv", "shade"]
    assert embedded.contents() == before
    embedded.reindex(rebuild=True, descriptors="hsv,shade")
    assert not embedded.info()["building"]
    assert_clean(embedded, many)


def test_ctrl_c_keeps_what_was_indexed(embedded, many, assert_clean):
    with paused_run(embedded, many) as run:
        assert run.reaches_pause()
        run.signal(signal.SIGINT)
        result = run.finish()
    assert (result.code, result.err.count("\n")) == (130, 1), result.err
    assert embedded.info()["last_run"]["error"] == "Interrupted."
    assert counts(embedded.index(many, "hsv,lbp")).keys() == {"added", "unchanged"}
    assert_clean(embedded, many)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_up_mid_run(small_disk, many, assert_clean):
    place = Place(str(small_disk / "store"))
    with paused_run(place, many) as run:
        assert run.reaches_pause()
        with suppress(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(1 << 20))
        run.resume()
        result = run.finish()
    assert (result.code, result.err.count("\n")) == (1, 1), result.err
    assert "is full" in result.err or "No space left" in result.err
    (small_disk / "ballast").unlink()
    place.index(many, "hsv,lbp")
    assert_clean(place, many)


@pytest.mark.parametrize("fault", [429, 503, "wait_timeout", "hang"])
def test_a_failing_server_ends_the_run_clearly_and_the_next_resumes(
    stand_in, many, monkeypatch, assert_clean, fault
):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0.1")
    monkeypatch.setenv("LOOKALIKE_TIMEOUT_SECONDS", "1")
    place, writes = Place(stand_in.url), count()
    stand_in.fault = lambda _, path: path.endswith("hsv/points") and next(writes) > 1 and fault
    with Fork("index", many, "--descriptors", "hsv", *place.options) as indexer:
        result = indexer.finish()
    assert (result.code, result.err.count("\n")) == (1, 1), result.err
    assert f"{stand_in.url}: " in result.err
    assert ("timed out" if fault == "hang" else str(fault)) in result.err
    stand_in.fault = lambda *_: None
    monkeypatch.delenv("LOOKALIKE_TIMEOUT_SECONDS")
    assert counts(place.index(many, "hsv")).keys() == {"added", "unchanged"}
    assert_clean(place, many)


def test_a_run_outlasts_a_restart_of_the_server(stand_in, many, assert_clean):
    place, writes, stopped = Place(stand_in.url), count(), threading.Event()

    def stop_during_second_write(_, path):
        if path.endswith("hsv/points") and next(writes) == 1:
            stand_in.stop()
            stopped.set()
            return "hang"
        return None

    stand_in.fault = stop_during_second_write
    with Fork("index", many, "--descriptors", "hsv,lbp", *place.options) as indexer:
        assert stopped.wait(180)
        time.sleep(0.3)  # The first retries find nothing listening.
        assert indexer.running
        stand_in.start()
        assert indexer.finish().code == 0
    assert_clean(place, many)


def test_a_server_that_is_not_there_is_named(stand_in, photos):
    stand_in.stop()
    result = run("index", photos, "--store", stand_in.url)
    assert (result.code, result.err.count("\n")) == (1, 1)
    with pytest.raises(StoreError, match=stand_in.url):
        Place(stand_in.url).searcher()


def test_a_read_that_hangs_meets_its_deadline(embedded, photos, tmp_path, monkeypatch):
    from functools import partial
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    released = threading.Event()

    class Stalling(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith("0.png") and not released.is_set():
                released.wait()
            else:
                super().do_GET()

    monkeypatch.setenv("LOOKALIKE_READ_SECONDS", "2")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Stalling, directory=photos)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        urls = [f"http://127.0.0.1:{web.server_port}/sky/{number}.png" for number in range(4)]
        pq.write_table(pa.table({"url": urls}), table := tmp_path / "urls.parquet")
        with Fork("index", table, "--descriptors", "hsv", "--json", *embedded.options) as indexer:
            result = indexer.finish()
        released.set()
        assert (result.json["added"], result.json["failed"]) == (3, 1)
        assert "0.png: no answer within 2 seconds" in result.err
        assert counts(embedded.index(table, "hsv")) == {"added": 1, "unchanged": 3}
        web.shutdown()


def test_two_runs_on_one_index_take_turns(place, photos, many, assert_clean):
    with paused_run(place, many) as first:
        assert first.reaches_pause()
        with Fork("index", photos, "--descriptors", "hsv,lbp", *place.options) as second:
            wait_until(lambda: "Waiting" in second.result.err)
            first.resume()
            assert (first.finish().code, second.finish().code) == (0, 0)
    assert_clean(place, [photos, many])


def test_an_open_searcher_answers_during_a_run_and_then_sees_it(embedded, photos, many):
    def found():
        return len(searcher.search(picture(0), k=999))

    embedded.index(photos, "hsv")
    with embedded.searcher() as searcher:
        assert found() == 24
        with Fork("index", many, *embedded.options, paused_at=(1, "hsv")) as indexer:
            assert indexer.reaches_pause()
            assert 24 < found() < 84
            indexer.resume()
            while indexer.running:
                assert 24 < found() <= 84
            assert indexer.result.code == 0
        assert found() == 84
