"""Dispatching to workers that come late, leave, pause, crash or run out of memory.

Tasks for worker processes are nested functions, which are sent whole.
"""

import asyncio
import gc
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import dask.config
import pytest
from distributed import Client, LocalCluster, Worker, get_worker
from distributed.core import Status
from distributed.protocol.pickle import dumps

from lookalike.core.errors import UsageError
from lookalike.core.progress import Progress
from lookalike.pipeline.cluster import Cluster, ClusterError, Workers, checks, health
from lookalike.pipeline.cluster.batches import Batches
from lookalike.pipeline.cluster.tasks import Cost
from lookalike.pipeline.execution.extraction import Job
from lookalike.store.catalog import Settings
from support.command import wait_until

JOB = Job(Settings())
PROCESSES = Cluster(workers=1, processes=True)
seen = SimpleNamespace()
"""What tasks on threads of this process share with their test."""


def results(cluster, task, items, job=JOB, examples=(), total=None, **options):
    with closing(Workers(cluster, Progress(False))) as workers:
        workers.expect(len(items), examples, neural=False)
        yield from workers.run("Testing", task, job, items, total or len(items), **options)


def answers(*arguments, **options):
    return sorted(each for _, answer in results(*arguments, **options) for each in answer)


def echo(_, batch):
    return batch


@contextmanager
def shared_cluster(**options):
    usual = {"n_workers": 0, "threads_per_worker": 1, "processes": False, "memory_limit": 0}
    quiet = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            **usual | quiet | options,
            host="127.0.0.1",
            protocol="tcp",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, Cluster(client=client)


@pytest.fixture(autouse=True)
def _watch_often(monkeypatch):
    monkeypatch.setattr("lookalike.pipeline.cluster.tasks._WATCH_SECONDS", 0.05)


def test_batches_of_a_fixed_size():
    batches = [batch for batch, _ in results(Cluster(workers=1), echo, range(8), batch_size=3)]
    assert sorted(batches) == [[0, 1, 2], [3, 4, 5], [6, 7]]


def test_items_that_stand_for_many_images_are_batched_and_counted_by_weight(monkeypatch):
    counted = []
    monkeypatch.setattr(Progress, "advance", lambda _, images: counted.append(images))
    items = [range(n, n + 600) for n in range(5)]
    batches = list(results(Cluster(workers=1), echo, items, total=3000, weight=len))
    assert ([len(batch) for batch, _ in batches], counted) == ([1] * 5, [600] * 5)


def remember_job(job, batch):
    seen.jobs.append(weakref.ref(job))
    return batch


def test_a_worker_unpickles_a_job_once_and_lets_go_of_it():
    seen.jobs = []
    with shared_cluster(n_workers=1) as (_, shared):
        for _ in results(shared, remember_job, range(5), batch_size=1):
            assert len({id(job()) for job in seen.jobs}) == 1
        wait_until(lambda: (gc.collect(), seen.jobs[0]())[1] is None)


def test_the_error_of_a_task_is_not_taken_for_a_lost_cluster():
    with pytest.raises(FileNotFoundError):
        answers(Cluster(workers=1), lambda *_: os.stat("no such file"), [1])


class QueuedWorker(Worker):
    """Starts only when the test lets it, as if a batch system had it in a queue."""

    async def start_unsafe(self):
        seen.requested += 1
        while not seen.admitted.is_set():
            await asyncio.sleep(0.01)
        return await super().start_unsafe()


def slow_until_four_work(_, batch):
    seen.workers.add(get_worker().address)
    time.sleep(0.004 * len(batch) * (len(seen.workers) < 4))
    return batch


