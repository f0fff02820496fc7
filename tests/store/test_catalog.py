"""The stored format. A change that fails here needs a new format number and a migration."""

import json
import uuid
from hashlib import blake2b, sha1
from unittest.mock import ANY
from zlib import crc32

import numpy as np
import pytest

from lookalike.core.errors import NoIndexError, StoreError, UsageError
from lookalike.descriptors import describe
from lookalike.descriptors.texture.lbp import LBP
from lookalike.search import Searcher
from lookalike.store import open_store
from lookalike.store.documents import read_document, write_document


def test_format_2_is_as_documented(embedded, photos):
    embedded.index(photos, "lbp")
    path = photos / "sky" / "0.png"
    key = str(uuid.uuid5(uuid.NAMESPACE_URL, "1\0./sky/0.png"))
    with open_store(embedded.store) as store:
        catalog = read_document(store, "images/catalog")
        [record] = store.fetch("lookalike.images.1.records", [key], fields=True).payloads
        root, log = (
            store.fetch("lookalike.images.1.0-lbp", [key], space, True) for space in ("root", "log")
        )
    assert catalog["format"] == 2
    assert catalog["live"] == {
        "settings": {
            "max_side": 512,
            "tile": 0,
            "layout": {"shards": None, "replicas": None, "on_disk": False, "quantize": False},
        },
        "collections": {
            "lbp": {
                "name": "lookalike.images.1.0-lbp",
                "pinned": "lbp",
                "version": 1,
                "size": 256,
                "distances": ["chi2", "d1"],
                "fitted_on": None,
            }
        },
        "weights": {"lbp": 1},
        "records": "lookalike.images.1.records",
        "documents": "lookalike.images.1.documents",
    }
    size, content = path.stat().st_size, sha1(path.read_bytes()).hexdigest()[:20]
    listing = ["1", "sky", "./sky/0.png", None, ANY, size, "sky", '{"folder": "sky"}', None, ANY]
    picture = {
        "width": 64,
        "height": 48,
        "bytes": size,
        "format": "PNG",
        "frames": 1,
        "taken": None,
    }
    *facts, details, measures = json.loads(record["json"])
    assert facts == [[listing], content, picture, content]
    assert len(measures) == 9
    long = (blake2b(text, digest_size=8).digest() for text in (b"1", b"1\0sky"))
    short = map(crc32, (content.encode(), b"1\0./sky/0.png", b"0.png"))
    assert set(record["tags"]) == {*(int.from_bytes(each) >> 1 for each in long), *short}
    assert root.payloads[0] == {
        "source": "1",
        "label": "sky",
        "metadata": {"folder": "sky"},
        "picture": {"width": 64, "height": 48, "bytes": size, "format": "PNG"},
        "stamp": content,
        "details": details,
        "checksums": f"{crc32(root.vectors[0]):08x} {crc32(log.vectors[0]):08x}",
    }
    vector = describe(path, "lbp")
    np.testing.assert_allclose(root.vectors[0], np.sqrt(vector), rtol=1e-6)
    np.testing.assert_allclose(log.vectors[0], np.log1p(vector / 2e-5) / 2, rtol=1e-6)


def test_a_newer_format_is_refused_and_left_alone(embedded, photos):
    embedded.index(photos)
    with open_store(embedded.store) as store:
        write_document(store, "images/catalog", {"format": 3})
        before = store.collections()
        for use in (embedded.searcher, lambda: embedded.index(photos)):
            with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
                use()
        assert store.collections() == before


def test_vectors_of_another_descriptor_version_never_mix(embedded, photos, monkeypatch):
    embedded.index(photos)
    monkeypatch.setattr(LBP, "version", 2)
    with pytest.raises(StoreError, match="--rebuild"):
        embedded.index(photos)
    with embedded.searcher() as searcher:
        with pytest.raises(StoreError, match="version 1 of lbp"):
            searcher.search(photos / "sky/0.png")
        embedded.reindex(rebuild=True)
        assert searcher.search(photos / "sky/0.png")[0].distance == 0


def test_a_missing_index_names_those_that_exist(embedded, photos):
    embedded.index(photos)
    with pytest.raises(NoIndexError, match="only images"):
        Searcher(embedded.store, "other")
    with pytest.raises(UsageError, match="lower-case"):
        Searcher(embedded.store, "../up")
