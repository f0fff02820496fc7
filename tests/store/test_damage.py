"""Damage to an embedded collection's files is noticed before it can crash or mislead."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import qdrant_edge as edge

from lookalike.core.errors import DamagedStoreError, StoreError
from lookalike.store import open_store
from lookalike.store.embedded import shards
from support.children import child, may_fork
from support.points import build_graphs_from, contents, fill, keys_of

VECTORS = np.random.default_rng(0).random((320, 8), np.float32)


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    with path.open("r+b") as file:
        first = file.read(1)[0]
        file.seek(0)
        file.write(bytes([first ^ 1]))


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "store") as store:
        yield store


def folder_of(store):
    return Path(store.address, "collections", "points")


def write_as_format_1(store):
    """Write a collection with the engine alone, so that it has no checksums."""
    folder = folder_of(store)
    folder.mkdir(parents=True)
    vectors = {"euclid": edge.EdgeVectorParams(8, edge.Distance.Euclid)}
    shard = edge.EdgeShard.create(os.fspath(folder), edge.EdgeConfig(vectors=vectors))
    for key, vector in zip(keys_of(range(5)), VECTORS.tolist(), strict=False):
        point = edge.Point(key, {"euclid": vector}, {"label": "old"})
        shard.update(edge.UpdateOperation.upsert_points([point]))
    shard.close()
    (folder / "whole").touch()


def test_damage_to_any_of_the_engines_files_is_noticed(store, monkeypatch):
    build_graphs_from(monkeypatch, 300)
    fill(store, VECTORS[:300])
    store.index_fields("points", {"label": "keyword"})
    store.build_graph("points")
    fill(store, VECTORS[300:], range(300, 320))
    store.close()
    before = contents(store)
    store.close()
    folder = folder_of(store)
    paths = [folder / "edge_config.json", *folder.glob("wal/*"), *folder.glob("segments/**/*")]
    assert any(path.name == "graph.bin" for path in paths)
    for path in filter(Path.is_file, paths):
        intact = path.rename(folder.parent / "intact")
        with intact.open("rb") as file:
            # Zeroing a file of zeros changes nothing, and the large ones are slow to copy.
            zeroed = [zero] if any(file.read(4096)) and intact.stat().st_size < 2e6 else []
        for damage in [Path.unlink, halve, flip_a_bit, *zeroed]:
            with intact.open("rb") as file:
                path.write_bytes(file.read(2 << 20))
            os.truncate(path, intact.stat().st_size)
            damage(path)
            with pytest.raises(
                DamagedStoreError, match=r"points.*lookalike check --repair"
            ) as info:
                store.count("points")
            assert info.value.collection == "points"
        intact.replace(path)
    assert contents(store) == before


@pytest.mark.parametrize("name", ["whole", "checksums.json"])
@pytest.mark.parametrize("damage", [Path.unlink, zero])
def test_damage_to_the_bookkeeping_alone_loses_nothing(store, name, damage):
    fill(store, VECTORS[:20])
    before = contents(store)
    store.close()
    damage(folder_of(store) / name)
    assert store.collections() == ["points"]
    assert contents(store) == before


def test_a_damaged_collection_can_be_dropped_and_made_again(store):
    fill(store, VECTORS[:20])
    store.close()
    shutil.rmtree(folder_of(store) / "segments")
    with pytest.raises(DamagedStoreError):
        fill(store, VECTORS[:20])
    store.drop("points")
    assert store.collections() == []
    fill(store, VECTORS[:7])
    assert store.count("points") == 7


def test_a_collection_without_checksums_opens_and_then_has_them(store):
    write_as_format_1(store)
    assert store.count("points") == 5
    fill(store, VECTORS[:9])
    store.close()
    assert store.count("points") == 9
    store.close()
    flip_a_bit(next(folder_of(store).rglob("chunk_0.mmap")))
    with pytest.raises(DamagedStoreError):
        store.count("points")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("vectors/status.dat", halve),
        ("vectors/status.dat", zero),
        ("version.info", Path.unlink),
        ("wal/open-1", Path.unlink),
    ],
)
def test_without_checksums_damage_is_found_out_in_silence(store, capfd, pattern, damage):
    write_as_format_1(store)
    damage(next(folder_of(store).rglob(pattern)))
    with pytest.raises(DamagedStoreError):
        contents(store)
    assert capfd.readouterr().err == ""


def test_a_write_by_the_engine_alone_is_not_taken_for_damage(store):
    fill(store, VECTORS[:20])
    store.close()
    shard = edge.EdgeShard.load(os.fspath(folder_of(store)))
    shard.update(edge.UpdateOperation.delete_points(keys_of([0])))
    shard.close()
    assert store.count("points") == 19


@may_fork
def test_a_file_lost_after_a_crash_is_noticed(store):
    def writer():
        yield fill(store, VECTORS[:30])

    fill(store, VECTORS[:20])
    with child(writer) as other:
        other.step()
    halve(next(folder_of(store).rglob("mutable_id_tracker.mappings")))
    with pytest.raises(DamagedStoreError):
        store.count("points")


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES, errno.EMFILE])
def test_the_systems_refusals_are_not_called_damage(store, monkeypatch, number):
    def refuse(*_):
        raise Exception(f"Service runtime error: IO Error: {os.strerror(number)} (os error)")

    fill(store, VECTORS[:20])
    store.close()
    with monkeypatch.context() as patch:
        patch.setattr(shards, "_load_view", refuse)
        with pytest.raises(StoreError, match=os.strerror(number)) as info:
            store.count("points")
    assert not isinstance(info.value, DamagedStoreError)
    assert store.count("points") == 20
