import shutil
import subprocess
import sys

import pytest

from lookalike.core.errors import NoIndexError
from lookalike.store import turns
from support.forks import Fork
from support.pictures import picture

HOLDER = """
import pathlib, sys, time
from lookalike.store.turns import Turns
with Turns(pathlib.Path(sys.argv[1]), lambda: None).busy("building the search graph"):
    print(flush=True)
    time.sleep(1)
"""


def test_a_waiter_is_told_what_it_waits_for(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(turns, "_PATIENCE", 0.05)
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, tmp_path], stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        mine = turns.Turns(tmp_path, lambda: None)
        with mine.hold():
            mine.release()
    assert caplog.messages[0] == "Waiting for another process, which is building the search graph."


def test_an_open_searcher_follows_a_store_that_is_deleted_and_made_again(embedded, photos):
    embedded.index(photos)
    with embedded.searcher() as searcher:
        shutil.rmtree(embedded.store)
        with Fork("index", photos / "sky", "--descriptors", "hsv", *embedded.options) as indexer:
            assert indexer.finish().code == 0
        assert len(searcher.search(picture(0))) == 8
        searcher.close()
        shutil.rmtree(embedded.store)
        with pytest.raises(NoIndexError):
            searcher.search(picture(0))
