"""The secret of a signed URL is used to read, and goes nowhere else."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from lookalike.core.reading.signed_urls import without_secrets
from support.command import run
from support.encoding import encoded
from support.pictures import picture
from support.tables import write_table

SECRET = "0p3ns3sam3"


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        (f"X-Amz-Credential=AKIA%2F1&X-Amz-Expires=60&X-Amz-Signature={SECRET}&v=2", "?v=2"),
        (f"AWSAccessKeyId=AKIA&Signature={SECRET}&x-amz-security-token=t&Expires=1", ""),
        (f"X-Goog-Algorithm=A&X-Goog-Signature={SECRET}", ""),
        (f"GoogleAccessId=me&Expires=1&Signature={SECRET}", ""),
        (f"Policy=p&Signature={SECRET}&Key-Pair-Id=K&w=200", "?w=200"),
        (f"sp=r&st=1&se=2&spr=https&sv=2024&sr=b&sig={SECRET}&snapshot=3", "?snapshot=3"),
        ("id=7&key=photos/a.jpg", "?id=7&key=photos/a.jpg"),
    ],
)
def test_a_signature_is_dropped_and_the_rest_is_kept(query, kept):
    assert without_secrets(f"Cannot read https://h/a.jpg?{query}: no.") == (
        f"Cannot read https://h/a.jpg{kept}: no."
    )


@pytest.mark.parametrize("name", ["token", "access_token", "api_key", "sig", "Signature", "hmac"])
def test_any_other_secret_is_hidden_and_still_tells_urls_apart(name):
    first, second = (without_secrets(f"https://h/get?{name}={SECRET}{n}#row=1") for n in "12")
    assert SECRET not in first and first != second and first.endswith("#row=1")
    assert without_secrets(first) == first


@pytest.fixture
def site(photos):
    class Guarded(SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if SECRET in self.path else self.send_error(403)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=photos)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


def test_no_secret_is_stored_printed_or_exported(embedded, site, photos, tmp_path, decoded):
    def write_list(date):
        names = ["sky/0.png", "sky/1.png", "absent.png"]
        urls = [f"{site}/{name}?X-Amz-Date={date}&X-Amz-Signature={SECRET}" for name in names]
        return write_table(tmp_path / "list.parquet", url=urls, id=urls, preview=urls)

    write_table(photos / "shard.parquet", image=[encoded(picture(0))])
    shard = f"{site}/shard.parquet?token={SECRET}"
    results = [run("index", write_list(1), shard, "--descriptors=hsv", "--json", *embedded.options)]
    assert (results[0].json["added"], results[0].json["failed"]) == (3, 1)
    decoded.clear()
    results.append(run("index", write_list(2), shard, "--json", *embedded.options))
    assert (results[1].json["unchanged"], decoded) == (3, [])
    results.append(run("index", write_list(3), "--dry-run", *embedded.options))
    results.append(run("search", f"{site}/moss/0.png?token={SECRET}", "--json", *embedded.options))
    assert f"{site}/sky/0.png" in [hit["uri"] for hit in results[-1].json["hits"]]
    results.append(run("index", f"{site}/absent.csv?token={SECRET}", *embedded.options))
    results.append(run("info", "--json", *embedded.options))
    results.append(run("export", tmp_path / "out.parquet", *embedded.options))
    assert not any(SECRET in result.out + result.err for result in results)

    exported = pq.read_table(tmp_path / "out.parquet")
    assert SECRET not in repr((exported.to_pylist(), exported.schema.metadata))
    files = (path for path in Path(embedded.store).rglob("*") if path.is_file())
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
