import io
import shutil
from base64 import b64decode
from collections import Counter

import numpy as np
import pytest
from openapi_spec_validator import validate
from PIL import Image

from lookalike.app.web import schemas
from lookalike.store.embedded.store import EmbeddedStore
from support.command import run, wait_until
from support.pictures import save_picture


def settled(client, path, **params):
    """The answer of a route that works in the background, once it is up to date."""

    def ask():
        answer = client.get(path, params=params).raise_for_status().json()
        return not answer["pending"] and answer

    return wait_until(ask)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"k": 3, "descriptors": "lbp", "distance": "d1"},
        {"weights": "1,4", "distance": "euclidean"},
        {"where": ["label=moss,sky", "folder!=sky"]},
        {"region": "8,4,40,30"},
        {"offset": 2, "max_distance": 0.8},
        {"rerank": "diffusion"},
        {"like": ["moss/1.png", "moss/2.png"], "unlike": ["coral/1.png"]},
    ],
    ids=lambda fields: "+".join(fields) or "plain",
)
def test_search_answers_as_the_command_does(client, store, album, tmp_path, monkeypatch, fields):
    monkeypatch.chdir(tmp_path)
    query = save_picture(tmp_path / "query.jpg", 99)
    fields = {
        name: [str(album / each) for each in value] if name.endswith("like") else value
        for name, value in fields.items()
    }
    options = [
        word
        for name, values in fields.items()
        for value in np.atleast_1d(values)
        for word in ("-k" if name == "k" else f"--{name.replace('_', '-')}", value)
    ]
    files = {"image": ("query.jpg", query.read_bytes())}
    answer = client.post("/api/search", files=files, data=fields).json()
    assert answer == run("search", "query.jpg", "--store", store, "--json", *options).json
    assert schemas.Hits(**answer).hits


def test_an_indexed_image_is_searched_by_id_or_key(client, album):
    by_id = client.post("/api/search", data={"id": str(album / "sky/3.png")}).json()
    first = by_id["hits"][0]
    assert (first["id"], first["distance"]) == (str(album / "sky/3.png"), 0)
    assert client.post("/api/search", data={"id": first["key"]}).json() == by_id


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": 0}, "k: "),
        ({"k": 1001}, "k: "),
        ({"kk": 3}, "kk: "),
        ({"id": "also"}, "either"),
        ({"distance": "chi"}, "Did you mean 'chi2'?"),
        ({"descriptors": "lpb"}, "Did you mean 'lbp'?"),
        ({"weights": "1"}, "one weight for each"),
        ({"weights": "nan,1"}, "Weights"),
        ({"where": "colour=red"}, "Unknown filter key"),
        ({"where": "label=" + "a" * 5000}, "at most 4096 characters"),
        ({"region": "1,2,3"}, "left,top,width,height"),
        ({"region": "0,0,500,500"}, "Cannot read mine.png: the region"),
        ({"rerank": "magic"}, "diffusion"),
    ],
)
def test_a_wrong_search_is_told_its_cause(client, album, fields, cause):
    files = {"image": ("mine.png", (album / "sky/0.png").read_bytes())}
    answer = client.post("/api/search", files=files, data=fields)
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize("path", ["/api/search", "/api/preview"])
@pytest.mark.parametrize("kept", [0, 4, 2000])
def test_a_broken_upload_is_named(client, album, path, kept):
    data = (album / "sky/0.png").read_bytes()[:kept]
    answer = client.post(path, files={"image": ("mine.png", data)})
    assert answer.status_code == 400
    assert answer.json()["detail"].startswith("Cannot read mine.png: ")


def test_a_preview_is_upright_and_a_jpeg(client):
    exif, sideways = Image.Exif(), io.BytesIO()
    exif[274] = 6
    Image.new("RGB", (1600, 800)).save(sideways, "WEBP", exif=exif)
    answer = client.post("/api/preview", files={"image": sideways.getvalue()}).json()
    with Image.open(io.BytesIO(b64decode(answer["thumbnail"].partition(",")[2]))) as shown:
        assert (answer["size"], shown.size, shown.format) == ([800, 1600], (384, 768), "JPEG")


