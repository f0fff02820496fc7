import io
import os
import socket

import pytest
from PIL import Image

from lookalike.app.web.uploads import MAX_UPLOAD_BYTES
from support.command import run
from support.pictures import save_picture


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LOCALHOST:8000", 200),
        ("127.0.0.1:1", 200),
        ("[::1]:8000", 200),
        ("example.com", 400),
        ("localhost.example.com", 400),
        ("127.0.0.1.example.com:8000", 400),
        ("[::1", 400),
    ],
)
def test_without_a_token_the_host_must_be_loopback(client, host, status):
    for path in ("/", "/api/index"):
        assert client.get(path, headers={"Host": host}).status_code == status


def test_other_sites_may_link_to_the_page_and_nothing_more(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert client.get("/", headers=link).status_code == 200
    assert client.get("/api/index", headers=link).status_code == 403
    assert client.post("/api/search", headers={"Origin": "http://example.com"}).status_code == 403


def test_an_address_off_loopback_needs_a_token(store, monkeypatch):
    monkeypatch.delenv("LOOKALIKE_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", None)
    result = run("serve", "--host", "0.0.0.0", "--store", store)
    assert result.code == 2
    assert "LOOKALIKE_TOKEN" in result.err


def test_a_token_guards_all_but_the_probes(client, serve, store):
    key = client.get("/api/images").json()["images"][0]["key"]
    guarded = serve(store, token="sesame")
    routes = [
        (method, path.format(key=key))
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        for method in methods
    ]
    routes += [("get", "/"), ("get", "/docs"), ("get", "/openapi.json"), ("post", "/session")]
    for headers in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer"}):
        admitted = {
            path
            for method, path in routes
            if guarded.request(method, path, headers=headers).status_code != 401
        }
        assert admitted == {"/healthz", "/readyz"}
    right = {"Authorization": "Bearer sesame", "Host": "images.example.com"}
    assert guarded.get("/api/index", headers=right).status_code == 200


@pytest.mark.parametrize("field", ["id", "like", "unlike", "image", "descriptors"])
def test_a_path_or_url_in_a_request_is_never_opened(client, album, tmp_path, field):
    private = save_picture(tmp_path / "private.png", 1)
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        url = f"http://127.0.0.1:{bystander.getsockname()[1]}/a.png"
        for name in (str(private), private.as_uri(), os.path.relpath(private), url, "\0"):
            query = {} if field == "image" else {"id": str(album / "sky/0.png")}
            value = f"neural:model={name}" if field == "descriptors" else name
            assert client.post("/api/search", data=query | {field: value}).status_code in (400, 404)
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()


def test_an_id_is_not_resolved_as_a_path(client, album, tmp_path):
    (tmp_path / "link.png").symlink_to(album / "sky/0.png")
    assert client.post("/api/search", data={"id": str(tmp_path / "link.png")}).status_code == 404


def test_an_upload_s_name_is_only_a_name(client, album):
    files = {"image": (str(album / "sky/0.png"), (album / "moss/0.png").read_bytes())}
    assert client.post("/api/search", files=files).json()["hits"][0]["label"] == "moss"


@pytest.mark.parametrize(
    "path",
    [
        "/api/images/00000000-0000-0000-0000-000000000000/thumbnail",
        "/api/images/a.png/thumbnail",
        "/static/%2e%2e/guard.py",
        "/static/..%2fguard.py",
    ],
)
def test_only_indexed_images_and_the_page_s_files_are_served(client, path):
    assert client.get(path).status_code in (400, 404)


@pytest.mark.parametrize("declared", [True, False])
def test_too_many_bytes_are_refused(client, declared):
    head = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    chunks = [head, *[bytes(MAX_UPLOAD_BYTES // 64)] * 64, b"\r\n--x--\r\n"]
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    if declared:
        headers["Content-Length"] = str(sum(map(len, chunks)))
    answer = client.post("/api/search", content=iter(chunks), headers=headers)
    assert answer.status_code == 413
    assert "64 MB" in answer.json()["detail"]


@pytest.mark.parametrize("side", [11_000, 15_000])
def test_too_many_pixels_are_refused_from_the_header(client, side):
    encoded = io.BytesIO()
    Image.new("L", (8, 8)).save(encoded, "JPEG")
    data = encoded.getvalue().replace(b"\x08\x00\x08\x00\x08", b"\x08" + 2 * side.to_bytes(2), 1)
    for path in ("/api/search", "/api/preview"):
        answer = client.post(path, files={"image": data})
        assert answer.status_code == 413
        assert "limit of 120,000,000" in answer.json()["detail"]
