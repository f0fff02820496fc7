"""The pages, in a real browser. The API is the oracle for what they show."""

import re
from base64 import b64encode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.pictures import save_picture

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
GIVE_FILE = """([kind, base64]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], "given.png"));
  const event = kind === "paste"
    ? new ClipboardEvent(kind, { clipboardData: files, bubbles: true })
    : new DragEvent(kind, { dataTransfer: files, bubbles: true, cancelable: true });
  document.body.dispatchEvent(event);
}"""


@pytest.fixture
def visit(browser, client):
    """Open a page, which must raise no error and ask nothing of any other server."""
    pages, faults = [], []

    def visit(path="", server=client, **options):
        home = str(server.base_url)
        pages.append(page := browser.new_page(base_url=home, reduced_motion="reduce", **options))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.goto(path)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def key(client):
    return client.get("/api/images", params={"label": "moss"}).json()["images"][0]["key"]


@pytest.fixture
def expect_hits(client):
    """Wait until a list shows what the API answers to these fields, in order."""

    def expect_hits(within, image=None, **fields):
        files = image and {"image": image.read_bytes()}
        hits = client.post("/api/search", data={"k": 30, **fields}, files=files).json()["hits"]
        names = [re.compile(f"^{hit['label']}.+{hit['id'].rpartition('/')[2]}$") for hit in hits]
        expect(within.locator(".results .caption")).to_have_text(names)
        return hits

    return expect_hits


def test_browsing_by_label_and_going_back(visit, expect_hits):
    page = visit()
    cards = page.locator(".card")
    expect(cards).to_have_count(60)
    page.get_by_role("button", name="Show more").click()
    expect(cards).to_have_count(72)
    page.get_by_role("link", name="sky 24", exact=True).click()
    expect(page.locator(".card .label")).to_have_text(["sky"] * 24)

    first = cards.nth(2).get_attribute("data-key")
    cards.nth(2).click()
    hits = expect_hits(page, id=first)
    shown = page.locator(".distance").all_inner_texts()
    assert list(map(float, shown)) == pytest.approx([hit["distance"] for hit in hits], rel=0.01)

    cards.last.scroll_into_view_if_needed()
    cards.last.click()
    expect_hits(page, id=hits[-1]["key"])
    page.go_back()
    expect_hits(page, id=first)
    expect(cards.last).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_role("heading", name="sky")).to_be_visible()


def test_choosing_dropping_and_pasting(visit, expect_hits, tmp_path):
    page = visit()
    chosen = save_picture(tmp_path / "chosen.pgm", 1, "sky")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search by picture").click()
    chooser.value.set_files(chosen)
    expect_hits(page, chosen)
    expect(page.locator(".picker img")).to_have_js_property("naturalWidth", 64)

    page.evaluate(GIVE_FILE, ["dragover", ""])
    expect(page.get_by_text("Drop the picture")).to_be_visible()
    for kind, label in [("drop", "moss"), ("paste", "coral")]:
        given = save_picture(tmp_path / f"{kind}.png", 2, label)
        page.evaluate(GIVE_FILE, [kind, b64encode(given.read_bytes()).decode()])
        expect_hits(page, given)
    expect(page.get_by_text("Drop the picture")).to_be_hidden()

    page.evaluate(GIVE_FILE, ["drop", b64encode(b"no picture").decode()])
    expect(page.get_by_role("alert")).to_contain_text("Cannot read given.png")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Choose, drop or paste it again")


def test_dragging_a_region(visit, key, expect_hits):
    page = visit(f"?image={key}")
    box = page.locator(".picker").bounding_box()

    def move_to(x, y):
        page.mouse.move(box["x"] + box["width"] * x / 64, box["y"] + box["height"] * y / 48)

    move_to(40, 30)
    page.mouse.down()
    move_to(8, 6)
    page.mouse.up()
    expect(page).to_have_url(re.compile("region=8,6,32,24"))
    expect_hits(page, id=key, region="8,6,32,24")
    page.get_by_role("button", name="Use the whole picture").click()
    expect_hits(page, id=key)


def test_settings_are_compared_and_shared_by_their_address(visit, key, expect_hits):
    page = visit(f"?image={key}")
    page.get_by_role("slider", name="Weight of lbp").fill("3")
    page.get_by_role("button", name="Compare").click()
    second = page.locator(".column").last
    second.get_by_role("checkbox", name="hsv").uncheck()
    second.get_by_label("Distance").select_option("d1")
    second.get_by_label("Rerank").select_option("diffusion")
    second.get_by_label("Filter").fill("label!=sky; folder=moss,coral")
    second.get_by_label("Filter").press("Enter")

    other = {"descriptors": "lbp", "distance": "d1", "rerank": "diffusion", "where": "label!=sky"}
    for each in (page, visit(page.url)):
        left = expect_hits(each.locator(".column").first, id=key, weights="3,1")
        right = expect_hits(each.locator(".column").last, id=key, **other)
        in_one = {hit["key"] for hit in left} ^ {hit["key"] for hit in right}
        expect(each.locator(".differs")).to_have_count(len(in_one))


