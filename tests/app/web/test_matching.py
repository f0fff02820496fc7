"""`POST /api/match`, and "Same picture" in a real browser."""

import numpy as np
import pytest
from PIL import Image

from support.scenes import CORNERS, page, placed, scene, scene_folder

PLACE = CORNERS + np.array([250, 180])


@pytest.fixture(scope="module")
def matching(serve_for_good, build, tmp_path_factory):
    """A client of an index with keypoints, and a page of text that holds one of its pictures."""
    folder = tmp_path_factory.mktemp("matching")
    Image.fromarray(placed(scene(3), PLACE, page(0, (700, 500)))).save(folder / "query.png")
    store = build(scene_folder(folder / "scenes", 4), folder / "store", "default")
    return serve_for_good(store), folder / "query.png"


def test_the_api_outlines_a_hit_and_takes_filters_and_ids(matching):
    client, query = matching
    files = {"image": ("query.png", query.read_bytes())}
    answer = client.post("/api/match", files=files).json()
    (hit,) = answer["hits"]
    assert (answer["query"], answer["size"], hit["id"][-5:]) == ("query.png", [700, 500], "3.png")
    np.testing.assert_allclose(hit["in_query"], PLACE, atol=3)
    filtered = client.post("/api/match", files=files, data={"where": "label=even"}).json()
    assert not filtered["hits"] and "filter" in filtered["reason"]
    by_id = client.post("/api/match", data={"id": hit["key"]}).json()
    assert [each["id"] for each in by_id["hits"]] == [hit["id"]]
    # An id is never read as a path on the server.
    assert client.post("/api/match", data={"id": str(query)}).is_client_error


def test_an_index_without_keypoints_offers_no_matching(client):
    about = client.get("/api/index").json()
    assert (about["can_match"], list(about["rerankers"])) == (False, ["diffusion"])
    key = client.get("/api/images").json()["images"][0]["key"]
    assert "--descriptors keypoints" in client.post("/api/match", data={"id": key}).json()["detail"]


def test_the_page_draws_the_outline_where_the_picture_is(matching, browser):
    client, query = matching
    with browser.new_page() as tab:
        tab.set_default_timeout(60_000)
        tab.goto(str(client.base_url))
        tab.locator(".card").first.wait_for()
        tab.locator("input[type=file]").set_input_files(query)
        assert "3.png" in tab.locator(".same .card:has(polygon)").inner_text()
        picture = tab.locator(".picker img").bounding_box()
        drawn = tab.locator(".picker polygon").bounding_box()
        centre = [
            (drawn[start] + drawn[side] / 2 - picture[start]) / picture[side]
            for start, side in (("x", "width"), ("y", "height"))
        ]
        np.testing.assert_allclose(centre, PLACE.mean(0) / (700, 500), atol=0.01)
