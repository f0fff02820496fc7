"""The Audit and Map pages and the audit's report, in a browser of a phone's size."""

import pytest

from lookalike.audit import audit, write_report
from lookalike.search import Searcher
from support.faulty import PLANTED, faulty_folder

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
FITS = "document.documentElement.scrollWidth <= 360"


def test_the_pages_show_the_findings_and_keep_labels_as_text(browser, build, serve, tmp_path):
    folder = faulty_folder(tmp_path / "faulty")
    for split in ("train", "test"):
        (folder / split / "sky").rename(folder / split / MARKUP)
    store = build(folder, tmp_path / "store", "covariance,hsv,thumbnail")
    client, faults = serve(store), []
    page = browser.new_page(base_url=str(client.base_url), viewport={"width": 360, "height": 740})
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)

    page.goto("?audit=all")
    expect(page.locator(".finding")).to_have_count(len(PLANTED))
    assert page.evaluate(FITS)
    page.get_by_role("link", name="1 mislabelled").click()
    expect(page.locator(".finding p")).to_have_text(
        [f"It is labelled “coral”, but looks more like “{MARKUP}”."]
    )
    assert client.get("/api/audit", params={"issue": "odd"}).status_code == 400

    page.get_by_role("link", name="Map", exact=True).click()
    expect(page.locator(".mosaic a")).to_have_count(45)
    page.locator(".cluster").first.click()
    largest = client.get("/api/map").json()["clusters"][0]["images"]
    expect(page.locator(".mosaic .dimmed")).to_have_count(45 - largest)
    assert page.evaluate(FITS)

    with Searcher(store) as searcher:
        page.goto(write_report(audit(searcher), tmp_path).as_uri())
    expect(page.locator("#mislabelled .finding p")).to_contain_text(MARKUP)
    assert page.evaluate(FITS)
    page.close()
    assert not faults
