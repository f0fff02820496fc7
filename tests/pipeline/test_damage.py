"""A damaged store or export is noticed, and mended from what is intact."""

import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import DamagedStoreError, LookalikeError, NoIndexError, SourceError
from lookalike.pipeline import check_index, export_index
from lookalike.store import open_store
from support.command import run
from support.crashes import Crash, crashing_at
from support.indexes import Place, counts

DESCRIPTORS = "hsv,centred"


@pytest.fixture
def indexed(embedded, photos, plugin):
    """An index with a fitted descriptor, and with an image that has an alias."""
    embedded.index(photos, DESCRIPTORS)
    (photos / "sky/0.png").rename(photos / "sky/moved.png")
    embedded.reindex()
    return embedded


def folder_of(place, ending):
    [folder] = Path(place.store, "collections").glob(f"*{ending}")
    return folder


def lose_points(folder):
    for path in folder.glob("segments/*/mutable_id_tracker.versions"):
        os.truncate(path, 0)


def break_files(folder):
    for path in folder.glob("segments/*/segment.json"):
        path.write_text("{")


@pytest.mark.parametrize(
    ("ending", "harm"),
    [
        ("hsv", lose_points),
        ("centred", shutil.rmtree),
        ("records", lose_points),
        ("records", break_files),
        ("catalog", lose_points),
        ("catalog", break_files),
    ],
)
def test_every_command_notices_and_repair_mends(indexed, photos, tmp_path, decoded, ending, harm):
    before, (backup, _) = indexed.contents(), export_index(tmp_path / "a.parquet", indexed.store)
    exported = Path(backup).read_bytes()
    harm(folder_of(indexed, ending))
    collections = sorted(Path(indexed.store, "collections").iterdir())
    query = photos / "sky/1.png"
    for command in (
        *(["search", query], ["info"], ["evaluate"], ["duplicates"], ["check"]),
        *(["export", backup], ["index", photos], ["reindex"], ["remove", query]),
    ):
        result = run(*command, *indexed.options)
        assert (result.code, "`lookalike check --repair`" in result.err) == (1, True), command
    assert Path(backup).read_bytes() == exported
    assert sorted(Path(indexed.store, "collections").iterdir()) == collections

    decoded.clear()
    assert run("check", "--repair", *indexed.options).code == 0
    assert bool(decoded) == (ending != "catalog")  # A lost record's picture is measured again.
    assert indexed.contents() == before
    assert run("check", "--json", *indexed.options).json["faults"] == []
    assert counts(indexed.reindex()) == {"unchanged": 24}


@pytest.mark.parametrize("ending", ["hsv", "records", "documents", "catalog"])
def test_a_rebuild_replaces_a_damaged_index(indexed, photos, ending):
    break_files(folder_of(indexed, ending))
    indexed.reindex(rebuild=True)
    assert sorted(indexed.entries()) == sorted(map(str, photos.rglob("*.png")))
    assert not check_index(indexed.store).faults


def test_lost_aliases_are_found_by_a_check_and_made_again(indexed, photos, decoded):
    lose_points(folder_of(indexed, "documents"))
    decoded.clear()
    assert len(check_index(indexed.store, repair=True).faults) == 1
    with indexed.searcher() as searcher:
        assert searcher.snapshot().lookup(str(photos / "sky/moved.png"))
    assert not (decoded or check_index(indexed.store).faults)


def test_one_wrong_vector_is_found_and_only_it_is_computed_again(place, photos, tmp_path, decoded):
    place.index(photos, "hsv")
    before = place.contents()
    with open_store(place.store) as store:
        name = place.info()["descriptors"]["hsv"]["name"]
        point, _ = store.page(name, None, 1, "root", True)
        store.upsert(name, point.keys, {"root": np.zeros_like(point.vectors)}, point.payloads)
    with pytest.raises(DamagedStoreError):
        export_index(tmp_path / "out.parquet", place.store, name=place.name)
    decoded.clear()
    [fault] = check_index(place.store, name=place.name, repair=True).faults
    assert (fault.collection, len(decoded)) == (name, 1)
    assert place.contents() == before


def test_an_index_stays_damaged_until_nothing_is_missing(indexed, photos, tmp_path):
    lose_points(folder_of(indexed, "hsv"))
    photos.rename(tmp_path / "away")
    with pytest.raises(LookalikeError, match="does not exist"):
        check_index(indexed.store, repair=True)
    with pytest.raises(DamagedStoreError):
        indexed.info()
    (tmp_path / "away").rename(photos)
    assert check_index(indexed.store, repair=True).images == 24


def test_without_any_catalog_nothing_is_swept_until_a_rebuild(indexed, photos):
    for ending in ("catalog", "documents"):
        shutil.rmtree(folder_of(indexed, ending))
    with pytest.raises(LookalikeError, match="--rebuild"):
        check_index(indexed.store, repair=True)
    assert folder_of(indexed, "hsv").exists()
    assert counts(indexed.index(photos, rebuild=True)) == {"added": 24}


@pytest.mark.parametrize("part", ["hsv.list.element", "record", "catalog"])
def test_a_damaged_export_is_refused(indexed, tmp_path, part):
    file = Path(export_index(tmp_path / "a.parquet", indexed.store)[0])
    content, group = bytearray(file.read_bytes()), pq.read_metadata(file).row_group(0)
    if part == "catalog":
        # The schema is stored twice, and what counts is Arrow's copy, in base 64.
        table = pq.read_table(file)
        changed = table.schema.metadata[b"lookalike.catalog"].replace(b"512", b"256")
        metadata = table.schema.metadata | {b"lookalike.catalog": changed}
        pq.write_table(table.replace_schema_metadata(metadata), file)
    else:
        columns = map(group.column, range(group.num_columns))
        column = next(each for each in columns if each.path_in_schema == part)
        content[column.data_page_offset + column.total_compressed_size - 9] ^= 1
        file.write_bytes(content)
    copy = Place(str(tmp_path / "copy"))
    with pytest.raises(SourceError, match="is damaged"):
        copy.index(file, None)
    with pytest.raises(NoIndexError):
        copy.info()


def test_a_restore_that_is_cut_short_is_no_lost_catalog(indexed, tmp_path):
    file, _ = export_index(tmp_path / "a.parquet", indexed.store)
    copy = Place(str(tmp_path / "copy"))
    with pytest.raises(Crash), crashing_at(15):
        copy.index(file, None)
    assert counts(copy.index(file, None)) == {"added": 24}
