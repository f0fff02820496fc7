"""Real servers on loopback, each in a thread of the test process."""

import shutil
import threading
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
from PIL import Image

from lookalike.app.web.application import create_app
from lookalike.app.web.server import http_server, listen, url_of
from lookalike.pipeline import index_images
from support.pictures import labelled_folder


def servers():
    with ExitStack() as stack:

        def serve(store, name="images", token=None):
            """Serve a store, and return a client for it."""
            listener = stack.enter_context(listen("127.0.0.1", 0, token))
            server = http_server(create_app(store, name, token))
            thread = threading.Thread(target=server.run, args=([listener],))
            client = httpx.Client(base_url=url_of(listener), timeout=120, trust_env=False)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(client)

        yield serve


serve = pytest.fixture(servers, name="serve")
serve_for_good = pytest.fixture(servers, name="serve_for_good", scope="session")


@pytest.fixture(scope="session")
def build():
    """Index a source, and return the store."""

    def build(source, store, descriptors="lbp,hsv", **options):
        index_images(source, store, descriptors=descriptors, workers=1, **options)
        return store

    return build


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """Three labels of 24 pictures, each 64 × 48."""
    return labelled_folder(tmp_path_factory.mktemp("album"), per_class=24)


@pytest.fixture(scope="session")
def store(build, album, tmp_path_factory):
    return build(album, tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="session")
def client(serve_for_good, store):
    return serve_for_good(store)


@pytest.fixture(scope="session")
def copies_client(build, serve_for_good, tmp_path_factory):
    """Serves 14 pictures with one copy each, and one with none."""

    folder = tmp_path_factory.mktemp("copies")
    random = np.random.default_rng(0)
    for number in range(15):
        blots = Image.fromarray(random.integers(0, 256, (3 + number, 4 + number, 3), np.uint8))
        blots.resize((96, 72)).save(folder / f"{number}.png")
        if number:
            shutil.copy(folder / f"{number}.png", folder / f"{number} copy.png")
    return serve_for_good(build(folder, tmp_path_factory.mktemp("store"), descriptors=None))


@pytest.fixture(scope="session")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (executable := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium")
    return executable


# Not the session's: Playwright keeps an event loop running in this thread, which others need.
@pytest.fixture(scope="module")
def browser(chromium):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
