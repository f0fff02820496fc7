"""JSON Lines, lists of `path label`, Arrow, columns of lists, and tables with a log."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from lookalike.core.errors import SourceError
from lookalike.core.reading.files import read_bytes, read_many
from lookalike.pipeline import export_index, index_images
from lookalike.search import Searcher
from support.encoding import encoded
from support.indexes import counts
from support.listings import listed, rows
from support.pictures import picture
from support.tables import write_table

PATHS = ["a.png", "b c.png", "d.png"]
IMAGES = [encoded(picture(seed, shape=(16, 16))) for seed in range(3)]


@pytest.fixture(autouse=True)
def beside_images(here):
    for path, image in zip(PATHS, IMAGES, strict=True):
        Path(path).write_bytes(image)


def saved(name, text):
    Path(name).write_text(text, "utf-8", newline="")
    return name


def test_json_lines_keep_their_types(caplog):
    objects = [
        {"image": "a.png", "label": 7, "code": "007", "size": 1, "at": "2024-05-31", "box": {}},
        {"image": "b c.png", "label": "NA", "code": "12", "size": 2.5, "tags": ["x", None]},
        {"image": "d.png", "size": None, "tags": "y", "sold": True},
    ]
    assert rows(saved("list.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, objects)))) == [
        ("a.png", "7", {"code": "007", "size": 1.0, "at": "2024-05-31T00:00:00Z"}),
        ("b c.png", "NA", {"code": "12", "size": 2.5, "tags": ["x"]}),
        ("d.png", None, {"tags": ["y"], "sold": True}),
    ]
    assert "Left out these columns" in caplog.text and "'box'" in caplog.text
    with pytest.raises(SourceError, match="line 2 is not a JSON object"):
        listed(saved("list.jsonl", '{"image": "a.png"}\n{"image": "b'))


@pytest.mark.parametrize(
    "text",
    [
        "a.png 007\nb c.png sea lion\nd.png\n",
        "\ufeff# made by hand\r\n\r\na.png\t007\r\nb c.png\tsea lion\r\nd.png\t\r\n",
        'path label\na.png   007\n"b c.png" sea lion\nd.png ',
        'a.png,007\nb c.png, "sea lion"\nd.png,\n,\n',
    ],
)
def test_lists_of_path_and_label(text):
    found = rows(saved("list.txt", text))
    assert found == [("a.png", "007", {}), ("b c.png", "sea lion", {}), ("d.png", None, {})]


def test_several_numbers_after_a_path_are_read_only_as_indicators():
    found = listed(saved("list.txt", "a.png 0 1 1\nd.png 1 0 0\n")).rows
    assert [(row.label, *row.more_labels) for row in found] == [("1", "2"), ("0",)]
    with pytest.raises(SourceError, match="line 1 has several numbers"):
        listed(saved("list.txt", "a.png 10 20 30 40\n"))


def test_a_data_set_saved_to_disk(datasets, embedded, decoded):
    classes = datasets.ClassLabel(names=["cat", "dog"])
    features = {"image": datasets.Image(), "label": classes, "also": datasets.List(classes)}
    columns = {"image": PATHS, "label": [1, 0, 1], "also": [[0, 1], [], [1]]}
    whole = datasets.Dataset.from_dict(columns, datasets.Features(features))
    splits = datasets.DatasetDict(train=whole.select([0, 1]), spare=whole.select([2]))
    splits.save_to_disk("set")
    splits.save_to_disk("set", num_shards={"train": 2, "spare": 1})
    datasets.load_from_disk("set")["train"].map(lambda _: {"cached": 1})
    assert len(list(Path("set/train").glob("*.arrow"))) > 2

    assert counts(embedded.index("set", "hsv")) == {"added": 3}
    assert {read_bytes(e.uri): (e.label, e.metadata) for e in embedded.entries().values()} == {
        IMAGES[0]: ("dog", {"image.path": "a.png", "also": ["cat", "dog"], "split": "train"}),
        IMAGES[1]: ("cat", {"image.path": "b c.png", "split": "train"}),
        IMAGES[2]: ("dog", {"image.path": "d.png", "also": ["dog"], "split": "spare"}),
    }
    decoded.clear()
    shutil.move("set", "moved")
    assert counts(embedded.index("moved", "hsv")) == {"moved": 3} and not decoded
    whole.to_json("list.jsonl")
    assert [name for name, _, _ in rows("list.jsonl")] == PATHS


def test_an_arrow_file_is_read_in_any_order_and_refused_if_cut_short():
    feather.write_feather(pa.table({"image": IMAGES * 3}), "all.arrow", chunksize=2)
    uris = [row.uri for row in listed("all.arrow").rows]
    order = [8, 0, 1, 5, 4]
    assert list(read_many([uris[row] for row in order], 60)) == [IMAGES[n % 3] for n in order]
    Path("all.arrow").write_bytes(Path("all.arrow").read_bytes()[:-20])
    with pytest.raises(SourceError, match="not an Arrow file"):
        listed("all.arrow")


def test_lists_are_filtered_by_any_element_and_exported(place, tmp_path):
    def found(searcher, where):
        return sorted(Path(hit.uri).name for hit in searcher.search(IMAGES[0], where=where))

    labels, tags = [["cat", "dog"], ["dog"], []], [["old", "red"], None, ["red"]]
    write_table("list.parquet", path=PATHS, labels=labels, tags=tags, years=[[1, 5], [3], [9]])
    place.index("list.parquet", "hsv")
    out, _ = export_index("out.parquet", place.store, name=place.name)
    exported = pq.read_table(out).sort_by("uri")["metadata"].to_pylist()
    assert [row["tags"] for row in exported] == tags
    index_images(out, tmp_path / "restored")
    for opened in (place.searcher(), Searcher(tmp_path / "restored")):
        with opened as searcher:
            assert found(searcher, "label=dog") == PATHS[:2]
            assert found(searcher, "tags=red") == ["a.png", "d.png"]
            assert found(searcher, "tags!=old") == PATHS[1:]
            assert found(searcher, "years=5") == ["a.png"]
            assert found(searcher, "years>=4") == ["a.png", "d.png"]
            assert searcher.snapshot().label_counts() == {"cat": 1, "dog": 2}
            assert searcher.search(IMAGES[0], k=1)[0].labels == ("cat", "dog")

    write_table("list.parquet", path=PATHS, labels=[["cat", "fox"], ["dog"], []])
    place.reindex()
    with place.searcher() as searcher:
        assert found(searcher, "label=fox") == ["a.png"]


def test_every_column_that_is_left_out_is_named_once(embedded, caplog):
    Path("set").mkdir()
    for name, image in zip("01", IMAGES, strict=False):
        unusable = {"box": [[0.5, 1]], "objects": [{"a": 1}], "mask": [b"x"], "ids": [[1] * 101]}
        write_table(f"set/{name}.parquet", image=[image], **unusable)
    embedded.index("set", "hsv")
    assert caplog.text.count("'box', 'objects', 'mask'") == caplog.text.count("'ids'") == 1


@pytest.mark.parametrize("source", ["", "/data", "/data/*/*.parquet", "/data/x=1/0.parquet", "/.."])
@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/00001-a.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_never_read_as_loose_parquet(log, name, source):
    Path("lake/table/data/x=1").mkdir(parents=True)
    write_table("lake/table/data/x=1/0.parquet", image=IMAGES)
    Path("lake/table", log).parent.mkdir()
    Path("lake/table", log).write_text("{}")
    with pytest.raises(SourceError, match=f"lake/table is an? {name} table"):
        listed(f"lake/table{source}")
