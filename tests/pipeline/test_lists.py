"""A list of an index's images, indexed again, gives the same images."""

import csv
import zipfile
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import UsageError
from lookalike.pipeline import Writer
from lookalike.pipeline.lists import write_list
from support.encoding import encoded
from support.indexes import Place
from support.pictures import picture

IMAGES = [encoded(picture(seed)) for seed in range(4)]


def write(place, path):
    with place.searcher() as searcher:
        index = searcher.snapshot()
        return write_list(index, [entry.key for entry in index.entries()], path)


def said(place):
    return {id_: (e.uri, e.labels, e.metadata) for id_, e in place.entries().items()}


def assert_reads_back(place, path):
    again = Place(place.store, path.suffix[1:])
    assert not again.index(write(place, path), "hsv").failed
    assert said(again) == said(place)
    assert again.info()["filter_keys"] == place.info()["filter_keys"]


def test_rows_members_and_uploads_keep_their_text_and_kinds(embedded, tmp_path):
    table = {
        "image": IMAGES[:2],
        "id": ["007", "=1+1"],
        "label": ['@a,"b"\nc', None],
        "note": ["'-x", "été"],
        "price": [-1.5, None],
        "sold": [True, False],
        "at": [datetime(2024, 5, 31, 12, tzinfo=UTC), None],
    }
    pq.write_table(pa.table(table), tmp_path / "rows.parquet")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("cats/a.png", IMAGES[2])
    embedded.index([tmp_path / "rows.parquet", tmp_path / "all.zip"], "hsv")
    with Writer(embedded.store) as writer:
        writer.add(IMAGES[3], id="upload", metadata={"id": 3, "uri": "x", "version": "b"})
    for name in ("out.parquet", "out.csv"):
        assert_reads_back(embedded, tmp_path / name)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in ("=", "@")]


def test_several_labels_need_parquet_and_no_file_of_the_user_is_replaced(embedded, tmp_path):
    source = tmp_path / "shards" / "rows.parquet"
    source.parent.mkdir()
    pq.write_table(pa.table({"image": IMAGES[:2], "labels": [["a", "b"], ["c"]]}), source)
    embedded.index(source.parent, "hsv")
    write(embedded, tmp_path / "out.parquet")
    assert_reads_back(embedded, tmp_path / "out.parquet")
    (tmp_path / "mine.csv").write_text("path\na.jpg")
    (tmp_path / "link.parquet").symlink_to(source)
    refusals = {
        "out.csv": "CSV cannot hold",
        "mine.csv": "not overwritten",
        "link.parquet": "would change the source",
        "shards/new.parquet": "would change the source",
    }
    for name, message in refusals.items():
        with pytest.raises(UsageError, match=message):
            write(embedded, tmp_path / name)
    with pytest.raises(UsageError, match="would change the source"):
        write(Place(embedded.store, "parquet"), tmp_path / "out.parquet")
