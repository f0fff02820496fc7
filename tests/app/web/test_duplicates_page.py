"""Choosing, exporting and cancelling, through the API and in a browser."""

import csv
import io
import threading
from pathlib import Path

import pytest

from lookalike.search.duplicates import finder
from support.command import wait_until
from support.copies import indexed, photograph

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

LABEL = "=A label that is far too long to fit on one line of a card"


@pytest.fixture
def served(serve, tmp_path):
    """A picture, and a smaller copy under a long label."""
    pictures = {"a/best.png": photograph(0), f"{LABEL}/small.jpg": photograph(0).resize((200, 150))}
    indexed(tmp_path, pictures).close()
    return serve(tmp_path / "store")


def choices(text):
    return {Path(row["uri"]).name: row["choice"] for row in csv.DictReader(io.StringIO(text))}


def test_no_export_leaves_a_group_with_nothing(served):
    def export(**fields):
        return served.post("/api/duplicates/export", data=fields)

    assert "not been found yet" in export().json()["detail"]
    [group] = wait_until(lambda: served.get("/api/duplicates").json()["groups"])
    best, small = group["hits"]
    assert choices(export().text) == {"best.png": "keep", "small.jpg": "delete"}
    assert f",'{LABEL}," in export().text
    swapped = export(keep=small["key"], delete=best["key"])
    assert choices(swapped.text) == {"best.png": "delete", "small.jpg": "keep"}
    assert export(delete=best["key"]).status_code == 400
    Path(best["uri"]).unlink()
    assert "Nothing would be left of group 1" in export().json()["detail"]


def test_cancelling_choosing_and_exporting_on_a_phone(served, browser, monkeypatch):
    go_on, find_suspects = threading.Event(), finder.find_suspects
    monkeypatch.setattr(finder, "find_suspects", lambda *a: go_on.wait(60) and find_suspects(*a))
    with browser.new_page(viewport={"width": 360, "height": 740}) as page:
        page.goto(f"{served.base_url}?duplicates=1")
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("heading", name="Cancelled")).to_be_visible()
        go_on.set()
        answer = served.get("/api/duplicates").json()
        assert (answer["cancelled"], answer["pending"], answer["total"]) == (True, False, 0)

        page.get_by_role("button", name="Look again").click()
        best, small = page.locator(".card").first, page.locator(".card").last
        expect(best).to_contain_text("Best")
        expect(small).to_contain_text("200 × 150")
        expect(small.locator(".relation")).to_have_text("resized")
        assert small.locator(".label").evaluate("label => label.scrollWidth <= label.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        small.get_by_label("Keep").check()
        page.reload()
        expect(page.get_by_text("Not kept: 0 images")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export choices").click()
        assert set(choices(download.value.path().read_text()).values()) == {"keep"}
