"""The nodes of a Qdrant server: their addresses, and which of them gets the next request."""

import math
import os
import random
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient

from ...core.errors import UsageError
from .retries import NotReadyError, Retries, seconds_from

Answer = TypeVar("Answer")

_DEFAULT_PORTS = {"http": 6333, "https": 443}
_READY_TIMEOUT = 5.0
_RECHECK_SECONDS = 1.0
"""After this long without an answer, a node's readiness is checked: it may have restarted."""


class Nodes:
    """Sends requests to one node until it fails, and then to the next.

    The key is read from `QDRANT_API_KEY` in each process, so that it never travels with a task.
    """

    def __init__(self, address: str, shuffle: bool = False) -> None:
        given = [url.strip().rstrip("/") for url in address.split(",")]
        self._urls = list(map(node_url, given))
        self.address = ",".join(given)
        key = os.environ.get("QDRANT_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("QDRANT_API_KEY holds characters that an HTTP header cannot carry.")
        self._headers = {"api-key": key} if key else {}
        try:
            self._tls = httpx.create_ssl_context()
        except OSError as error:
            raise UsageError(f"Cannot read the certificates in SSL_CERT_FILE: {error}.") from None

        self._timeout = math.ceil(seconds_from("LOOKALIKE_TIMEOUT_SECONDS", 60))
        self.server_timeout = self._timeout if os.environ.get("LOOKALIKE_TIMEOUT_SECONDS") else None
        """The timeout sent with requests. None, unless the user set one, keeps the server's own."""

        self._writer = False
        self._retry = Retries(self.address, key, len(self._urls))
        self._current = random.choice(self._urls) if shuffle else self._urls[0]
        self._last_answer: dict[str, float] = {}
        # By process too, since a forked process must not share its parent's connections.
        self._clients: dict[tuple[int, str], QdrantClient] = {}

    def __call__(self, request: Callable[[QdrantClient], Answer]) -> Answer:
        """Make a request, with retries. All the calls of one attempt go to the same node."""
        return self._retry(partial(self._attempt, request))

    def forbid_stale_reads(self) -> None:
        """From now on, have each node `catch_up` before its first use and after any failure.

        A writer deletes whatever the catalog does not name, so it must never read a stale catalog.
        Catching up needs an API key with full access.
        """
        self._writer = True
        self._last_answer.clear()

    def close(self) -> None:
        """Close this process's connections."""
        for (process, _), client in list(self._clients.items()):
            if process == os.getpid():
                client.close()

    def _attempt(self, request: Callable[[QdrantClient], Answer]) -> Answer:
        url = self._current
        client = self._client(url)
        silent = time.monotonic() - self._last_answer.get(url, -math.inf)
        try:
            if len(self._urls) > 1 and silent > _RECHECK_SECONDS:
                self._require_ready(url)
            if self._writer and url not in self._last_answer:
                catch_up(client)
            answer = request(client)
        except Exception:
            self._last_answer.pop(url, None)
            if self._current == url:  # Another thread may have moved on already.
                self._current = self._urls[(self._urls.index(url) + 1) % len(self._urls)]
            raise
        self._last_answer[url] = time.monotonic()
        return answer

    def _require_ready(self, url: str) -> None:
        """A node that has just restarted answers from its old replicas, but says it is unready."""
        timeout = min(self._timeout, _READY_TIMEOUT)
        answer = httpx.get(
            f"{url}/readyz", headers=self._headers, timeout=timeout, verify=self._tls
        )
        if answer.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            raise NotReadyError

    def _client(self, url: str) -> QdrantClient:
        if (os.getpid(), url) not in self._clients:
            # On a connection that is kept open, Qdrant's answers stall for 40 ms. A new one costs
            # far less than that, unless it needs a TLS handshake.
            kept_open = 32 if url.startswith("https:") else 0
            self._clients[os.getpid(), url] = QdrantClient(
                url=url,
                headers=self._headers,
                timeout=self._timeout,
                verify=self._tls,
                check_compatibility=False,
                # Skips a search of every vector for texts that the client should embed.
                cloud_inference=True,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=kept_open),
            )
        return self._clients[os.getpid(), url]


def node_url(given: str) -> str:
    """Check one node's URL, and give it its port.

    >>> node_url("https://example.org/qdrant"), node_url("http://example.org")
    ('https://example.org:443/qdrant', 'http://example.org:6333')
    """
    if "@" in given or "?" in given:
        raise UsageError("Leave credentials out of the store's URL, and set QDRANT_API_KEY.")
    try:
        parts = urlsplit(given)
        port = parts.port
        httpx.URL(given)
    except (ValueError, httpx.InvalidURL) as error:
        raise UsageError(f"The store's URL is not valid: {error}") from None
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
        raise UsageError(
            "Each of the store's URLs needs http:// or https:// and a host, as in "
            "http://one:6333,http://two:6333."
        )
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{port or _DEFAULT_PORTS[parts.scheme]}{parts.path}"


def catch_up(client: QdrantClient) -> None:
    """Wait until a node knows of everything that the cluster has decided so far.

    An empty change of aliases passes through the Raft log behind all earlier decisions. Those
    include which replicas have missed a write, so the node then reads only from complete ones.
    """
    client.update_collection_aliases([])
