"""Naming and reading local files and the rows of shards."""

import os
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import MissingFileError, UsageError
from lookalike.core.reading import files, table_files
from lookalike.core.reading.files import read_bytes, read_many
from lookalike.core.reading.timeouts import read_deadline
from lookalike.core.reading.uris import EmbeddedRow, canonical_uri


def outcomes(uris, deadline=30):
    contents = read_many(map(str, uris), deadline)
    return [each if isinstance(each, bytes) else str(each) for each in contents]


def test_every_spelling_has_one_uri(tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    (tmp_path / "link").symlink_to("a b")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    spellings = [
        "a b/",
        "./link",
        "link/../a b",
        "~/a b",
        (tmp_path / "a b").as_uri(),
        f"file:{tmp_path}/link",
    ]
    assert set(map(canonical_uri, spellings)) == {str(tmp_path / "a b")}
    assert canonical_uri("S3A://bucket/photos/") == "s3://bucket/photos"


@pytest.mark.parametrize("name", [b"caf\xe9", b"a#column=image&row=0", "🙂 [1]*?\n".encode()])
def test_any_name_has_a_uri_that_is_valid_text(tmp_path, name):
    path = tmp_path / os.fsdecode(name)
    path.write_bytes(b"content")
    uri = canonical_uri(path).encode().decode()
    assert read_bytes(uri) == b"content" and canonical_uri(uri) == uri


@pytest.mark.parametrize(
    "url", ["s3://key:secret@bucket/a", "s3://key:secret/more@bucket/a", "https://secret@host/a"]
)
def test_credentials_in_a_url_are_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="password") as refusal:
        canonical_uri(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["http://host:80/a@2x.png", "http://[::1]:80/a@2x.png", "s3://b/1:2@3"]
)
def test_an_at_sign_is_not_always_a_password(url):
    assert canonical_uri(url) == url


def test_each_failure_comes_in_its_place_with_its_cause(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    assert outcomes(tmp_path / name for name in ("gone", "pipe", ".", "huge", "file")) == [
        "no such file",
        "not a regular file",
        "a folder, not a file",
        "the file is over the limit of 2,000,000,000 bytes",
        b"content",
    ]


def test_a_read_that_hangs_on_a_network_mount_meets_the_deadline(tmp_path, monkeypatch):
    (tmp_path / "mounts").write_text(f"server:/export {tmp_path} nfs4 rw 0 0\n")
    monkeypatch.setattr("lookalike.core.reading.mounts._TABLE", tmp_path / "mounts")
    over = threading.Event()
    monkeypatch.setattr(
        files, "_read_local", lambda path: over.wait() if path.endswith("stuck") else b"fine"
    )
    found = outcomes([tmp_path / "stuck", tmp_path / "other"], 0.5)
    over.set()
    assert found == ["no answer within 0.5 seconds", b"fine"]


@pytest.mark.parametrize("seconds", ["2m", "0", "nan"])
def test_a_deadline_must_be_a_positive_number(monkeypatch, seconds):
    monkeypatch.setenv("LOOKALIKE_READ_SECONDS", seconds)
    with pytest.raises(UsageError, match="LOOKALIKE_READ_SECONDS"):
        read_deadline()


def test_rows_come_in_the_order_asked_and_follow_a_rewrite(tmp_path):
    shard = tmp_path / "shard.parquet"
    for version in (b"old", b"newer"):
        values = [version + b"%d" % row for row in range(100)]
        pq.write_table(pa.table({"my image": [*values, None]}), shard, row_group_size=30)
        rows = [0, 17, 16, 99, 3, 30, 100]
        found = outcomes(EmbeddedRow(str(shard), "my image", row).uri for row in rows)
        assert found == [*(values[row] for row in rows[:-1]), "the row holds no image"]
    with pytest.raises(MissingFileError, match="no such row"):
        read_bytes(EmbeddedRow(str(shard), "my image", 101).uri)


def test_one_huge_row_group_is_read_once_and_in_bounded_memory(tmp_path, monkeypatch):
    shard, random = tmp_path / "shard.parquet", np.random.default_rng(0)
    values = [random.bytes(4000) for _ in range(16_384)]
    pq.write_table(pa.table({"image": values}), shard)
    assert pq.read_metadata(shard).num_row_groups == 1
    steps, step = [], table_files.ParquetCursor.step_towards
    monkeypatch.setattr(
        table_files.ParquetCursor, "step_towards", lambda *given: steps.append(step(*given))
    )
    before = pa.total_allocated_bytes()
    for start in range(0, len(values), 512):
        batch = (EmbeddedRow(str(shard), "image", row).uri for row in range(start, start + 512))
        assert outcomes(batch) == values[start : start + 512]
        assert pa.total_allocated_bytes() - before < shard.stat().st_size / 3
    assert len(steps) == len(values) // 16
