import os
from pathlib import Path
from secrets import token_hex

import pytest
from hypothesis import settings

from lookalike.descriptors import specs
from lookalike.pipeline import check_index
from lookalike.pipeline.execution import extraction
from lookalike.store import open_store
from support.indexes import Place
from support.networks import conversion_cache  # noqa: F401
from support.pictures import labelled_folder
from support.plugin import ENTRY_POINTS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# What a command prints must not depend on whether Numba's cache is warm.
os.environ["LOOKALIKE_QUIET_COMPILING"] = "1"


@pytest.fixture(scope="session")
def data():
    """The folder of benchmark sets and format samples, which are not part of the project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LOOKALIKE_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("set LOOKALIKE_TEST_DATA to the folder of benchmark images")
    return folder.resolve()


@pytest.fixture(autouse=True)
def _no_store_of_the_developer(monkeypatch):
    monkeypatch.delenv("LOOKALIKE_STORE", raising=False)


@pytest.fixture
def photos(tmp_path):
    """24 pictures in three classes."""
    return labelled_folder(tmp_path.resolve() / "photos")


@pytest.fixture
def decoded(monkeypatch):
    """Has an item for each image that a run has decoded."""
    seen, decode = [], extraction.decode
    monkeypatch.setattr(extraction, "decode", lambda *a: seen.append(1) or decode(*a))
    return seen


@pytest.fixture
def assert_clean(tmp_path):
    """Check that an index equals one that is built in one run from the same sources."""

    def check(place, sources, **options):
        clean = Place(str(tmp_path / f"clean-{token_hex(4)}"))
        clean.index(sources, list(place.info()["descriptors"]), **options)
        assert place.contents() == clean.contents()
        assert not check_index(place.store, name=place.name).faults

    return check


@pytest.fixture
def stand_in():
    from support.qdrant import StandIn

    server = StandIn()
    yield server
    server.stop()


@pytest.fixture
def embedded(tmp_path):
    return Place(str(tmp_path / "store"))


@pytest.fixture
def server(request):
    """An index on the server at `LOOKALIKE_TEST_QDRANT_URL`, or else on the stand-in."""
    url = os.environ.get("LOOKALIKE_TEST_QDRANT_URL") or request.getfixturevalue("stand_in").url
    place = Place(url, f"test-{token_hex(6)}")
    yield place
    with open_store(url) as store:
        for collection in store.collections():
            if collection.startswith(f"lookalike.{place.name}"):
                store.drop(collection)


@pytest.fixture(params=["embedded", "server"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def plugin_path(tmp_path_factory):
    """The folders that, on Python's path, install the descriptors of `support.plugin`."""
    metadata = tmp_path_factory.mktemp("site") / "shades-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shades\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    return [str(metadata.parent), str(Path(__file__).parent)]


@pytest.fixture
def plugin(plugin_path, monkeypatch):
    """Install those descriptors here, and in the processes that a test starts."""
    monkeypatch.syspath_prepend(plugin_path[0])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(plugin_path))
    specs._plugins.cache_clear()
    yield
    specs._plugins.cache_clear()
