"""`lookalike serve`"""

import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from .. import options
from ..console import say


def serve(
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port to listen on, or 0 for any.")
    ] = 8000,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS",
            help="The address to listen on. Any but loopback needs a token in LOOKALIKE_TOKEN.",
        ),
    ] = "127.0.0.1",
    store: options.Store = options.STORE,
    name: options.Name = options.NAME,
) -> None:
    """Browse and search an index in a web browser, or through a JSON API."""
    from ..web.application import create_app
    from ..web.server import http_server, listen, url_of

    token = os.environ.get("LOOKALIKE_TOKEN", "").strip() or None
    # Uvicorn finishes the requests under way, and then raises the signal again.
    with listen(host, port, token) as listener, suppress(KeyboardInterrupt):
        server = http_server(create_app(store, name, token))
        say(f"Serving {name} at {url_of(listener)} (Ctrl+C stops it)")
        server.run([listener])
