"""The notice that kernels are being compiled."""

import os
import subprocess
import sys

import pytest

# Calls a Numba function of the user's own, which is never cached, and then kernels in two forked
# workers and in their parent.
SCRIPT = """
import os
import numba
from lookalike.core.compiled import kernel

def one(): return 1
def two(): return 2
one.__module__ = two.__module__ = "lookalike.core.compiled"
one, two = kernel(one), kernel(two)

numba.njit(lambda: 0)()
for _ in range(2):
    if not os.fork():
        os._exit(one())
    os.wait()
print(one() + two())
"""


@pytest.fixture
def errors(tmp_path):
    """Run the script with a cache of its own, and return the lines of its standard error."""
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run(quiet):
        settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "LOOKALIKE_QUIET_COMPILING": quiet}
        command = [sys.executable, "-W", "ignore::DeprecationWarning", script]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        assert done.stdout == "3\n", done.stderr
        return done.stderr.splitlines()

    return run


def test_compiling_is_announced_once_and_loading_from_the_cache_is_not(errors):
    [notice] = errors(quiet="")
    assert notice.startswith("Compiling")
    assert errors(quiet="") == []


def test_the_notice_can_be_turned_off(errors):
    assert errors(quiet="1") == []
