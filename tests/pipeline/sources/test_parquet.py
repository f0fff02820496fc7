"""Parquet as the usual tools write it."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import SourceError
from lookalike.core.reading.files import read_bytes
from support.command import run
from support.encoding import encoded
from support.listings import listed, rows
from support.pictures import picture, save_picture

PATHS = ["a.png", "b.png", "c.png"]
IMAGES = [encoded(picture(seed)) for seed in range(3)]


@pytest.fixture(autouse=True)
def beside_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOOKALIKE_STORE", raising=False)
    for seed, name in enumerate(PATHS):
        save_picture(tmp_path / name, seed)


def write(name="list.parquet", schema_metadata=None, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=schema_metadata), name)
    return name


def index(*arguments):
    return run("index", *arguments, "--descriptors", "lbp", "--json")


def test_pandas():
    frame = pd.DataFrame(
        {
            "File Name": PATHS,
            "Class": pd.Categorical(["007", None, "NA"]),
            "ID": [10, 2**62 + 1, 30],
            "taken": pd.to_datetime(["2024-05-31 12:00", None, "2020-01-01 00:00"]).tz_localize(
                "Europe/Paris"
            ),
            "score": np.float32([0.1, np.nan, 2]),
        },
        index=[5, 3, 9],
    )
    frame.to_parquet("list.parquet")
    assert rows("list.parquet") == [
        ("a.png", "007", {"taken": "2024-05-31T10:00:00Z", "score": 0.1}),
        ("b.png", None, {}),
        ("c.png", "NA", {"taken": "2019-12-31T23:00:00Z", "score": 2.0}),
    ]
    assert [each.id for each in listed("list.parquet").rows] == ["10", str(2**62 + 1), "30"]


def test_whole_number_labels_that_pandas_made_floats():
    pd.DataFrame({"path": PATHS, "label": [1, None, 20]}).to_parquet("list.parquet")
    assert [label for _, label, _ in rows("list.parquet")] == ["1", None, "20"]


def test_polars():
    columns = {
        "image": pl.Series(IMAGES[:2]),
        "label": pl.Series(["x", None], dtype=pl.Enum(["x"])),
        "site": pl.Series(["north", "south"], dtype=pl.Categorical),
        "day": [date(2024, 5, 31), None],
        "price": [Decimal("1.10"), None],
        "sold": [True, False],
        "tags": [["left"], ["right"]],
    }
    pl.DataFrame(columns).write_parquet("list.parquet")
    first, second = listed("list.parquet").rows
    assert (first.label, second.label) == ("x", None)
    assert first.metadata == {
        "site": "north",
        "day": "2024-05-31T00:00:00Z",
        "price": 1.1,
        "sold": True,
        "tags": ["left"],
    }
    assert read_bytes(second.uri) == IMAGES[1]


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.large_string())]
)
def test_every_kind_of_string(kind):
    write(path=pa.array(PATHS, kind), label=pa.array(["x", None, ""], kind))
    assert rows("list.parquet") == [("a.png", "x", {}), ("b.png", None, {}), ("c.png", None, {})]


def test_spark(tmp_path):
    folders = ["label=007/year=2024", "label=a%2Fb/year=__HIVE_DEFAULT_PARTITION__", "_temporary/0"]
    for folder, name in zip(folders, PATHS, strict=True):
        Path("out", folder).mkdir(parents=True)
        table = pa.table(
            {"path": [f"file:{tmp_path / name}"], "at": [datetime(2024, 1, 2, tzinfo=UTC)]}
        )
        pq.write_table(table, f"out/{folder}/part-00000-c000.snappy.parquet", flavor="spark")
        Path("out", folder, ".part-00000-c000.snappy.parquet.crc").write_bytes(b"crc")
    Path("out/_SUCCESS").touch()
    for source in ("out", "out/*/*/part-*.parquet"):
        assert rows(source) == [
            ("a.png", "007", {"at": "2024-01-02T00:00:00Z", "year": 2024}),
            ("b.png", "a/b", {"at": "2024-01-02T00:00:00Z"}),
        ]


@pytest.mark.parametrize(
    "contents", [IMAGES, [None] * 3, [IMAGES[0], None, IMAGES[2]]], ids=["bytes", "paths", "mixed"]
)
def test_hugging_face(contents):
    features = {
        "image": {"_type": "Image"},
        "label": {"names": ["cat", "dog"], "_type": "ClassLabel"},
    }
    cells = [{"bytes": each, "path": path} for each, path in zip(contents, PATHS, strict=True)]
    write(
        schema_metadata={"huggingface": json.dumps({"info": {"features": features}})},
        image=pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()})),
        label=[1, 0, -1],
    )
    records = listed("list.parquet").rows
    assert [each.label for each in records] == ["dog", "cat", None]
    assert [read_bytes(each.uri) for each in records] == IMAGES


@pytest.mark.parametrize("output_format", ["parquet", "files", "webdataset"])
def test_img2dataset(output_format):
    columns = {
        "url": ["https://example.invalid/0.jpg", "https://example.invalid/1.jpg"],
        "key": ["000000000", "000000001"],
        "status": ["failed_to_download", "success"],
        "error_message": ["HTTP Error 404", None],
    }
    write(
        "out/00000.parquet",
        **columns,
        **({"jpg": [None, IMAGES[1]]} if output_format == "parquet" else {}),
    )
    Path("out/00000_stats.json").write_text("{}")
    if output_format == "webdataset":
        with pytest.raises(SourceError, match="--output_format"):
            listed("out")
        return
    if output_format == "files":
        Path("out/00000").mkdir()
        Path("out/00000/000000001.jpg").write_bytes(IMAGES[1])
    found = listed("out")
    assert [(each.id, read_bytes(each.uri)) for each in found.rows] == [("000000001", IMAGES[1])]
    assert "failed_to_download" in found.failures[0].cause


def test_columns_can_be_named_and_the_error_lists_those_found():
    write(photo=PATHS, species=["x", "y", "z"], code=[1, 2, 3], label=[7, 8, 9])
    with pytest.raises(SourceError, match="--uri-column; its columns are 'photo', 'species'"):
        listed("list.parquet")
    with pytest.raises(SourceError, match="no column 'kind'"):
        listed("list.parquet", uri_column="photo", label_column="kind")
    first = listed(
        "list.parquet", uri_column="PHOTO", label_column="species", id_column="code"
    ).rows[0]
    assert (first.id, first.label, first.metadata) == ("1", "x", {"label": 7})


def test_faulty_rows_are_named():
    write(
        path=["a.png", None, "gone.png", "b.png", "s3://key:secret@bucket/a.png"],
        id=[1, 2, 3, None, 5],
    )
    found = listed("list.parquet")
    assert len(found.rows) == 1
    assert [(Path(each.uri).name, each.cause) for each in found.failures] == [
        ("list.parquet#row=1", "the row has no path"),
        ("gone.png", "no such file"),
        ("list.parquet#row=3", "the row has no value in the id column 'id'"),
        ("list.parquet#row=4", "its URL holds credentials, which are never stored"),
    ]


def test_a_folder_with_images_and_shards(caplog):
    write(path=PATHS, label=["x", "y", "z"])
    assert [label for _, label, _ in rows(".")] == [None] * 3
    assert "taken as a folder of images" in caplog.text
    assert [label for _, label, _ in rows(".", label_column="label")] == ["x", "y", "z"]
    write(image=IMAGES * 10)
    assert len(rows(".")) == 30


def test_duplicate_ids_are_reported_and_a_damaged_shard_keeps_its_images():
    write("out/0.parquet", image=IMAGES[:2], id=["x", "y"])
    second = Path(write("out/1.parquet", image=IMAGES[1:], id=["x", "z"]))
    result = index("out")
    assert (result.code, result.json["added"], result.json["failed"]) == (0, 3, 1)
    assert "the id 'x' is a duplicate" in result.err
    second.write_bytes(second.read_bytes()[:-100])
    result = index("out")
    assert (result.code, result.json["removed"]) == (1, 0)
    assert "1.parquet: not a Parquet file, or one that is damaged" in result.err
    assert run("search", "c.png", "--json").json["hits"][0]["id"] == "z"


def test_many_tiny_shards():
    for number in range(200):
        write(f"out/{number:03}.parquet", image=[IMAGES[number % 3]], id=[number])
    assert index("out").json["added"] == 200
    assert index("out").json["unchanged"] == 200


@pytest.mark.parametrize(
    "kind",
    [
        pa.list_(pa.float64()),
        pa.large_list(pa.int8()),
        pa.list_(pa.float32(), 2),
        pa.list_(pa.float16()),
    ],
)
def test_vectors_of_any_list_type(kind):
    write(id=[1, 2], embedding=pa.array([[1, 2], [3, 4]], pa.list_(pa.float32())).cast(kind))
    records = listed("list.parquet", vector_columns=["embedding"]).rows
    assert [each.vectors["embedding"].tolist() for each in records] == [[1, 2], [3, 4]]


def test_faulty_vectors_are_named():
    write(embedding=[[1, 2.0], None, [1, np.nan], [1, None], [1, 2, 3], [1, 1e300], [5, 6]])
    found = listed("list.parquet", vector_columns=["embedding"])
    assert [each.vectors["embedding"].tolist() for each in found.rows] == [[1, 2], [5, 6]]
    assert [each.uri[-1] for each in found.failures] == list("12345")
    assert "has 3 numbers, where the first had 2" in found.failures[3].cause
    with pytest.raises(SourceError, match="--descriptors column:name=embedding"):
        listed("list.parquet")


@pytest.mark.parametrize("more", [{}, {"path": ["elsewhere/0", "elsewhere/1", "elsewhere/2"]}])
def test_vectors_are_indexed_and_searched_without_any_image(more):
    def indexed(vectors):
        write(id=["x", "y", "z"], clip=vectors, **more)
        summary = run("index", "list.parquet", "--descriptors", "column:name=clip", "--json").json
        hits = run("search", "x", "--json").json["hits"]
        return summary, {hit["id"]: hit["distance"] for hit in hits if hit["id"] != "x"}

    summary, distances = indexed([[2, 0.0], [3, 4], [0, 5]])
    assert summary["added"] == 3 and distances == pytest.approx({"y": 0.4, "z": 1}, abs=1e-6)
    summary, distances = indexed([[2, 0.0], [3, 4], [4, 3]])
    assert summary["updated"] == 1 and distances == pytest.approx({"z": 0.2, "y": 0.4}, abs=1e-6)
