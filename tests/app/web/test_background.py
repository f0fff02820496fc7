import threading

import pytest

from lookalike.app.web import background
from lookalike.app.web.background import Background
from support.command import wait_until


def test_slow_work_runs_once_while_the_last_result_is_served(monkeypatch):
    monkeypatch.setattr(background, "_PATIENCE", 0)
    monkeypatch.setattr(background, "_REST", 0)
    work, go_on, calls = Background(), threading.Event(), []

    def slow():
        calls.append(go_on.wait())
        return "new"

    wait_until(lambda: work.latest(1, lambda: "old") == ("old", False))
    try:
        assert [work.latest(2, slow) for _ in range(5)] == [("old", True)] * 5
    finally:
        go_on.set()
    wait_until(lambda: work.latest(2, slow) == ("new", False))
    assert len(calls) == 1


def test_a_failure_is_raised_once_and_then_tried_again():
    work = Background()
    with pytest.raises(ZeroDivisionError):
        wait_until(lambda: work.latest(1, lambda: 1 / 0)[0])
    assert wait_until(lambda: work.latest(1, lambda: "fine")[0]) == "fine"
