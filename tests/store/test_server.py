"""A server that is overloaded, away, or asks for a key."""

from itertools import count

import numpy as np
import pytest

from lookalike.core.entries import point_key
from lookalike.core.errors import StoreError, UsageError
from lookalike.core.spaces import Space
from lookalike.store import open_store
from lookalike.store.base import Layout
from support.indexes import Place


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
