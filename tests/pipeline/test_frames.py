"""Frames as sources."""

import shutil
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lookalike.core.errors import SourceError, UsageError
from lookalike.core.reading.files import read_bytes
from support.encoding import encoded
from support.indexes import Place, counts
from support.pictures import picture
from support.tables import write_table

IMAGES = [encoded(picture(seed, shape=(16, 16))) for seed in range(5)]
FRAMES = {
    "arrow": pa.table,
    "pandas": lambda columns: pd.DataFrame(columns | {"path": map(Path, columns["path"])}),
    "polars": pl.DataFrame,
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), npartitions=2),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_frame_of_paths_is_synced_like_a_file(frame, embedded, photos, monkeypatch, decoded):
    monkeypatch.chdir(photos)
    paths = ["sky/0.png", "sky/1.png", "moss/0.png"]
    first = frame({"path": paths, "label": ["a", "a", "b"], "year": [1, 2, 3]})
    assert counts(embedded.index(first, "hsv")) == {"added": 3}
    decoded.clear()
    assert counts(embedded.index(first, "hsv")) == {"unchanged": 3}
    changed = frame({"path": paths[1:], "label": ["a", "c"], "year": [2, 3]})
    assert counts(embedded.index(changed, "hsv")) == {"updated": 1, "removed": 1, "unchanged": 1}
    monkeypatch.chdir(photos.parent)
    assert counts(embedded.reindex()) == {"unchanged": 2} and not decoded
    assert {id_: entry.label for id_, entry in embedded.entries().items()} == {
        str(photos / paths[1]): "a",
        str(photos / paths[2]): "c",
    }


def test_embedded_images_outlive_their_frame(embedded, tmp_path):
    def contents(place):
        return {read_bytes(entry.uri) for entry in place.entries().values()}

    first = pa.table({"image": IMAGES[:3]})
    assert counts(embedded.index(first, "hsv", dry_run=True)) == {"added": 3}
    assert not Path(embedded.store).exists()
    embedded.index(first, "hsv")
    assert counts(embedded.index(first, "hsv", dry_run=True)) == {"unchanged": 3}
    assert embedded.index(pl.DataFrame({"image": IMAGES[3::-1]}), "hsv").added == 1
    embedded.reindex(descriptors="lbp")
    moved = Place(str(shutil.move(embedded.store, tmp_path / "moved")))
    moved.reindex(rebuild=True)
    assert moved.count() == 4 and contents(moved) == set(IMAGES[:4])


def test_another_frame_does_not_replace_the_first_unasked(embedded, tmp_path):
    embedded.index(pa.table({"image": IMAGES[:3]}), "hsv")
    other = pa.table({"image": IMAGES[3:]})
    with pytest.raises(SourceError, match="lacks 3 of the 3 images"):
        embedded.index(other, "hsv")
    embedded.index(other, "hsv", save_as=tmp_path / "other.parquet")
    assert {read_bytes(entry.uri) for entry in embedded.entries().values()} == set(IMAGES)
    embedded.index(other, "hsv", allow_removals=True)
    assert {read_bytes(entry.uri) for entry in embedded.entries().values()} == set(IMAGES[3:])


def test_a_server_needs_a_file_and_no_other_file_is_overwritten(server, tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "clip": [[1.0, 0], [0, 1]]})
    with pytest.raises(UsageError, match="save_as"):
        server.index(frame, "column:name=clip")
    with pytest.raises(UsageError, match="not overwritten"):
        server.index(frame, "column:name=clip", save_as=write_table(tmp_path / "a.parquet", x=[1]))
    assert server.index(frame, "column:name=clip", save_as=tmp_path / "b.parquet").added == 2
    assert counts(server.reindex()) == {"unchanged": 2}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"photo": ["a.png"]}, "its columns are 'photo'"),
        ({"path": pd.Series([], dtype=str)}, "it has no rows"),
        ({"path": ["a.png", "b.png"], "mixed": [1, "x"]}, "mixed"),
        ({"url": ["https://host.invalid/a.png?token=secret"]}, "signed URLs"),
    ],
)
def test_a_frame_that_cannot_be_used_leaves_no_file(embedded, columns, cause):
    with pytest.raises(SourceError, match=cause):
        embedded.index(pd.DataFrame(columns), "hsv")
    assert not Path(embedded.store, "frames").exists()
