"""The workers that a run starts for itself: who can reach them, and how they end."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest
from distributed import Security

from lookalike.pipeline.cluster import Cluster, ClusterError
from lookalike.pipeline.cluster.processes import WorkerProcesses
from support.command import wait_until
from support.forks import Fork
from support.pictures import labelled_folder, save_picture
from support.plugin import DEADLY_SHAPE


def listening(process):
    return {each.laddr for each in process.net_connections() if each.status == "LISTEN"}


def test_threads_open_no_port_and_keep_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ports, path = listening(psutil.Process()), sys.path[:]
    with Cluster(workers=1).connect() as client:
        assert client.submit(os.getpid).result() == os.getpid()
        assert listening(psutil.Process()) == ports
        assert (list(tmp_path.iterdir()), sys.path) == ([], path)


def answer_over_tls(address, context):
    """The first byte that a server sends. Dask begins with a greeting, if it accepts a client."""
    with (
        suppress(ConnectionError, ssl.SSLError),
        socket.create_connection(address, timeout=60) as plain,
        context.wrap_socket(plain) as connection,
    ):
        return connection.recv(1)
    return b""


def test_every_port_of_worker_processes_asks_for_the_credentials(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    anonymous = ssl.create_default_context()
    stranger = Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (anonymous, stranger):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    before = listening(psutil.Process())

    with Cluster(workers=1).connect(WorkerProcesses(1)) as client:
        worker = psutil.Process(client.submit(os.getpid).result())
        family = [psutil.Process(), worker.parent(), worker]
        ports = set().union(*map(listening, family)) - before
        assert [port.ip for port in ports] == ["127.0.0.1"] * 2
        own = client.security.get_connection_args("client")["ssl_context"]
        for port in ports:
            assert answer_over_tls(port, own)
            assert not answer_over_tls(port, anonymous)
            assert not answer_over_tls(port, stranger)
            with socket.create_connection(port, timeout=60) as plain, suppress(ConnectionError):
                plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                assert plain.recv(1) in (b"", b"\x15")  # TLS's alert.

        secret = client.security.tls_worker_key.splitlines()[5]
        assert not any(secret in f"{each.cmdline()}{each.environ()}" for each in family)
        assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_an_image_that_kills_its_worker_fails_alone(embedded, tmp_path, plugin):
    folder = labelled_folder(tmp_path / "few", 2)
    deadly = save_picture(folder / "moss/deadly.png", 0, shape=DEADLY_SHAPE)
    options = ["--descriptors", "shade", "--processes", "--workers", 2, "--json"]
    with Fork("index", folder, *options, *embedded.options) as indexer:
        result = indexer.finish()
    assert (result.code, result.json["added"]) == (0, 6)
    assert result.err == f"Skipped {os.path.realpath(deadly)}: it kills its worker.\n"


# A script with no `__main__` guard, whose run stops for good at a chosen moment.
SCRIPT = """
import sys, threading
from lookalike.core.progress import Progress
from lookalike.pipeline import index_images
from lookalike.pipeline.cluster.local_nodes import LocalScheduler
from lookalike.pipeline.cluster.processes import WorkerProcesses

def stop(*_, **__):
    print("stopped", flush=True)
    threading.Event().wait()

moment, images, store = sys.argv[1:]
step = {
    "importing": (WorkerProcesses, "join"),
    "connecting": (LocalScheduler, "add_worker"),
    "working": (Progress, "advance"),
}
setattr(*step[moment], stop)
index_images(images, store, descriptors="hsv", processes=True, workers=2)
"""


@pytest.mark.parametrize(
    ("moment", "number"),
    [
        ("importing", signal.SIGKILL),
        ("connecting", signal.SIGKILL),
        ("working", signal.SIGKILL),
        ("working", signal.SIGINT),
    ],
)
def test_workers_and_their_files_end_with_their_run(embedded, photos, tmp_path, moment, number):
    (scratch := tmp_path / "scratch").mkdir()
    (script := tmp_path / "script.py").write_text(SCRIPT)
    with psutil.Popen(
        [sys.executable, script, moment, photos, embedded.store],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as indexer:
        assert indexer.stdout.readline() == "stopped\n"
        assert len(indexer.children(recursive=True)) >= (1 if moment == "importing" else 2)
        indexer.send_signal(number)
        # Each of them holds the pipes open for as long as it lives.
        _, errors = indexer.communicate(timeout=60)
    assert errors.count("Traceback") == (number == signal.SIGINT), errors
    assert list(scratch.iterdir()) == []


def test_workers_end_with_their_supervisor(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Cluster(workers=1).connect(WorkerProcesses(1)) as client:
        psutil.Process(client.submit(os.getppid).result()).kill()
        wait_until(lambda: not client.nthreads())


def test_worker_processes_that_cannot_start_are_an_error(embedded, photos, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(ClusterError, match="did not start"):
        embedded.index(photos, processes=True)