def test_pages_hold_each_image_of_a_label_once(client, album):
    ids, start = [], {}
    while True:
        page = client.get("/api/images", params={"label": "moss", "limit": 7, **start}).json()
        ids += [image["id"] for image in page["images"]]
        if not page["next"]:
            break
        start = {"start": page["next"]}
    assert sorted(ids) == sorted(map(str, album.glob("moss/*")))


def test_labels_are_counted_filed_and_found(build, serve, tmp_path):
    labels = ["b10", "b9", "b9", "A, or B", "c"]
    for number, label in enumerate(labels):
        save_picture(tmp_path / "in" / label / f"{number}.png", number)
    save_picture(tmp_path / "in/unlabelled.png", 9)
    client = serve(build(tmp_path / "in", tmp_path / "store"))

    counts = {each["label"]: each["images"] for each in settled(client, "/api/labels")["labels"]}
    assert counts == Counter(labels)
    assert list(counts) == ["A, or B", "b9", "b10", "c"]
    found = settled(client, "/api/labels", containing="B", limit=1)
    assert (found["total"], len(found["labels"])) == (3, 1)
    assert len(client.get("/api/images", params={"label": "A, or B"}).json()["images"]) == 1


def test_duplicates_come_a_page_at_a_time(copies_client):
    pages = [settled(copies_client, "/api/duplicates", offset=at, limit=10) for at in (0, 10, 20)]
    assert [(len(page["groups"]), page["total"]) for page in pages] == [(10, 14), (4, 14), (0, 14)]
    names = {
        frozenset(hit["id"].rpartition("/")[2] for hit in group["hits"])
        for page in pages
        for group in page["groups"]
    }
    assert names == {frozenset([f"{n}.png", f"{n} copy.png"]) for n in range(1, 15)}


def test_a_search_neither_counts_nor_scans(client, album, monkeypatch):
    def search():
        return client.post("/api/search", files={"image": (album / "sky/0.png").read_bytes()})

    expected = search().json()
    for method in ("count", "page"):
        monkeypatch.setattr(EmbeddedStore, method, None)
    assert search().json() == expected


def test_the_schema_is_valid_and_the_reference_covers_it(client):
    document = client.get("/openapi.json").json()
    validate(document)
    page = client.get("/docs").text
    assert {"/api/search", "/healthz", "/readyz"} <= document["paths"].keys()
    assert all(f"<code>{path}</code>" in page for path in document["paths"])
    assert "<code>year&gt;=2020</code>" in page
    assert "://" not in page


def test_the_server_is_ready_once_there_is_an_index(build, serve, album, tmp_path):
    client = serve(tmp_path / "store")
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    answer = client.post("/api/search", files={"image": (album / "sky/0.png").read_bytes()})
    assert answer.status_code == 503
    assert "lookalike index" in answer.json()["detail"]
    assert not (tmp_path / "store").exists()

    build(album / "sky", tmp_path / "store")
    assert client.get("/readyz").status_code == 200
    assert client.get("/api/index").json()["images"] == 24


def test_changes_and_a_rebuild_show_without_a_restart(place, serve, album, tmp_path):
    folder = shutil.copytree(album / "sky", tmp_path / "in/sky").parent
    place.index(folder)
    client = serve(place.store, place.name)
    assert settled(client, "/api/labels")["total"] == 1

    new = save_picture(folder / "moss/new.png", 1, "moss")
    for name in ("0.png", "1.png"):
        (folder / "sky" / name).unlink()
    place.reindex()
    hits = client.post("/api/search", files={"image": new.read_bytes()}).json()["hits"]
    assert hits[0]["id"] == str(new)
    assert client.post("/api/search", data={"id": str(folder / "sky/0.png")}).status_code == 404
    assert client.get("/api/index").json()["images"] == 23
    assert [each["images"] for each in settled(client, "/api/labels")["labels"]] == [1, 22]

    place.reindex(descriptors="hsv", rebuild=True)
    assert [each["name"] for each in client.get("/api/index").json()["descriptors"]] == ["hsv"]
    assert client.post("/api/search", data={"id": str(new)}).json()["hits"][0]["id"] == str(new)
