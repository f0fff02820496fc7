"""Stores and exports of format 1, as the first release wrote them: see `format_1/write.py`."""

import json
import runpy
import signal
import tarfile
from itertools import count
from pathlib import Path

import pytest

from lookalike.core.errors import StoreError, UsageError
from lookalike.core.spaces import Space
from lookalike.pipeline import check_index
from lookalike.pipeline.execution import extraction
from lookalike.store import open_store
from lookalike.store.base import Layout
from lookalike.store.documents import CATALOG, read_document, write_document
from support.forks import Fork
from support.indexes import Place, counts
from support.pictures import picture

FIXTURE = Path(__file__).with_name("format_1")
WRITER = runpy.run_path(str(FIXTURE / "write.py"))
HITS = json.loads((FIXTURE / "hits.json").read_text())


def unpacked(folder):
    with tarfile.open(FIXTURE / "store.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Place(str(folder / ".lookalike"))


@pytest.fixture
def old(tmp_path):
    return unpacked(tmp_path)


def assert_same_hits(found, expected):
    assert [hit | {"distance": 0} for hit in found] == [hit | {"distance": 0} for hit in expected]
    distances = [hit["distance"] for hit in expected]
    assert [hit["distance"] for hit in found] == pytest.approx(distances, rel=1e-3, abs=1e-5)


def assert_answers_as_before(store):
    found = WRITER["answers"](store)
    assert found.keys() == HITS.keys()
    for name, hits in HITS.items():
        assert_same_hits(found[name], hits)


def test_an_embedded_store_opens_whole_without_its_images(old):
    assert_answers_as_before(old.store)
    assert (old.info()["format"], old.info()["images"]) == (2, 16)
    assert not check_index(old.store).faults


def test_no_byte_of_a_signed_urls_secret_is_left_in_the_files(old):
    def files_with(secret):
        files = (path for path in Path(old.store).rglob("*") if path.is_file())
        return [path for path in files if secret in path.read_bytes()]

    signed = "https://pictures.example/a.jpg?X-Amz-Signature=0p3ns3sam3"
    with open_store(old.store) as store, store.lease("images"):
        for info in read_document(store, "images/catalog")["live"]["collections"].values():
            (key,) = store.page(info["name"], None, 1)[0].keys
            store.update_payloads(info["name"], {key: {"uri": signed}})
        write_document(store, "images/last-run", {"failures": [{"uri": signed}]})
    assert len(files_with(b"0p3ns3sam3")) > 2
    assert "https://pictures.example/a.jpg" in {entry.uri for entry in old.entries().values()}
    assert not files_with(b"0p3ns3sam3")
    assert old.count() == 16
    assert not check_index(old.store).faults


@pytest.fixture
def old_server(old, stand_in):
    with open_store(old.store) as here, open_store(stand_in.url) as there:
        for name in here.collections():
            config = json.loads(
                Path(old.store, "collections", name, "edge_config.json").read_text()
            )
            spaces = [Space(s, each["distance"].lower()) for s, each in config["vectors"].items()]
            pages = {each.name: here.page(name, None, 999, each.name, True)[0] for each in spaces}
            first = pages[spaces[0].name]
            there.create(name, first.vectors.shape[1], spaces, Layout())
            there.upsert(name, first.keys, {s: p.vectors for s, p in pages.items()}, first.payloads)
    return stand_in


def test_so_does_one_on_a_server(old_server):
    assert_answers_as_before(old_server.url)


def test_a_payload_index_of_the_wrong_type_is_replaced(old_server):
    for name, indexes in old_server.data.indexes.items():
        if name.startswith("lookalike.images."):
            indexes["label"] = "integer"
    collections = Place(old_server.url).info()["descriptors"].values()
    assert {old_server.data.indexes[each["name"]]["label"] for each in collections} == {"keyword"}


def test_a_read_only_key_is_told_why_it_cannot_open_one(old_server, monkeypatch):
    old_server.read_only_key = "reading"
    monkeypatch.setenv("QDRANT_API_KEY", "reading")
    with pytest.raises(StoreError, match="format 1, and must be opened once with the right"):
        Place(old_server.url).info()


def test_so_does_an_export(place):
    assert counts(place.index(FIXTURE / "export.parquet", None)) == {"added": 16}
    with place.searcher() as searcher:
        for name, options in WRITER["SEARCHES"].items():
            hits = searcher.search(picture(99, "moss"), k=99, **options)
            assert_same_hits(hits.to_json()["hits"], HITS[name])
        assert searcher.search("b")[0].id == "b"


def test_a_migration_survives_kill_9_before_any_of_its_writes(old):
    for write in count():
        with Fork("info", *old.options, killed_at=write) as info:
            code = info.finish().code
        if code == 0:
            break
        assert code == -signal.SIGKILL
        with open_store(old.store) as store:
            assert read_document(store, "images/catalog", CATALOG)["format"] == 1
    assert write > 8
    assert_answers_as_before(old.store)


@pytest.mark.parametrize("name", ["images", "tiles", "vectors"])
def test_the_next_run_finds_and_measures_the_images_without_describing_them(
    tmp_path, monkeypatch, name
):
    monkeypatch.delattr(extraction, "checked_vectors")
    project = tmp_path.resolve()
    place = Place(unpacked(project).store, name)
    WRITER["write_sources"](project)
    sources, expected = {
        # The release had indexed one file twice, for its folder and for the list.
        "images": (["photos", "list.csv", "shard.parquet"], {"moved": 15, "removed": 1}),
        "tiles": (["photos"], {"moved": 18}),
        "vectors": (["shard.parquet"], {"moved": 3}),
    }[name]
    advice = "only precomputed vectors" if name == "vectors" else "Run `lookalike reindex`"
    with place.searcher() as searcher:
        with pytest.raises(UsageError, match=advice):
            searcher.snapshot().filter("width=64")
        assert counts(place.index([project / each for each in sources], None)) == expected
        if name != "vectors":
            index = searcher.snapshot()
            assert index.count(index.filter(["width=64", "format=bmp"])) == expected["moved"]
    assert counts(place.reindex()).keys() == {"unchanged"}
    assert not check_index(place.store, name=name).faults
