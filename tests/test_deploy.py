"""The deployment files, and their commands run as local processes."""

import json
import logging
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import kubernetes_validate
import psutil
import pytest
import yaml
from dask.config import collect_env, get
from dask.utils import parse_bytes
from distributed import system
from distributed.cli import dask_worker
from distributed.worker_memory import parse_memory_limit

from support.command import wait_until
from support.pictures import save_picture

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
MANIFESTS = [
    document
    for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml"))
    for document in yaml.safe_load_all(path.read_text())
]


def test_compose_is_safe_by_default():
    published = {name: service.get("ports", []) for name, service in SERVICES.items()}
    assert all(port.startswith("127.0.0.1:") for ports in published.values() for port in ports)
    assert not published["scheduler"]
    qdrant = SERVICES["qdrant"]
    assert re.fullmatch(r"qdrant/qdrant:v\d+\.\d+\.\d+", qdrant["image"])
    assert qdrant["environment"]["QDRANT__SERVICE__API_KEY"].startswith("${QDRANT_API_KEY:?")
    assert qdrant["environment"]["QDRANT__TELEMETRY_DISABLED"] == "true"


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_manifests_fit_the_schemas_of_kubernetes(manifest):
    documents = [manifest]
    if manifest["kind"] == "DaskCluster":
        scheduler, worker = manifest["spec"]["scheduler"], manifest["spec"]["worker"]
        parts = [
            ("Pod", scheduler["spec"]),
            ("Pod", worker["spec"]),
            ("Service", scheduler["service"]),
        ]
        documents = [
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": "part"}, "spec": spec}
            for kind, spec in parts
        ]
    for document in documents:
        assert kubernetes_validate.validate(document, "1.33", strict=True)


def worker_options(words):
    """A command line of `dask worker`, as Dask itself reads it."""
    assert words[:2] == ["dask", "worker"]
    return dask_worker.main.make_context("worker", words[2:]).params


def compose_worker():
    worker = SERVICES["worker"]
    memory = worker["deploy"]["resources"]["limits"]["memory"]
    gibibytes = re.fullmatch(r"\$\{WORKER_MEMORY:-(\d+)g}", memory)[1]
    return worker["command"], worker["environment"], int(gibibytes) << 30


def kubernetes_worker():
    (cluster,) = (manifest for manifest in MANIFESTS if manifest["kind"] == "DaskCluster")
    (worker,) = cluster["spec"]["worker"]["spec"]["containers"]
    environment = {each["name"]: each.get("value") for each in worker["env"]}
    return worker["args"], environment, parse_bytes(worker["resources"]["limits"]["memory"] + "B")


@pytest.mark.parametrize("cores", [1, 16, 128])
@pytest.mark.parametrize("worker", [compose_worker, kubernetes_worker])
def test_a_worker_gets_most_of_its_container_on_any_node(worker, cores, monkeypatch):
    words, environment, container = worker()
    options = worker_options(words)
    monkeypatch.setattr(system, "MEMORY_LIMIT", container)
    limit = parse_memory_limit(
        options["memory_limit"], options["nthreads"], cores, logger=logging.getLogger()
    )
    assert container >= 4 << 30
    assert 0.8 * container < limit < container - (200 << 20)  # The nanny needs some too.
    assert get("distributed.worker.memory.pause", config=collect_env(environment)) is False


def test_the_manual_starts_one_single_threaded_worker_for_each_core():
    (line,) = re.findall(r"dask worker tcp.*", (ROOT / "docs/cluster.md").read_text("utf-8"))
    options = worker_options(shlex.split(line.replace("$(nproc)", "16")))
    assert (options["n_workers"], options["nthreads"]) == ("16", 1)


def test_qdrant_may_open_enough_files():
    assert min(SERVICES["qdrant"]["ulimits"]["nofile"].values()) >= 10_000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def end(process):
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def test_the_commands_of_compose_keep_an_index_current_and_serve_it(server, photos, tmp_path):
    scheduler_port, web_port = free_port(), free_port()
    local = {
        "0.0.0.0": "127.0.0.1",
        "scheduler:": "127.0.0.1:",
        "8786": str(scheduler_port),
        "8000": str(web_port),
        "/images": str(photos),
        "${EVERY:-15m}": "0.5s",
    }
    pattern = "|".join(map(re.escape, local))
    environment = os.environ | {"LOOKALIKE_STORE": server.store, "LOOKALIKE_TOKEN": "sesame"}
    own = {
        "scheduler": ["--dashboard-address", "127.0.0.1:0"],
        "worker": ["--dashboard-address", "127.0.0.1:0"],
        "reindexer": ["--name", server.name, "--descriptors", "hsv"],
        "web": ["--name", server.name],
    }
    with ExitStack() as stack:
        for name, more in own.items():
            program, *words = SERVICES[name]["command"]
            words = [re.sub(pattern, lambda found: local[found[0]], word) for word in words]
            output = stack.enter_context(open(tmp_path / name, "w"))
            command = [Path(sys.executable).with_name(program), *words, *more]
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
            stack.enter_context(process)
            stack.callback(end, process)

        def added():
            lines = (tmp_path / "reindexer").read_text().split("\n")[:-1]
            return sum(json.loads(line)["added"] for line in lines if line.startswith("{"))

        wait_until(lambda: added() == 24)
        new = save_picture(tmp_path / "new.png", 99).rename(photos / "sky/new.png")
        wait_until(lambda: added() == 25)
        wait_until(lambda: "Serving" in (tmp_path / "web").read_text())
        answer = httpx.post(
            f"http://127.0.0.1:{web_port}/api/search",
            files={"image": new.read_bytes()},
            headers={"Authorization": "Bearer sesame"},
            timeout=120,
            trust_env=False,
        )
    assert answer.json()["hits"][0]["uri"] == str(new)
