"""Running on a Dask cluster of real worker processes."""

import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from distributed import Client, LocalCluster

from lookalike.pipeline.cluster import Cluster, ClusterError
from lookalike.pipeline.execution import extraction
from support.command import run, wait_until
from support.indexes import Place, counts
from support.pictures import labelled_folder


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def with_plugin(client, plugin, plugin_path):
    def install():
        from lookalike.descriptors import specs

        sys.path[:0] = plugin_path
        specs._plugins.cache_clear()

    client.run(install)


def test_a_worker_that_lacks_a_descriptor_is_named(client, embedded, photos, plugin, plugin_path):
    client.run(lambda: [sys.path.remove(each) for each in plugin_path[:1] if each in sys.path])
    with pytest.raises(ClusterError, match=r"worker tcp://.*'shade'"):
        embedded.index(photos, "shade", client=client)


def test_workers_read_describe_and_push_by_themselves(
    client, server, embedded, photos, with_plugin, monkeypatch
):
    embedded.index(photos, "hsv,centred")
    monkeypatch.setattr(extraction, "read_many", None)
    monkeypatch.setattr(extraction.Outcome, "write_to", None)
    address = client.scheduler.address
    assert counts(server.index(photos, "hsv,centred", scheduler=address)) == {"added": 24}
    assert server.contents() == embedded.contents()


def test_a_worker_of_another_version_is_refused(client, embedded, photos, tmp_path):
    metadata = tmp_path / "lookalike-0.0.1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: lookalike\nVersion: 0.0.1\n")
    client.run(lambda: sys.path.insert(0, str(tmp_path)))
    try:
        with pytest.raises(ClusterError, match=r"has Lookalike 0\.0\.1"):
            embedded.index(photos, client=client)
    finally:
        client.run(lambda: sys.path.remove(str(tmp_path)))


def test_a_worker_that_cannot_see_the_files_is_refused(client, embedded, photos):
    fsspec.filesystem("memory").pipe("/only-here/a.png", (photos / "sky/0.png").read_bytes())
    with pytest.raises(ClusterError, match=r"cannot read memory://.*a\.png"):
        embedded.index("memory://only-here", client=client)


def test_the_key_never_travels_to_the_workers(client, stand_in, photos, monkeypatch):
    stand_in.api_key = "open-sesame"
    monkeypatch.setenv("QDRANT_API_KEY", stand_in.api_key)
    command = ["index", photos, "--descriptors", "hsv", "--store", stand_in.url]
    command += ["--scheduler", client.scheduler.address]
    original = max(client.run(lambda: os.environ.pop("QDRANT_API_KEY", "")).values())
    try:
        refused = run(*command)
        assert refused.code == 1
        assert "The worker" in refused.err
        assert "QDRANT_API_KEY" in refused.err
        client.run(lambda: os.environ.update(QDRANT_API_KEY="open-sesame"))
        done = run(*command)
    finally:
        client.run(lambda: os.environ.update(QDRANT_API_KEY=original))
    assert done.code == 0
    assert "sesame" not in f"{refused}{done}{Place(stand_in.url).info()}{client.get_worker_logs()}"


def test_a_killed_worker_costs_nothing_and_tasks_stay_few(
    client, server, embedded, tmp_path, with_plugin
):
    many = labelled_folder(tmp_path / "many", 100, shape=(16, 16))
    descriptors, tasks = "shade:pause=0.01", []
    victim = min(client.run(os.getpid).values())

    def begun():
        tasks.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        return server.count()

    with ThreadPoolExecutor() as pool:
        summary = pool.submit(server.index, many, descriptors, client=client)
        wait_until(begun)
        os.kill(victim, signal.SIGKILL)
        assert counts(summary.result()) == {"added": 300}
    assert max(tasks) <= 10
    embedded.index(many, descriptors)
    assert server.contents() == embedded.contents()


def test_a_scheduler_that_is_not_there_is_named(embedded, photos, stand_in, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0.2")
    stand_in.stop()
    with pytest.raises(ClusterError, match="Cannot reach the Dask scheduler"):
        embedded.index(photos, scheduler=f"tcp://127.0.0.1:{stand_in.port}")


@pytest.mark.parametrize(
    ("cluster", "images", "neural", "expected"),
    [
        (Cluster(workers=2), 100, False, False),
        (Cluster(workers=2), 10**5, False, True),
        (Cluster(workers=1), 10**5, False, False),
        (Cluster(workers=8), 10**5, True, False),
        (Cluster(processes=True), 1, True, True),
        (Cluster(processes=True), 0, False, False),
        (Cluster(scheduler="tcp://127.0.0.1:1"), 10**5, False, False),
    ],
)
def test_processes_start_only_where_they_pay_or_are_asked_for(cluster, images, neural, expected):
    assert cluster.wants_processes(images, neural) == expected
