import subprocess
import sys

from lookalike.store import turns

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
