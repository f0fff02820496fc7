"""Real Qdrant nodes on loopback, run from the program that `LOOKALIKE_TEST_QDRANT_BINARY` names."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx

from .command import wait_until

BINARY = os.environ.get("LOOKALIKE_TEST_QDRANT_BINARY")


class RealNode:
    """Has the `url`, `start` and `stop` of the stand-in. `settings` go into its configuration."""

    def __init__(self, folder, joining, clustered, **settings):
        http, grpc, p2p = _free_ports(3)
        service = {"host": "127.0.0.1", "http_port": http, "grpc_port": grpc}
        settings |= {
            "telemetry_disabled": True,
            "service": settings.get("service", {}) | service,
            "cluster": {"enabled": clustered, "p2p": {"port": p2p}},
        }
        folder.mkdir(parents=True)
        self._environment = os.environ | _variables("QDRANT", settings)
        scheme = "https" if settings["service"].get("enable_tls") else "http"
        self.folder, self.url = folder, f"{scheme}://127.0.0.1:{http}"
        self.peer_url = f"http://127.0.0.1:{p2p}"
        self._command = [BINARY, "--disable-telemetry", "--uri", self.peer_url]
        self._command += ["--bootstrap", joining.peer_url] if joining else []
        self.start()

    @property
    def running(self):
        return self.process.poll() is None

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    def stop(self):
        self.process.kill()
        self.process.wait()

    def ready(self):
        assert self.running, (self.folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz").is_success
        return False


@contextmanager
def real_cluster(folder, size=3, **settings):
    """Start the nodes one after another, and kill them at the end."""
    nodes = []
    with ExitStack() as stack:
        for number in range(size):
            first = nodes[0] if nodes else None
            node = RealNode(folder / f"node-{number}", first, size > 1, **settings)
            stack.callback(node.stop)
            wait_until(node.ready)
            nodes.append(node)
        yield nodes


def _variables(name, value):
    """Nested settings as environment variables, such as `QDRANT__SERVICE__HOST`."""
    if not isinstance(value, dict):
        return {name: str(value).lower() if isinstance(value, bool) else str(value)}
    parts = (_variables(f"{name}__{key.upper()}", each) for key, each in value.items())
    return {variable: text for part in parts for variable, text in part.items()}


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(each).getsockname()[1] for each in listeners]
