"""Object stores and web servers."""

import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import SourceError
from lookalike.core.reading.files import read_bytes, read_many
from support.command import run
from support.encoding import encoded
from support.listings import listed, rows
from support.pictures import picture
from support.s3 import KEY, SECRET, serving_bucket

IMAGES = [encoded(picture(seed)) for seed in range(40)]


@pytest.fixture(scope="module")
def server():
    with serving_bucket() as bucket:
        for number, image in enumerate(IMAGES):
            bucket.put(f"many/{number:02}.png", image)
        yield bucket


@pytest.fixture
def bucket(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOOKALIKE_STORE", raising=False)
    server.reset()
    return server


def shard(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def index(source):
    return run("index", source, "--descriptors", "lbp", "--json")


def test_a_prefix_is_kept_current_and_no_credential_is_stored(bucket):
    keys = ["cats/a b+é.png", "cats/[1]%20#.png", "dogs/no extension", "dogs/._hidden.png"]
    for key, image in zip(keys, IMAGES, strict=False):
        bucket.put(f"photos/{key}", image)
    for key in ("photos/cats/", "photos/empty.jpg", "photos-other/a.png"):
        bucket.put(key, b"")
    first = index(f"{bucket.url}/photos")
    assert (first.json["added"], first.json["failed"]) == (3, 1)
    assert "empty.jpg: the file is empty" in first.err

    bucket.put(f"photos/{keys[0]}", IMAGES[9])
    bucket.client.delete_object(Bucket="pictures", Key=f"photos/{keys[2]}")
    second = index(f"{bucket.url}/photos/").json
    assert [second[key] for key in ("updated", "removed", "unchanged")] == [1, 1, 1]
    Path("query.png").write_bytes(IMAGES[9])
    hit = run("search", "query.png", "--json").json["hits"][0]
    assert (hit["uri"], hit["label"]) == (f"{bucket.url}/photos/{keys[0]}", "cats")
    stored = (path.read_bytes() for path in Path(".lookalike").rglob("*") if path.is_file())
    assert not any(KEY.encode() in each or SECRET.encode() in each for each in stored)


def test_reads_overlap_and_take_one_request_each(bucket):
    bucket.latency = 0.2
    uris = [f"{bucket.url}/many/{number:02}.png" for number in range(40)]
    assert list(read_many(uris, 60)) == IMAGES
    assert len(bucket.requests) == 40 and bucket.most_at_once > 4


def test_a_list_looks_its_files_up_in_bulk(bucket):
    lines = ["path", *(f"../many/{number:02}.png" for number in range(41))]
    bucket.put("lists/all.csv", "\n".join(lines).encode())
    found = listed(f"{bucket.url}/lists/all.csv")
    assert len(bucket.requests) < 15
    in_folder = listed(f"{bucket.url}/many").rows
    assert [(r.uri, r.stamp) for r in found.rows] == [(r.uri, r.stamp) for r in in_folder]
    assert [each.cause for each in found.failures] == ["no such file"]


def test_small_and_large_shards(bucket):
    large = [np.random.default_rng(seed).bytes(100_000) for seed in range(20)]
    bucket.put("shards/9.parquet", shard(image=large))
    for number in range(5):
        bucket.put(f"shards/{number}.parquet", shard(image=IMAGES[number : number + 1]))
    records = listed(f"{bucket.url}/shards/*.parquet").rows
    assert list(read_many([each.uri for each in records], 60)) == IMAGES[:5] + large


def test_a_manifest_can_be_written_to_a_bucket(bucket):
    out = f"{bucket.url}/manifest"
    assert run("manifest", f"{bucket.url}/many", "--out", out, "--shard-size", 30).code == 0
    assert rows(out) == rows(f"{bucket.url}/many")


def test_a_read_that_hangs_meets_the_deadline(bucket, monkeypatch):
    for name in ("fine.png", "stuck.png"):
        bucket.put(f"slow/{name}", IMAGES[0])
    bucket.put("stuck.parquet", shard(image=IMAGES[:1]))
    listed(f"{bucket.url}/slow")
    monkeypatch.setenv("LOOKALIKE_READ_SECONDS", "2")
    bucket.stuck = ("stuck.png", "stuck.parquet")
    result = index(f"{bucket.url}/slow")
    assert (result.json["added"], result.json["failed"]) == (1, 1)
    assert "stuck.png: no answer within" in result.err
    with pytest.raises(SourceError, match="no answer within"):
        listed(f"{bucket.url}/*.parquet")
    bucket.stuck = None
    assert index(f"{bucket.url}/slow").json["added"] == 1


@pytest.mark.parametrize(
    "url", ["s3://pictures/nothing", "s3://no-such-bucket/photos", "s3://no-such-bucket"]
)
def test_a_missing_place_is_one_sentence(bucket, url):
    with pytest.raises(SourceError, match="does not exist"):
        listed(url)


def test_a_web_server_that_ignores_ranges(tmp_path):
    large = [np.random.default_rng(seed).bytes(100_000) for seed in range(20)]
    (tmp_path / "large.parquet").write_bytes(shard(image=large))
    (tmp_path / "a.png").write_bytes(IMAGES[0])
    (tmp_path / "list.csv").write_text("url,label\na.png,x\ngone.png,y\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{web.server_port}"
        try:
            found, gone = read_many([r.uri for r in listed(f"{site}/list.csv").rows], 60)
            assert (found, str(gone)) == (IMAGES[0], "no such file")
            assert read_bytes(listed(f"{site}/large.parquet").rows[7].uri) == large[7]
        finally:
            web.shutdown()
