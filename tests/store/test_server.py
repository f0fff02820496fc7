"""A server that is overloaded, away, or asks for a key."""

from itertools import count

import httpx
import numpy as np
import pytest

from lookalike.core.entries import point_key
from lookalike.core.errors import StoreError, UsageError
from lookalike.core.spaces import Space
from lookalike.store import open_store
from lookalike.store.base import Layout
from lookalike.store.filters import payload_schemas
from lookalike.store.server.store import INDEXED_COLUMNS
from support.indexes import Place
from support.pictures import picture
from support.qdrant import CLOUD_STRICT_MODE


@pytest.fixture
def impatient(stand_in, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0.6")
    monkeypatch.setenv("LOOKALIKE_TIMEOUT_SECONDS", "1")
    with open_store(stand_in.url) as store:
        store.create("things", 1, [Space("x", "euclid")], Layout())
        yield store


def write(store):
    store.upsert("things", [point_key("a")], {"x": np.ones((1, 1), np.float32)}, [{}])


@pytest.mark.parametrize("fault", [429, 503, "wait_timeout", "hang"])
def test_a_passing_fault_is_retried(stand_in, impatient, fault):
    requests = count()
    stand_in.fault = lambda *_: fault if next(requests) == 0 else None
    write(impatient)
    assert impatient.count("things") == 1


@pytest.mark.parametrize("fault", [429, 503, "wait_timeout"])
def test_retries_back_off_and_end_by_naming_the_cause(stand_in, impatient, fault):
    stand_in.requests.clear()
    stand_in.fault = lambda *_: fault
    with pytest.raises(StoreError, match=f"{stand_in.url}.*{fault}"):
        write(impatient)
    assert 2 <= len(stand_in.requests) <= 6


def test_a_refusal_is_not_retried(stand_in, impatient):
    stand_in.requests.clear()
    stand_in.fault = lambda *_: 400
    with pytest.raises(StoreError, match="400"):
        write(impatient)
    assert len(stand_in.requests) == 1


def test_the_key_is_sent_and_never_shown(stand_in, monkeypatch):
    stand_in.api_key = "right-secret"
    monkeypatch.setenv("QDRANT_API_KEY", "wrong-secret")
    with open_store(stand_in.url) as store, pytest.raises(StoreError) as refused:
        store.collections()
    assert "QDRANT_API_KEY" in str(refused.value)
    assert "secret" not in str(refused.value)
    monkeypatch.setenv("QDRANT_API_KEY", "right-secret\n")
    with open_store(stand_in.url) as store:
        assert store.collections() == []


def test_a_key_in_the_url_is_refused_without_repeating_it(stand_in):
    with pytest.raises(UsageError) as refused:
        open_store(stand_in.url.replace("//", "//me:secret@"))
    assert "secret" not in str(refused.value)


def test_the_layout_reaches_the_server(stand_in, photos):
    Place(stand_in.url).index(photos, "hsv", shards=3, replicas=2, on_disk=True, quantize=True)
    request = stand_in.created["lookalike.images.1.0-hsv"]
    assert (request.shard_number, request.replication_factor) == (3, 2)
    assert request.vectors["root"].on_disk
    assert request.vectors["root"].quantization_config.scalar.type == "int8"


def test_each_space_has_its_own_graph(stand_in, photos):
    Place(stand_in.url).index(photos, "lbp")
    vectors = stand_in.created["lookalike.images.1.0-lbp"].vectors
    assert vectors["log"].hnsw_config.m > vectors["root"].hnsw_config.m
    assert vectors["log"].quantization_config and not vectors["root"].quantization_config
    Place(stand_in.url, "few-bins").index(photos, "hsv", distances="d1")
    assert not stand_in.created["lookalike.few-bins.1.0-hsv"].vectors["log"].quantization_config


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("https://qdrant.example", "https://qdrant.example:443"),
        ("HTTPS://qdrant.example:6333/behind/proxy", "https://qdrant.example:6333/behind/proxy"),
        ("http://qdrant.example", "http://qdrant.example:6333"),
        ("http://[::1]:80", "http://[::1]:80"),
    ],
)
def test_the_port_is_that_of_https_or_else_qdrants(given, used, monkeypatch):
    def answer(_transport, request):
        sent.append(request.url)
        return httpx.Response(200, json={"result": {"collections": []}})

    sent = []
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    with open_store(given) as store:
        store.collections()
    assert sent == [httpx.URL(f"{used}/collections")]


