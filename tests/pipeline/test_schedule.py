import json
import signal
from datetime import datetime

import pytest

from lookalike.pipeline.schedule import next_time
from support.command import run, wait_until
from support.forks import Fork
from support.pictures import save_picture


def test_reindex_works_from_any_folder(embedded, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    embedded.index("photos", "hsv", max_side=32)
    monkeypatch.chdir(photos / "sky")
    save_picture(photos / "sky/new.png", 0)
    line = run("reindex", *embedded.options).json
    assert (line["added"], line["unchanged"], line["error"]) == (1, 24, None)


def test_a_schedule_outlives_a_failed_run_and_stops_on_sigterm(embedded, photos):
    embedded.index(photos, "hsv")
    away = photos.rename(photos.with_name("away"))
    with Fork("reindex", "--every", "0.2s", *embedded.options) as schedule:

        def lines():
            return list(map(json.loads, schedule.result.out.split("\n")[:-1]))

        assert str(photos) in wait_until(lines)[0]["error"]
        save_picture(away / "sky/new.png", 0)
        away.rename(photos)
        wait_until(lambda: any(line["added"] == 1 for line in lines()))
        schedule.signal(signal.SIGTERM)
        result = schedule.finish()
    assert (result.code, result.err) == (0, "Stopped.\n")
    assert embedded.count() == 25


def test_cron_names_the_next_matching_time():
    friday = datetime(2025, 1, 3, 3, 0)
    assert next_time("0 3 * * *", friday) == datetime(2025, 1, 4, 3, 0)
    assert next_time("*/15 9 * * mon", friday) == datetime(2025, 1, 6, 9, 0)


@pytest.mark.parametrize(
    "options",
    [["--every", "15"], ["--every", "0s"], ["--cron", "0 3 * *"], ["--every", "1h", "--cron", "*"]],
)
def test_a_schedule_that_cannot_be_read_is_wrong_usage(embedded, options):
    result = run("reindex", *options, *embedded.options)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