def test_an_adaptive_cluster_is_waited_for_and_grows_with_the_work(caplog, monkeypatch):
    monkeypatch.setattr(health, "_SILENT_SECONDS", 0)
    seen.requested, seen.admitted, seen.workers = 0, threading.Event(), set()
    with (
        shared_cluster(worker_class=QueuedWorker) as (cluster, shared),
        ThreadPoolExecutor() as pool,
    ):
        cluster.adapt(minimum=0, maximum=4, interval="50ms")
        run = pool.submit(answers, shared, slow_until_four_work, range(30_000))
        try:
            wait_until(lambda: seen.requested and "Waiting for the Dask cluster" in caplog.text)
        finally:
            seen.admitted.set()
        assert run.result() == list(range(30_000))
    assert len(seen.workers) >= 4


@pytest.mark.parametrize(
    ("images", "answer_bytes", "least", "most"),
    [(10**6, 1, 17, 18), (1000, 1, 2, 2), (10**6, 10**5, 2, 3)],
    ids=["much work", "little work", "large answers"],
)
def test_the_backlog_asks_an_adaptive_cluster_for_threads(images, answer_bytes, least, most):
    batches = Batches(range(images), images, shared=True, tiled=False, batch_size=None, weight=None)
    batches.learn(100, Cost(1.0, True, 100, 100 * answer_bytes))  # 10 ms an image.
    sizes = []
    while batches.wants_more(len(sizes), sum(sizes), 1) and (batch := batches.take(1)):
        sizes.append(len(batch))
    assert least <= math.ceil(sum(sizes) * 0.01 / 5) <= most


def held(_, batch):
    seen.workers.add(get_worker().address)
    seen.admitted.wait()
    return batch


def test_workers_may_be_retired_in_mid_run():
    seen.admitted, seen.workers = threading.Event(), set()
    with shared_cluster(n_workers=2) as (_, shared), ThreadPoolExecutor() as pool:
        run = pool.submit(answers, shared, held, range(200))
        try:
            wait_until(lambda: len(seen.workers) == 2)
            assert shared.client.retire_workers([min(seen.workers)])
        finally:
            seen.admitted.set()
        assert run.result() == list(range(200))


@pytest.mark.parametrize("fault", ["has Lookalike 0.0.1", "cannot read"])
def test_a_worker_that_joins_late_is_checked_before_it_works(fault, tmp_path, monkeypatch):
    seen.admitted, seen.workers = threading.Event(), set()
    (example := tmp_path / "a.png").write_bytes(b"a")
    with shared_cluster(n_workers=1) as (cluster, shared), ThreadPoolExecutor() as pool:
        run = pool.submit(answers, shared, held, range(200), examples=[str(example)])
        try:
            wait_until(lambda: seen.workers)
            if fault == "cannot read":
                unfit = lambda *_: checks.Unfit(get_worker().address, None, {str(example): "no"})  # noqa: E731
                monkeypatch.setattr("lookalike.pipeline.cluster.tasks.check_worker", unfit)
            else:
                (metadata := tmp_path / "lookalike-0.0.1.dist-info").mkdir()
                (metadata / "METADATA").write_text("Name: lookalike\nVersion: 0.0.1\n")
                monkeypatch.syspath_prepend(tmp_path)
            cluster.scale(2)
            with pytest.raises(ClusterError, match=fault) as error:
                run.result(timeout=60)
        finally:
            seen.admitted.set()
    (first,) = seen.workers
    assert f"{first} " not in str(error.value)


def test_the_version_check_can_be_loaded_without_lookalike():
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); print('lookalike' in sys.modules)"
    pickled = dumps(checks.with_version_check(checks.check_worker))
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled) == b"False\n"


def test_an_example_that_nobody_can_read_is_not_held_against_a_worker(tmp_path):
    with shared_cluster(n_workers=1) as (_, shared):
        assert answers(shared, echo, range(99), examples=[str(tmp_path / "gone")]) == [*range(99)]


