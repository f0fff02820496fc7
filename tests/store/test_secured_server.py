"""A server set up as a hosted one is: HTTPS, a read-only key for searching, and strict mode.

It is a real one if `LOOKALIKE_TEST_QDRANT_BINARY` is set.
"""

import ssl
import threading
from contextlib import contextmanager

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.app.web.application import create_app
from lookalike.app.web.server import http_server, listen, url_of
from lookalike.core.errors import UsageError
from support.certificates import write_certificates
from support.command import run
from support.encoding import encoded
from support.indexes import Place
from support.pictures import picture
from support.qdrant import CLOUD_STRICT_MODE, StandIn
from support.qdrant_nodes import BINARY, real_cluster

FULL_KEY, READING_KEY = "full-secret", "reading-secret"


@pytest.fixture
def secured(tmp_path, monkeypatch):
    authority, certificate, key = write_certificates(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    monkeypatch.setenv("QDRANT_API_KEY", FULL_KEY)
    if BINARY:
        with real_cluster(
            tmp_path,
            size=1,
            service={"enable_tls": True, "api_key": FULL_KEY, "read_only_api_key": READING_KEY},
            tls={"cert": certificate, "key": key, "ca_cert": authority},
            storage={"collection": {"strict_mode": CLOUD_STRICT_MODE}},
        ) as [node]:
            yield Place(node.url)
    else:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        node = StandIn(FULL_KEY, tls=tls)
        node.read_only_key, node.strict_mode = READING_KEY, CLOUD_STRICT_MODE
        yield Place(node.url)
        node.stop()


@contextmanager
def served(place):
    server = http_server(create_app(place.store, place.name, None))
    with listen("127.0.0.1", 0, None) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url_of(listener), timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def write_table(path, **columns):
    images = [encoded(picture(seed)) for seed in range(3)]
    pq.write_table(pa.table({"image": images, **columns}), path)
    return path


def ids(searcher, where):
    return "".join(sorted(hit.id for hit in searcher.search(picture(0), where=where)))


def test_a_read_only_key_serves_all_but_the_commands_that_write(secured, photos, monkeypatch):
    secured.index(photos, "hsv")
    monkeypatch.setenv("QDRANT_API_KEY", READING_KEY)
    query = photos / "sky" / "0.png"
    for command in [
        ["search", query, "--where", "label=sky", "--where", f"source={photos}"],
        ["search", query, "--rerank", "diffusion"],
        ["info"],
        ["evaluate"],
        ["duplicates"],
        ["export", photos.parent / "export.parquet"],
    ]:
        result = run(*command, *secured.options)
        assert result.code == 0, (command, result.err)
    with served(secured) as web:
        for page in "index", "labels", "images":
            assert web.get(f"/api/{page}").status_code == 200, page
        answer = web.post("/api/search", files={"image": query.read_bytes()}, data={"k": 3})
        assert answer.json()["hits"][0]["id"] == str(query)
    for command in ["reindex"], ["remove", query]:
        result = run(*command, *secured.options)
        assert (result.code, result.err.count("\n")) == (1, 1), result.err
        assert "QDRANT_API_KEY" in result.err and READING_KEY not in result.err
    assert secured.count() == 24


def test_a_certificate_from_an_unknown_authority_is_refused(secured, monkeypatch, tmp_path):
    monkeypatch.setenv("LOOKALIKE_RETRY_SECONDS", "0")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    assert "Cannot read the certificates" in run("info", *secured.options).err
    monkeypatch.delenv("SSL_CERT_FILE")
    result = run("info", *secured.options)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "CERTIFICATE_VERIFY_FAILED" in result.err and "SSL_CERT_FILE" in result.err


def test_a_table_with_more_columns_than_the_server_will_index(secured, tmp_path):
    columns = {f"c{number}": [number, 0.5, -1] for number in range(110)}
    secured.index(write_table(tmp_path / "wide.parquet", id=[*"abc"], **columns), "hsv")
    with secured.searcher() as searcher:
        assert ids(searcher, "c1>0") == ids(searcher, "c90>0") == "ab"
        assert ids(searcher, "label!=x") == "abc"
        with pytest.raises(UsageError, match="Cannot filter by c109: the server's strict mode"):
            ids(searcher, "c109>0")


def test_a_change_of_kind_under_strict_mode(secured, tmp_path):
    first = write_table(tmp_path / "1.parquet", id=[*"abc"], price=[2, 9, 10], code=[1, 2, 3])
    then = write_table(tmp_path / "2.parquet", id=[*"def"], price=[2, 9.5, 11], code=[*"xyz"])
    secured.index(first, "hsv")
    with secured.searcher() as searcher:
        assert (ids(searcher, "price>=9.5"), ids(searcher, "price=9.5")) == ("c", "")
    secured.index(then, "hsv")
    with secured.searcher() as searcher:
        assert (ids(searcher, "price<10"), ids(searcher, "price=2")) == ("abde", "ad")
        with pytest.raises(UsageError, match="Cannot filter by code"):
            ids(searcher, "code=x")