def test_the_settings_start_at_the_index_s_own_weights(visit, copies_client):
    descriptors = copies_client.get("/api/index").json()["descriptors"]
    key = copies_client.get("/api/images").json()["images"][0]["key"]
    page = visit(f"?image={key}", copies_client)
    shown = [f"{each['name']}×{each['weight']:.1f}" for each in descriptors if each["weight"]]
    expect(page.locator(".descriptor:visible:has(:checked)")).to_have_text(shown)

    def hits(**fields):
        return copies_client.post("/api/search", data={"id": key, **fields}).json()

    assert hits(weights=",".join(str(each["weight"]) for each in descriptors)) == hits()


def test_marking_and_refining(visit, key, expect_hits):
    page = visit(f"?image={key}")
    hits = expect_hits(page, id=key)
    page.locator(".card").nth(28).get_by_role("button", name="More like this").click()
    page.locator(".card").nth(1).get_by_role("button", name="Less like this").click()
    page.get_by_role("button", name="Refine").click()
    assert expect_hits(page, id=key, like=hits[28]["key"], unlike=hits[1]["key"]) != hits
    expect(page.locator(".examples button")).to_have_count(2)
    page.get_by_role("button", name="Clear").click()
    expect_hits(page, id=key)


def test_the_keyboard_alone(visit, expect_hits):
    page = visit()
    expect(page.locator(".card")).to_have_count(60)
    page.get_by_role("button", name="Skip to the images").press("Enter")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".card a").nth(1)).to_be_focused()
    page.keyboard.press("ArrowDown")
    key = page.locator(".card:focus-within").get_attribute("data-key")
    page.keyboard.press("Enter")
    expect_hits(page, id=key)

    for press in ("Tab", "ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(press)
    expect(page).to_have_url(re.compile("region=20,12,32,27"))
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("region"))
    expect_hits(page, id=key)

    page.locator(".card a").nth(1).focus()
    for press in ("Tab", "Space"):
        page.keyboard.press(press)
    page.get_by_role("button", name="Refine").press("Enter")
    expect(page).to_have_url(re.compile("like="))
    expect(page.locator(":focus")).to_have_count(1)


def test_paging_through_duplicates(visit, copies_client):
    page = visit(server=copies_client)
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator(".group")).to_have_count(12)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".group .card")).to_have_count(4)
    page.go_back()
    expect(page.get_by_text("Page 1 of 2")).to_be_visible()


def test_loading_empty_and_failed_searches(visit, key, expect_hits):
    page, held = visit(), []
    page.route("**/api/search", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/search"):
        page.goto(f"?image={key}")
    expect(page.get_by_role("heading", name="Searching")).to_be_visible()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")
    page.get_by_role("button", name="Try again").click()
    expect_hits(page, id=key)

    for text, told in [("label=none", "No image passes"), ("hue=1", "Unknown filter key 'hue'")]:
        page.get_by_label("Filter").first.fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_text(told)).to_be_visible()
    page.goto("?image=00000000-0000-0000-0000-000000000000")
    expect(page.get_by_role("alert")).to_contain_text("The index has no image")


def test_an_open_page_follows_the_index(visit, serve, build, tmp_path):
    page = visit(server=serve(tmp_path / "store"))
    expect(page.get_by_role("heading", name="No index yet")).to_be_visible()
    save_picture(tmp_path / "in/0.png", 0)
    build(tmp_path / "in", tmp_path / "store")
    expect(page.locator(".card")).to_have_count(1)
    save_picture(tmp_path / "in/1.png", 1, "sky")
    build(tmp_path / "in", tmp_path / "store")
    expect(page.locator("#overview")).to_have_text("2 images")
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator(".card")).to_have_count(2)


def test_labels_and_names_stay_text(visit, serve, build, album, tmp_path):
    markup = """<img class="planted" src=x onerror=alert(1)>"';&amp;,"""
    rows = [{"id": markup + n, "label": markup, "note": markup} for n in "12"]
    image = (album / "sky/0.png").read_bytes()
    table = pa.Table.from_pylist([row | {"image": image} for row in rows])
    pq.write_table(table, tmp_path / "shard.parquet")
    page = visit(server=serve(build(tmp_path / "shard.parquet", tmp_path / "store")))

    for link in (".labels li:last-child a", ".card:first-child a", "#to-duplicates"):
        page.locator(link).click()
        expect(page.locator(".card .label")).to_have_text([markup] * 2)
        expect(page.locator(".planted")).to_have_count(0)
    page.go_back()
    expect(page.locator(".query dd")).to_have_text([markup, "64 × 48", markup])
    page.get_by_label("Filter").first.fill(page.locator("datalist option").first.text_content())
    with page.expect_response("**/api/search") as filtered:
        page.keyboard.press("Enter")
    assert len(filtered.value.json()["hits"]) == 2


def test_signing_in_keeps_the_address(visit, serve, store, key, expect_hits):
    page = visit(f"?image={key}", serve(store, token="sesame"))
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    page.get_by_label("token").fill("sesame")
    page.keyboard.press("Enter")
    expect_hits(page, id=key)
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 64)
    assert "sesame" not in str(page.context.cookies())


def test_every_page_fits_a_phone(visit, key):
    page = visit(**PHONE)
    for path in ("./", "docs", f"?image={key}", f"?image={key}&compare=1"):
        page.goto(path)
        expect(page.locator(".card, table").first).to_be_visible()
        for summary in page.locator(".settings summary:visible").all():
            summary.tap()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".picker img").bounding_box() == page.locator(".picker").bounding_box()
