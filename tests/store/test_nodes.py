"""A cluster of three nodes: real ones if `LOOKALIKE_TEST_QDRANT_BINARY` is set, else stand-ins."""

import pytest

from lookalike.core.errors import StoreError, UsageError
from lookalike.store import open_store
from lookalike.store.documents import CATALOG, read_document, write_document
from lookalike.store.server.store import ServerStore
from support.command import run
from support.indexes import Place, counts
from support.pictures import picture, save_picture
from support.qdrant import StandIn
from support.qdrant_nodes import BINARY, real_cluster


@pytest.fixture
def stand_ins():
    first = StandIn()
    nodes = [first, StandIn(joining=first), StandIn(joining=first)]
    yield nodes
    for node in nodes:
        node.stop()


@pytest.fixture
def nodes(request, tmp_path):
    if BINARY:
        with real_cluster(tmp_path) as started:
            yield started
    else:
        yield request.getfixturevalue("stand_ins")


def address(nodes):
    return ",".join(node.url for node in nodes)


def hits(searcher):
    return [(hit.id, hit.distance) for hit in searcher.search(picture(0), k=30)]


@pytest.mark.parametrize("victim", range(3))
def test_with_two_replicas_any_node_may_die(nodes, victim, photos, embedded, monkeypatch):
    # The catalog is created with one replica, by a run that asks for no more.
    Place(address(nodes), "earlier").index(photos / "sky", "hsv")
    place, upsert = Place(address(nodes)), ServerStore.upsert

    def upsert_and_kill(store, collection, *points):
        upsert(store, collection, *points)
        if collection != CATALOG and nodes[victim].running:
            nodes[victim].stop()

    monkeypatch.setattr(ServerStore, "upsert", upsert_and_kill)
    assert counts(place.index(photos, replicas=2, processes=False)) == {"added": 24}
    assert not nodes[victim].running
    save_picture(photos / "sky" / "new.png", 77)
    assert counts(place.reindex()) == {"added": 1, "unchanged": 24}
    embedded.index(photos)
    with place.searcher() as ours, embedded.searcher() as reference:
        assert hits(ours) == hits(reference)


def test_a_searcher_outlives_the_node_that_it_was_using(nodes, photos):
    place = Place(address(nodes))
    place.index(photos, "hsv", replicas=2)
    with place.searcher() as searcher:
        before = hits(searcher)
        nodes[0].stop()
        assert hits(searcher) == before


def test_a_rebuild_adds_replicas_to_an_index_that_had_one(nodes, photos):
    place = Place(address(nodes))
    place.index(photos / "sky", "hsv")
    place.reindex(rebuild=True, replicas=2)
    nodes[0].stop()
    assert counts(place.reindex()) == {"unchanged": 8}
    with place.searcher() as searcher:
        assert len(hits(searcher)) == 8


def test_more_replicas_than_nodes_are_not_passed_over_in_silence(stand_in, photos):
    result = run(
        "index", photos / "sky", "--store", stand_in.url, "--replicas", 2, "--descriptors", "hsv"
    )
    assert result.code == 0
    assert result.err.count("only 1 of 2 replicas") == 1


def test_shards_and_replicas_are_the_servers_own_unless_given(stand_ins, photos):
    first = stand_ins[0]
    Place(first.url, "earlier").index(photos / "sky", "hsv")
    first.default_replicas = 3
    Place(first.url).index(photos / "sky", "hsv")
    for name, request in first.created.items():
        assert request.replication_factor is None
        assert request.shard_number == (1 if name == CATALOG else None)
    assert first.data.shards[CATALOG] == [{0, 1, 2}]


def test_a_run_gives_the_catalog_the_replicas_that_its_index_already_has(stand_ins, photos):
    place, shards = Place(address(stand_ins)), stand_ins[0].data.shards
    place.index(photos / "sky", "hsv", replicas=2)
    shards[CATALOG] = [{0}]
    place.reindex()
    assert len(shards[CATALOG][0]) == 2


def test_a_searcher_avoids_a_node_that_is_behind(stand_ins, photos):
    current = Place(stand_ins[1].url)
    current.index(photos, "hsv")
    stand_ins[0].fall_behind()
    save_picture(photos / "sky" / "new.png", 77)
    current.reindex()
    assert Place(stand_ins[0].url).count() == 24
    assert Place(address(stand_ins)).count() == 25


def test_a_writer_makes_its_node_catch_up_first(stand_ins):
    with open_store(stand_ins[1].url) as store, store.lease("images"):
        write_document(store, "note", "old")
        stand_ins[0].fall_behind()
        write_document(store, "note", "new")
    with open_store(stand_ins[0].url) as store:
        assert read_document(store, "note") == "old"
        with store.lease("images"):
            assert read_document(store, "note") == "new"


def test_a_worker_is_not_turned_away_by_a_node_that_is_behind(stand_ins):
    stand_ins[0].fall_behind()
    with open_store(stand_ins[1].url) as client, client.lease("images"):
        with open_store(stand_ins[0].url, client.fence) as worker:
            write_document(worker, "note", "written")
        assert read_document(client, "note") == "written"


def test_every_node_is_tried_even_with_no_time_for_retries(stand_ins, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0")
    monkeypatch.setenv("LOOKALIKE_STORE", address(stand_ins).replace(",", "/, "))
    stand_ins[0].stop()
    stand_ins[1].fault = lambda *_: 500
    with open_store() as store:
        assert store.collections() == []
        stand_ins[2].stop()
        with pytest.raises(StoreError, match=address(stand_ins)):
            store.collections()


@pytest.mark.parametrize("second", ["", "127.0.0.1:1", "folder", "http://", "http://127.0.0.1:x"])
def test_a_bad_address_among_several_is_refused(stand_in, second):
    with pytest.raises(UsageError, match="URL"):
        open_store(f"{stand_in.url},{second}")
    result = run("info", "--store", f"{stand_in.url},{second}")
    assert (result.code, result.err.count("\n")) == (2, 1)
