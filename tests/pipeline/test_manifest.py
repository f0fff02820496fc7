import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import LookalikeError
from lookalike.pipeline import write_manifest
from support.command import run
from support.listings import listed
from support.pictures import labelled_folder


@pytest.fixture
def photos(tmp_path):
    return labelled_folder(tmp_path / "photos", 3)


def test_the_shards_list_what_the_folder_does(photos, tmp_path):
    (photos / "sky" / "link.png").symlink_to("0.png")
    result = run("manifest", photos, "--out", tmp_path / "out", "--shard-size", 4, "--json")
    assert result.json == {"images": 9, "shards": 3}
    assert pq.read_table(tmp_path / "out").column_names == ["uri", "label", "folder"]
    assert listed(tmp_path / "out").rows == listed(photos).rows[:9]


def test_a_new_manifest_replaces_the_old_and_nothing_else(photos, tmp_path):
    out = tmp_path / "out"
    write_manifest(photos, out, 2)
    pq.write_table(pa.table({"mine": [1]}), out / "manifest-00009.parquet")
    assert write_manifest(photos, out) == (9, 1)
    assert sorted(path.name for path in out.iterdir()) == [
        "manifest-00000.parquet",
        "manifest-00009.parquet",
    ]


def test_a_refusal_leaves_everything_as_it_was(photos, tmp_path):
    out, empty = tmp_path / "out", tmp_path / "empty"
    out.mkdir()
    empty.mkdir()
    theirs = out / "manifest-00000.parquet"
    theirs.write_bytes(b"theirs")
    for arguments, cause in [
        ((photos, out), "is not overwritten"),
        ((photos, theirs), "it is not a folder"),
        ((empty, out), "holds no images"),
        ((photos, out, 0), "at least 1"),
    ]:
        with pytest.raises(LookalikeError, match=cause):
            write_manifest(*arguments)
    assert [path.read_bytes() for path in out.iterdir()] == [b"theirs"]
