import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of benchmark sets and format samples, which are not part of the project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LOOKALIKE_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("set LOOKALIKE_TEST_DATA to the folder of benchmark images")
    return folder.resolve()
