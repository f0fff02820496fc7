"""A writer that has lost its lease, and its workers, change nothing."""

import pickle
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

from lookalike.core.entries import point_key
from lookalike.core.errors import NoCollectionError, StoreError
from lookalike.core.spaces import Space
from lookalike.store import open_store
from lookalike.store.base import Layout
from lookalike.store.documents import CATALOG, read_document, write_document

KEY = point_key("a")
SPACES = [Space("x", "euclid")]


def put(store, collection, label):
    store.upsert(collection, [KEY], {"x": np.ones((1, 1), np.float32)}, [{"label": label}])


def label_in(store, collection):
    return store.fetch(collection, [KEY], fields=True).payloads[0]["label"]


def expire_claims(store, index):
    """Leave the claims as they are when their holder has been suspended for long."""
    claims = {"must": [{"key": "lease", "match": {"value": index}}]}
    for page in store.scan(CATALOG, fields=True, where=claims):
        for payload in page.payloads:
            write_document(store, payload["name"], 1.0, {"lease": index})


@pytest.fixture(autouse=True)
def _no_renewal(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_LEASE_SECONDS", "3600")


@pytest.fixture
def things(server):
    return f"lookalike.{server.name}.things"


@pytest.fixture
def stores(server):
    with ExitStack() as stack:
        yield lambda fence=None: stack.enter_context(open_store(server.store, fence))


def test_no_write_of_an_ousted_run_or_its_workers_takes_effect(server, stores, things):
    old, new, note = stores(), stores(), f"{server.name}/note"
    with old.lease(server.name):
        old.create(things, 1, SPACES, Layout())
        worker = stores(pickle.loads(pickle.dumps(old.fence)))
        put(worker, things, "old")
        expire_claims(new, server.name)
        with new.lease(server.name):
            put(new, things, "new")
            write_document(new, note, "new")
        for store in old, worker:
            for method, *arguments in [
                (put, store, things, "stale"),
                (write_document, store, note, "stale"),
                (store.update_payloads, things, {KEY: {"label": "stale"}}),
                (store.delete, things, [KEY]),
                (store.index_fields, things, {"label": "integer"}),
                (store.drop, things),
                (store.create, f"{things}-more", 1, SPACES, Layout()),
            ]:
                with pytest.raises(StoreError, match="Another run took over"):
                    method(*arguments)
    assert (label_in(new, things), read_document(new, note)) == ("new", "new")
    assert f"{things}-more" not in new.collections()


def test_a_worker_cannot_write_after_its_run_has_ended(server, stores, things):
    client = stores()
    with client.lease(server.name):
        client.create(things, 1, SPACES, Layout())
        worker = stores(client.fence)
        put(worker, things, "in time")
    assert client.fence is None
    with pytest.raises(StoreError):
        put(worker, things, "late")
    assert label_in(client, things) == "in time"


def test_a_run_goes_on_after_a_suspension_if_nobody_took_over(server, stores, things):
    client = stores()
    with client.lease(server.name) as check:
        client.create(things, 1, SPACES, Layout())
        expire_claims(stores(), server.name)
        check()
        put(stores(client.fence), things, "resumed")
    assert label_in(client, things) == "resumed"


def test_leases_on_different_indexes_leave_each_other_alone(server, stores, things):
    one, other = stores(), stores()
    with one.lease(server.name):
        one.create(things, 1, SPACES, Layout())
        with other.lease(server.name[:-1]), stores().lease(f"{server.name}-2"):
            put(one, things, "during")
        put(one, things, "after")
        with pytest.raises(NoCollectionError):
            put(one, f"{things}-absent", "x")
    assert label_in(one, things) == "after"


def test_a_write_that_was_already_on_its_way_is_refused(stand_in):
    things, errors = "lookalike.images.things", []
    arrived, go_on = threading.Event(), threading.Event()

    def hold_back(method, path):
        if path.endswith("things/points") and method == "PUT" and not arrived.is_set():
            arrived.set()
            go_on.wait()

    def write_late():
        try:
            put(old, things, "stale")
        except StoreError as error:
            errors.append(str(error))

    with open_store(stand_in.url) as old, open_store(stand_in.url) as new, old.lease("images"):
        old.create(things, 1, SPACES, Layout())
        stand_in.fault = hold_back
        writer = threading.Thread(target=write_late)
        writer.start()
        arrived.wait()
        expire_claims(new, "images")
        with new.lease("images"):
            put(new, things, "new")
        go_on.set()
        writer.join()
        assert label_in(new, things) == "new"
    assert "took over" in errors[0]
    assert stand_in.data.aliases == {}


def test_an_ousted_run_finds_out_before_it_next_writes(server, stores, monkeypatch):
    old, new, tomorrow = stores(), stores(), time.time() + 86400
    with old.lease(server.name) as check:
        expire_claims(new, server.name)
        with new.lease(server.name):
            pass
        with monkeypatch.context() as later, pytest.raises(StoreError, match="took over"):
            later.setattr("time.time", lambda: tomorrow)
            check()
