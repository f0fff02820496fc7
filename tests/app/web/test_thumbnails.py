import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from lookalike.app.web.thumbnails import Thumbnails
from lookalike.core.entries import Entry
from lookalike.core.errors import MissingFileError
from support.pictures import CLASSES


def flat(colour, size=(64, 48)):
    encoded = io.BytesIO()
    Image.new("RGB", size, colour).save(encoded, "PNG")
    return encoded.getvalue()


def images(client):
    return client.get("/api/images").json()["images"]


def thumbnail(client, image, **options):
    return client.get(f"/api/images/{image['key']}/thumbnail", **options)


def pixels(answer):
    assert answer.headers["content-type"] == "image/jpeg", answer.text
    return np.asarray(Image.open(io.BytesIO(answer.content)), int)


def assert_each_shows_its_label(client):
    shown = {each["label"]: pixels(thumbnail(client, each))[9, 9] for each in images(client)}
    assert shown == {label: pytest.approx(colour, abs=3) for label, colour in CLASSES.items()}


def test_images_embedded_in_parquet(build, serve, tmp_path):
    embedded = [{"bytes": flat(colour), "path": None} for colour in CLASSES.values()]
    table = pa.table({"id": ["a", "b/1", "c"], "label": list(CLASSES), "image": embedded})
    pq.write_table(table, tmp_path / "shard.parquet", row_group_size=2)
    client = serve(build(tmp_path / "shard.parquet", tmp_path / "store"))
    assert_each_shows_its_label(client)
    hits = client.post("/api/search", data={"id": "b/1", "region": "0,0,20,20"}).json()["hits"]
    assert hits[0]["label"] == "moss"


@pytest.fixture
def bucket(monkeypatch):
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    s3fs.S3FileSystem.clear_instance_cache()
    files = s3fs.S3FileSystem()
    files.mkdir("thumbnails")
    yield files
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_images_in_an_object_store(build, serve, bucket, tmp_path):
    bucket.pipe({f"thumbnails/{label}/0.png": flat(colour) for label, colour in CLASSES.items()})
    assert_each_shows_its_label(serve(build("s3://thumbnails", tmp_path / "store")))


def test_a_tile_shows_and_searches_by_its_own_pixels(build, serve, tmp_path):
    colours = list(CLASSES.values())
    (tmp_path / "in").mkdir()
    strip = Image.fromarray(np.array([colours], np.uint8))
    strip.resize((96, 32), Image.Resampling.NEAREST).save(tmp_path / "in/strip.png")
    client = serve(build(tmp_path / "in", tmp_path / "store", tile=32))

    tiles = sorted(images(client), key=lambda tile: tile["region"])
    for tile, colour in zip(tiles, colours, strict=True):
        np.testing.assert_allclose(
            pixels(thumbnail(client, tile)), np.full((32, 32, 3), colour), atol=3
        )
        assert client.get(f"/api/images/{tile['key']}").json()["size"] == [32, 32]
        answer = client.post("/api/search", data={"id": tile["id"], "region": "4,4,20,20"})
        assert answer.json()["hits"][0]["key"] == tile["key"]


def test_a_thumbnail_is_kept_until_its_image_changes(build, serve, tmp_path):
    (path := tmp_path / "in/a.png").parent.mkdir()
    path.write_bytes(flat("white", (1000, 500)))
    client = serve(build(path.parent, tmp_path / "store"))
    [image] = images(client)
    first = thumbnail(client, image)
    known = {"If-None-Match": first.headers["etag"]}
    assert pixels(first).shape == (192, 384, 3)
    assert thumbnail(client, image, headers=known).status_code == 304
    revision = {"revision": client.get("/api/index").json()["revision"]}
    assert "max-age" in thumbnail(client, image, params=revision).headers["cache-control"]

    path.unlink()
    assert thumbnail(client, image).content == first.content
    assert thumbnail(client, image, params={"size": "large"}).status_code == 404
    assert client.get(f"/api/images/{image['key']}").json()["size"] is None

    path.write_bytes(flat("black"))
    build(path.parent, tmp_path / "store")
    changed = thumbnail(client, image, headers=known, params=revision)
    assert pixels(changed).max() == 0
    assert "no-cache" in changed.headers["cache-control"]


def test_the_cache_forgets_the_least_recently_used(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in "abc"]
    for path in paths:
        path.write_bytes(flat("red"))
    a, b, c = (Entry(path.stem, path.stem, str(path)) for path in paths)
    jpeg = Thumbnails().get(a, 32)
    cache = Thumbnails(capacity=2 * len(jpeg))
    for entry in (a, b, a, c):
        cache.get(entry, 32)
    for path in paths:
        path.unlink()
    assert cache.get(a, 32) == cache.get(c, 32) == jpeg
    with pytest.raises(MissingFileError):
        cache.get(b, 32)
