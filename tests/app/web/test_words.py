"""Searching by words, through the API and the page."""

import pytest

from lookalike.search import Searcher, Text
from support.pictures import tinted_folder

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def tinted_store(plugin, build, tmp_path):
    return build(tinted_folder(tmp_path.resolve() / "tinted"), tmp_path / "store", "tint,lbp")


def test_the_api_answers_words_as_python_does(serve, tinted_store):
    client = serve(tinted_store)
    with Searcher(tinted_store) as searcher:
        expected = searcher.search(Text("red"), unlike=Text("green"))
        steered = searcher.search(expected[0], like=Text("blue"))
    form = {"text": "red", "unlike_text": "green"}
    assert client.post("/api/search", data=form).json() == expected.to_json()
    form = {"text": "blue", "id": expected[0].key}
    assert client.post("/api/search", data=form).json() == steered.to_json()
    refused = client.post("/api/search", data={"text": " "})
    assert refused.status_code == 400
    assert "The text is empty" in refused.json()["detail"]


def test_the_page_has_a_search_box_only_if_words_are_understood(
    browser, serve, tinted_store, client
):
    with browser.new_page() as page:
        page.goto(str(client.base_url))
        expect(page.locator(".card").first).to_be_visible(timeout=60_000)
        expect(page.get_by_role("searchbox", name="Search by words")).to_be_hidden()

        page.goto(str(serve(tinted_store).base_url))
        box = page.get_by_role("searchbox", name="Search by words")
        box.fill("<b>a</b> green one")
        box.press("Enter")
        expect(page.locator(".query h1")).to_have_text("<b>a</b> green one")
        first = page.locator(".results .card").first
        expect(first).to_contain_text("green", timeout=60_000)
        first.locator("a").first.click()
        expect(page.locator(".query img").first).to_be_visible()
        expect(box).to_have_value("")