@pytest.mark.parametrize(("setting", "sent"), [("", None), ("299.5", "300")])
def test_a_chosen_timeout_reaches_the_server(stand_in, photos, monkeypatch, setting, sent):
    monkeypatch.setenv("LOOKALIKE_TIMEOUT_SECONDS", setting)
    place = Place(stand_in.url)
    place.index(photos, "hsv")
    with place.searcher() as searcher:
        searcher.search(picture(0))
        searcher.snapshot().label_counts()
    for route in "points", "points/scroll", "points/count", "points/query/batch", "facet":
        timeouts = {
            timeout
            for (method, path), timeout in stand_in.timeouts.items()
            if method == "POST" and path.endswith(f"/{route}")
        }
        assert timeouts == {sent}, route


@pytest.mark.parametrize("variable", ["TIMEOUT", "RETRY", "LEASE"])
@pytest.mark.parametrize("value", ["soon", "-1", "nan"])
def test_a_bad_length_of_time_is_named(stand_in, monkeypatch, variable, value):
    monkeypatch.setenv(f"LOOKALIKE_{variable}_SECONDS", value)
    with (
        pytest.raises(UsageError, match=f"LOOKALIKE_{variable}_SECONDS must be a number"),
        open_store(stand_in.url) as store,
        store.lease("images"),
    ):
        pass


def test_a_search_asks_for_its_ef_and_for_rescoring_or_else_for_exactness(stand_in, impatient):
    query = np.ones((1, 1), np.float32)
    for limit, ef in (10, 64), (100, 64), (10, None):
        impatient.nearest("things", "x", query, limit, ef)
    asked = [search.params for search in stand_in.searches]
    assert [(each.hnsw_ef, each.exact) for each in asked] == [
        (64, False),
        (100, False),
        (None, True),
    ]
    assert all(each.quantization.rescore and each.acorn.enable for each in asked)


def test_a_wide_table_gets_few_payload_indexes_and_keeps_those_made_by_hand(stand_in, impatient):
    indexes = stand_in.data.indexes["things"]
    indexes |= {"metadata.c98": "integer", "metadata.c99": "keyword"}
    impatient.index_fields("things", payload_schemas({f"c{n}": ["integer"] for n in range(100)}))
    columns = {f"metadata.c{n}": "integer" for n in [*range(INDEXED_COLUMNS), 98, 99]}
    assert indexes == {"label": "keyword", "source": "keyword", **columns}


def test_at_the_limit_on_indexes_a_column_makes_way_for_a_key_of_our_own(stand_in, impatient):
    stand_in.data.strict_modes["things"] = CLOUD_STRICT_MODE | {"max_payload_index_count": 4}
    impatient.index_fields("things", payload_schemas({name: ["text"] for name in "abc"}))
    impatient.index_fields("things", {"hash": "keyword"})
    assert stand_in.data.indexes["things"].keys() == {"label", "source", "hash", "metadata.a"}


@pytest.mark.parametrize(("in_graphs", "exact"), [(0, False), (25, False), (40, True)])
def test_a_graph_that_heavy_removals_have_cut_apart_is_not_searched(stand_in, in_graphs, exact):
    vectors = dict.fromkeys("xy", np.ones((10, 1), np.float32))
    with open_store(stand_in.url) as store:
        store.create("things", 1, [Space(name, "euclid") for name in vectors], Layout())
        store.upsert("things", [point_key(str(n)) for n in range(10)], vectors, [{}] * 10)
        stand_in.data.vectors_in_graphs["things"] = in_graphs
        store.nearest("things", "x", vectors["x"][:1], 5, 64)
    assert stand_in.searches[0].params.exact == exact