def test_the_wait_for_workers_is_bounded(monkeypatch):
    with shared_cluster() as (_, shared):
        monkeypatch.setenv("LOOKALIKE_WORKER_WAIT_SECONDS", "0.1")
        with pytest.raises(ClusterError, match=r"no worker for 0\.1 s"):
            answers(shared, echo, [1])
        monkeypatch.setenv("LOOKALIKE_WORKER_WAIT_SECONDS", "long")
        with pytest.raises(UsageError, match="LOOKALIKE_WORKER_WAIT_SECONDS"):
            answers(shared, echo, [1])


def pause_one_worker(_, batch):
    """Pause the first worker that is seen to have another task waiting."""
    worker = get_worker()
    wait_until(lambda: seen.paused or worker.state.ready)
    if seen.paused.setdefault("worker", worker) is worker:
        worker.loop.add_callback(setattr, worker, "status", Status.paused)
    return batch


def test_the_tasks_of_a_paused_worker_go_to_the_others():
    seen.paused = {}
    with shared_cluster(n_workers=2) as (_, shared):
        assert answers(shared, pause_one_worker, range(200)) == list(range(200))


def test_workers_that_have_all_paused_are_an_error_about_memory(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0.1")
    with shared_cluster(n_workers=1, memory_limit="1MiB") as (_, shared):
        workers = shared.client.scheduler_info
        wait_until(lambda: all(w["status"] == "paused" for w in workers()["workers"].values()))
        with pytest.raises(ClusterError, match=r"paused for want of memory.* 1\.00 MiB"):
            answers(shared, echo, [1])


def test_workers_that_are_killed_before_they_can_join_are_an_error_about_memory(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0.1")
    monkeypatch.setenv("LOOKALIKE_WORKER_WAIT_SECONDS", "60")
    with shared_cluster() as (_, shared), ThreadPoolExecutor() as pool:
        run = pool.submit(answers, shared, echo, [1])
        # What a nanny reports each time. It names the last worker that did join.
        event = {"worker": "tcp://127.0.0.1:1", "pid": 1, "rss": 1 << 30}
        wait_until(lambda: shared.client.log_event("worker-restart-memory", event) or run.done())
        with pytest.raises(ClusterError, match="out of memory as soon as they start"):
            run.result()


def test_an_item_that_a_nanny_kills_for_its_memory_is_not_blamed():
    def hungry(_, batch):
        if 3 in batch:
            ballast = b"x" * (700 << 20)
            time.sleep(60)
            del ballast
        return batch

    done = []
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        shared_cluster(n_workers=1, processes=True, memory_limit="600MiB") as (_, shared),
        pytest.raises(ClusterError, match=r"run out of memory.* 600\.00 MiB"),
    ):
        done += results(shared, hungry, range(6), batch_size=1)
    assert sorted(done) == [([n], [n]) for n in (0, 1, 2, 4, 5)]


def test_an_item_that_the_kernel_kills_for_its_memory_is_not_blamed(tmp_path, monkeypatch):
    def killed(_, batch):
        if 1 in batch:
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    monkeypatch.setattr(health, "_kernel_kills", lambda: ("kernel", len(os.listdir(tmp_path))))
    done = []
    with pytest.raises(ClusterError, match="run out of memory"):
        done += results(PROCESSES, killed, range(3))
    assert sorted(done) == [([0], [0]), ([2], [2])]


def test_workers_that_die_on_any_picture_blame_none_and_stop_early():
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    encoding = SimpleNamespace(descriptor=SimpleNamespace(describe_many=die))
    with pytest.raises(ClusterError, match="no image is at fault"):
        next(results(PROCESSES, die, range(10**6), Job(Settings(), [encoding])))


def test_a_crash_is_traced_to_one_part_of_an_item():
    def crash(_, batch):
        if any(2 in item for item in batch):
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    def split(item):
        return [(number,) for number in item]

    found = list(results(PROCESSES, crash, [(1, 2, 3)], total=3, weight=len, split=split))
    assert found == [([(1,)], [(1,)]), ([(2,)], None), ([(3,)], [(3,)])]
