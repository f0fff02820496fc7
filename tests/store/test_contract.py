"""What both stores promise."""

import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.core.entries import point_key
from lookalike.core.errors import StoreError
from lookalike.core.spaces import Graph, Space
from lookalike.store import open_store
from lookalike.store.base import Layout, among
from lookalike.store.documents import (
    erase_arrays,
    prepare_documents,
    read_arrays,
    read_document,
    write_arrays,
    write_document,
)
from lookalike.store.filters import parse_where, payload_schemas

SPACES = [Space("round", "euclid"), Space("square", "manhattan", graph=Graph(quantize=True))]
NAMES = [space.name for space in SPACES]
KEYS = [point_key(str(number)) for number in range(60)]
VECTORS = np.random.default_rng(0).random((60, 8), np.float32)
FIELDS = {"n": ["integer"], "size in m": ["number"], "odd": ["boolean"], "day": ["date"]}


def payload(n):
    day = f"2024-01-{n % 30 + 1:02}T12:00:00Z"
    metadata = {"n": n, "size in m": n / 2, "odd": n % 2 == 1, "day": day}
    return {"label": "abc"[n % 3], "metadata": metadata}


@pytest.fixture
def store(place):
    with open_store(place.store) as opened:
        yield opened


@pytest.fixture
def name(place):
    return f"lookalike.{place.name}.1.0-test"


@pytest.fixture
def filled(store, name):
    store.create(name, 8, SPACES, Layout())
    store.upsert(name, KEYS, {"round": VECTORS, "square": 2 * VECTORS}, [*map(payload, range(60))])
    return name


def test_collections_come_and_go_and_both_can_be_repeated(store, filled):
    store.create(filled, 8, SPACES, Layout())
    assert filled in store.collections()
    assert store.count(filled) == 60
    store.drop(filled)
    store.drop(filled)
    assert filled not in store.collections()
    with pytest.raises(StoreError, match="0-test"):
        store.count(filled)


def test_vectors_come_back_to_the_bit(store, filled):
    points = store.fetch(filled, [KEYS[7], point_key("absent")], "square", fields=True)
    assert (points.keys, points.payloads) == ([KEYS[7]], [payload(7)])
    np.testing.assert_array_equal(points.vectors, 2 * VECTORS[7:8])
    assert store.fetch(filled, []).keys == []


def test_writing_a_point_again_replaces_it(store, filled):
    store.upsert(filled, KEYS[:1], dict.fromkeys(NAMES, VECTORS[1:2]), [{"label": "new"}])
    points = store.fetch(filled, KEYS[:1], "round", fields=True)
    assert (store.count(filled), points.payloads) == (60, [{"label": "new"}])
    np.testing.assert_array_equal(points.vectors, VECTORS[1:2])


def test_updating_a_payload_replaces_whole_keys_and_keeps_the_others(store, filled):
    store.update_payloads(filled, {KEYS[0]: {"metadata": {"other": 1}}})
    points = store.fetch(filled, KEYS[:1], fields=True)
    assert points.payloads == [{"label": "a", "metadata": {"other": 1}}]


def test_a_label_can_be_taken_away(store, filled):
    store.update_payloads(filled, {KEYS[0]: {"label": None}})
    assert store.fetch(filled, KEYS[:1], fields=True).payloads[0].get("label") is None


def test_deleting_ignores_what_is_absent(store, filled):
    store.delete(filled, [*KEYS[:10], point_key("absent")])
    assert store.count(filled) == 50


def test_a_scan_is_whole_and_in_order_of_key(store, filled):
    pages = list(store.scan(filled, fields=["label"], page_size=7))
    assert [key for page in pages for key in page.keys] == sorted(KEYS)
    assert pages[0].payloads[0].keys() == {"label"}


@pytest.mark.parametrize("layout", [Layout(), Layout(on_disk=True, quantize=True)])
def test_nearest_points_agree_with_scipy(store, name, layout):
    store.create(name, 8, SPACES, layout)
    store.upsert(name, KEYS, dict.fromkeys(NAMES, VECTORS), [{}] * 60)
    queries = VECTORS[:3] + np.float32(0.1)
    for space, metric in [("round", "euclidean"), ("square", "cityblock")]:
        answers = store.nearest(name, space, queries, 25, ef=64)
        for points, distances in zip(answers, cdist(queries, VECTORS, metric), strict=True):
            order = distances.argsort()[:25]
            assert points.keys == [KEYS[i] for i in order]
            np.testing.assert_allclose(points.scores, distances[order], rtol=1e-5)


def test_filters_keep_what_python_would(store, filled):
    store.index_fields(filled, payload_schemas(FIELDS))
    for where, keeps in {
        "label=a,c": lambda n: n % 3 != 1,
        "label!=a": lambda n: n % 3 != 0,
        "n=9": lambda n: n == 9,
        "n=9..11": lambda n: 9 <= n <= 11,
        "size in m>9.5": lambda n: n > 19,
        "odd=true": lambda n: n % 2,
        "day=2024-01-03": lambda n: n % 30 == 2,
        ("day<=2024-01-03", "n>5"): lambda n: n in (30, 31, 32),
    }.items():
        conditions = parse_where(where, FIELDS)
        expected = {KEYS[n] for n in range(60) if keeps(n)}
        [found] = store.nearest(filled, "round", VECTORS[:1], 60, where=conditions)
        assert set(found.keys) == expected, where
        assert store.count(filled, conditions) == len(expected), where
        [some] = store.scan(filled, where=among(KEYS[:40], conditions))
        assert set(some.keys) == expected & set(KEYS[:40]), where
    [found] = store.nearest(filled, "round", VECTORS[:1], 9, where=among(KEYS[5:8]))
    assert set(found.keys) == set(KEYS[5:8])


def test_values_are_counted(store, filled):
    store.index_fields(filled, {"label": "keyword"})
    store.update_payloads(filled, {KEYS[0]: {"label": None}})
    store.delete(filled, KEYS[2::3])
    assert store.count_values(filled, "label") == {"a": 19, "b": 20}


def test_a_write_larger_than_one_request_arrives_whole(store, name):
    store.create(name, 8, SPACES, Layout())
    store.upsert(name, KEYS, dict.fromkeys(NAMES, VECTORS), [{"text": "x" * 600_000}] * 60)
    assert store.count(name) == 60


def test_documents_and_arrays_round_trip(store, place):
    prepare_documents(store)
    name = f"{place.name}/thing"
    assert read_document(store, name) is None
    write_document(store, name, {"text": "é\udc80", "large": 2**70})
    assert read_document(store, name) == {"text": "é\udc80", "large": 2**70}
    arrays = {"codebook": np.random.default_rng(0).random((1100, 500))}
    write_arrays(store, f"{name}/state", arrays)
    np.testing.assert_equal(read_arrays(store, f"{name}/state"), arrays)
    erase_arrays(store, f"{name}/state")
    assert read_arrays(store, f"{name}/state") == {}


def test_a_lease_has_one_holder_at_a_time(store, place):
    events = []

    def write(writer):
        with store.lease(place.name) as check:
            events.append(writer)
            threading.Event().wait(0.1)
            check()
            events.append(writer)

    writers = [threading.Thread(target=write, args=[number]) for number in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert events[::2] == events[1::2]
    assert sorted(events[::2]) == [0, 1, 2]
