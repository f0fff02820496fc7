"""The listening socket, and the HTTP server on it."""

import os
import socket
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from ...core.errors import LookalikeError, UsageError
from .guard import is_loopback


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Open the socket, unless it would show the index to other machines with no token."""
    try:
        places = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"--host takes an address of this machine, not {host!r}.") from None
    family, *_, address = min(places, key=lambda place: place[0] != socket.AF_INET)
    if not token and not is_loopback(str(address[0])):
        raise UsageError(
            f"Other machines can reach {host}, so it needs a token. Set LOOKALIKE_TOKEN to a "
            "long random secret, such as the output of `openssl rand -hex 24`."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise LookalikeError(
            f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0).lower()}. "
            "Choose another --port or --host."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, an answer can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds the socket."""
    host, port, *_ = listener.getsockname()
    if ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def http_server(app: ASGIApp) -> uvicorn.Server:
    """A server that logs failures and no requests, whose addresses could hold anything."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than proxies keep theirs, so that they close first.
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
