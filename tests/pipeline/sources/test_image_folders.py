"""Splits, classes and metadata files, as Hugging Face's `imagefolder` has them."""

import json
from pathlib import Path

import pytest

from lookalike.core.errors import SourceError
from lookalike.pipeline import write_manifest
from lookalike.pipeline.sources import folders as folder_lister
from lookalike.pipeline.sources.splits import FolderRoles
from support.indexes import counts
from support.listings import listed, rows
from support.pictures import save_picture
from support.tables import write_table

pytestmark = pytest.mark.usefixtures("here")


def fill(*folders):
    for seed, folder in enumerate(folders):
        save_picture(Path("set", folder, f"{seed}.png"), seed, shape=(16, 16))


def said(source="set", **options):
    found = sorted(rows(source, **options), key=lambda row: row[0])
    return [(label, metadata.get("split")) for _, label, metadata in found]


@pytest.mark.parametrize(
    "folders",
    [
        ["train/cat", "train/dog", "test/cat", "test/dog"],
        ["training/cat", "training/dog", "dev/cat", "dev/dog", "eval/cat", "eval/dog"],
        ["data/train2017/cat", "data/train2017/dog", "data/val2017/cat", "data/val2017/dog"],
        ["seg_train/seg_train/cat", "seg_train/seg_train/dog", "seg_test/seg_test/dog"],
        ["train/cat", "train/dog"],
    ],
)
def test_splits_and_classes_are_those_of_the_datasets_library(datasets, folders):
    fill(*folders)
    theirs = {}
    for split, part in datasets.load_dataset(
        "imagefolder", data_dir=str(Path("set").resolve())
    ).items():
        for row in part.cast_column("image", datasets.Image(decode=False)):
            theirs[Path(row["image"]["path"]).name] = (
                part.features["label"].names[row["label"]],
                split,
            )
    assert said() == [theirs[name] for name in sorted(theirs)]


@pytest.mark.parametrize(
    "expected",
    [
        {"bus": ("bus", None), "train": ("train", None)},
        {"bus": ("bus", None), "test": ("test", None), "train": ("train", None)},
        {"bus/2024": ("bus", None), "train/2024": ("train", None)},
        {"train_station": ("train_station", None), "steam_train": ("steam_train", None)},
        {"vehicles/train/old": ("vehicles", None), "cats": ("cats", None)},
        {"vehicles/train": ("vehicles", None), "vehicles/bus": ("vehicles", None)},
        {"Train": (None, "train"), "Test": (None, "test")},
        {"train/cat": ("cat", "train"), "test": (None, "test"), "": (None, None)},
        {"train/a": ("a", "train"), "test/a": ("a", "test"), "extra/a/2": ("a", "extra")},
        {
            "cat/train": ("cat", "train"),
            "cat/test": ("cat", "test"),
            "dog/val": ("dog", "validation"),
        },
    ],
    ids=" ".join,
)
def test_a_class_is_not_taken_for_a_split(expected):
    fill(*expected)
    assert said() == list(expected.values())


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_metadata_files_give_labels_and_keys(kind, caplog):
    fill("train/images", "train/images", "train/images", "test/images")
    columns = {
        "file_name": ["images/0.png", "./images/1.png", "images/gone.png"],
        "label": ["007", "dog", "x"],
        "id": [1, 2, 3],
    }
    table = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    path = Path(f"set/train/metadata.{kind}")
    if kind == "parquet":
        write_table(path, **columns)
    else:
        lines = [",".join(map(str, row)) for row in (columns, *map(dict.values, table))]
        path.write_text("\n".join(lines if kind == "csv" else map(json.dumps, table)))
    assert sorted(rows("set")) == [
        ("0.png", "007", {"folder": "train/images", "split": "train", "id": 1}),
        ("1.png", "dog", {"folder": "train/images", "split": "train", "id": 2}),
        ("2.png", None, {"folder": "train/images", "split": "train"}),
        ("3.png", "images", {"folder": "test/images", "split": "test"}),
    ]
    assert len(caplog.records) == 1 and "such as train/images/gone.png" in caplog.text


def test_a_metadata_file_without_labels_leaves_them_to_the_folders(caplog):
    fill("cat", "dog")
    Path("set/metadata.csv").write_text("file_name,breed\ncat/0.png,manx\ndog/1.png,pug\n")
    assert said() == [("cat", None), ("dog", None)]
    assert said(label_column="breed") == [("manx", None), ("pug", None)]
    Path("set/metadata.csv").write_text("camera,label\nNikon,x\n")
    assert said() == [("cat", None), ("dog", None)]
    assert "no column file_name" in caplog.text


def test_an_index_follows_its_folders_roles_and_metadata_without_decoding(
    embedded, decoded, monkeypatch
):
    def labels():
        return [entry.label for _, entry in sorted(embedded.entries().items())]

    fill("test/cat", "train/cat", "train/dog")
    with monkeypatch.context() as before_the_convention:
        before_the_convention.setattr(folder_lister, "find_roles", lambda _: FolderRoles())
        embedded.index("set", "hsv")
    assert labels() == ["test", "train", "train"]
    decoded.clear()
    assert counts(embedded.reindex()) == {"updated": 3}
    assert labels() == ["cat", "cat", "dog"]

    metadata = Path("set/metadata.csv")
    metadata.write_text("file_name,label\ntrain/dog/2.png,pug\n")
    assert counts(embedded.reindex()) == {"updated": 1, "unchanged": 2}
    metadata.write_bytes(b"file_name,label\ntrain/dog/2.png,\xff\n")
    with pytest.raises(SourceError, match=r"metadata\.csv: it is not UTF-8"):
        embedded.reindex()
    assert labels() == ["cat", "cat", "pug"]
    metadata.unlink()
    embedded.reindex()
    assert labels() == ["cat", "cat", "dog"] and not decoded


def test_a_manifest_keeps_the_splits():
    fill("train/cat", "test/dog")
    write_manifest("set", "shards")
    assert said("shards") == [("cat", "train"), ("dog", "test")]


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00001", "data/extra-00000-of-00001"],
        ["train/0", "valid/0"],
        ["my_training", "test-1"],
    ],
)
def test_shards_are_split_as_by_the_datasets_library(datasets, names):
    for seed, name in enumerate(names):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        write_table(f"set/{name}.parquet", url=[f"https://host.invalid/{seed}.png"])
    splits = datasets.load_dataset(str(Path("set").resolve()))
    theirs = {part["url"][0]: split for split, part in splits.items()}
    assert {row.uri: row.metadata["split"] for row in listed("set").rows} == theirs
