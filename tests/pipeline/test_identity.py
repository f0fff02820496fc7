"""An image stays one image, wherever it goes and whoever lists it."""

import os
import shutil

import pytest

from lookalike.pipeline import IncompleteRunError, remove_images
from lookalike.pipeline.planning import comparing, database
from support.command import run
from support.encoding import encoded
from support.indexes import Place, counts
from support.pictures import labelled_folder, picture, save_picture
from support.tables import write_table


def write_list(path, *rows, header="path,id,label"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *rows]))
    return path


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_project_moves_together_with_its_store(tmp_path, decoded, relocate):
    old, new = tmp_path.resolve() / "old", tmp_path.resolve() / "new"
    labelled_folder(old / "photos", 2)
    save_picture(old / "loose/a.png", 7)
    outside = labelled_folder(tmp_path.resolve() / "outside", 1, seed=1)
    listed = write_list(old / "lists/all.csv", "../loose/a.png,a,x")
    shard = write_table(old / "shard.parquet", image=[encoded(picture(8))])
    Place(str(old / ".lookalike")).index([old / "photos", listed, shard, outside], "hsv")
    before = Place(str(old / ".lookalike")).entries().values()
    relocate(old, new)

    place = Place(str(new / ".lookalike"))
    expected = {entry.uri.replace(str(old), str(new)) for entry in before}
    assert {entry.uri for entry in place.entries().values()} == expected
    decoded.clear()
    assert counts(place.reindex()) == {"unchanged": 11}
    assert not decoded


def test_a_store_that_moves_alone_keeps_its_sources(photos, tmp_path):
    Place(str(photos / ".lookalike")).index(photos, "hsv")
    (tmp_path / "stores").mkdir()
    place = Place(shutil.move(photos / ".lookalike", tmp_path / "stores/photos"))
    assert counts(place.reindex()) == {"unchanged": 24}


def test_a_source_that_has_moved_is_recognised(place, photos, decoded, assert_clean):
    place.index(photos)
    keys = {entry.key for entry in place.entries().values()}
    moved = shutil.copytree(photos, photos.with_name("elsewhere"), copy_function=shutil.copy)
    shutil.rmtree(photos)
    (moved / "sky/0.png").unlink()
    decoded.clear()
    assert counts(place.index(moved)) == {"moved": 23, "removed": 1}
    assert not decoded
    assert {entry.key for entry in place.entries().values()} < keys
    assert counts(place.reindex()) == {"unchanged": 23}
    assert_clean(place, moved)


@pytest.mark.parametrize("kind", ["shards", "list", "vectors"])
def test_a_table_that_has_moved_is_recognised(embedded, photos, tmp_path, decoded, kind):
    paths = sorted(map(str, photos.rglob("*.png")))[:3]
    columns, descriptors = {
        "shards": ({"image": [encoded(picture(seed)) for seed in range(3)]}, "hsv"),
        "list": ({"path": paths}, "hsv"),
        "vectors": ({"v": [[0, 1.0], [1, 1], [1, 0]]}, "column:name=v"),
    }[kind]
    table = write_table(tmp_path.resolve() / "a.parquet", id=list("xyz"), **columns)
    embedded.index(table, descriptors)
    decoded.clear()
    assert counts(embedded.index(table.rename(tmp_path / "b.parquet"), None)) == {"moved": 3}
    assert (counts(embedded.reindex()), decoded) == ({"unchanged": 3}, [])


@pytest.mark.parametrize("both", [True, False])
def test_files_go_from_one_source_to_another(embedded, photos, tmp_path, decoded, both):
    inbox = labelled_folder(tmp_path.resolve() / "inbox", 1, seed=1)
    embedded.index([inbox, photos])
    decoded.clear()
    for label in ("sky", "moss", "coral"):
        (inbox / label / "0.png").rename(photos / label / "new.png")
        summary = embedded.index([inbox, photos] if both else photos)
        assert (summary.moved, summary.added, summary.removed) == (1, 0, 0)
    assert (counts(embedded.reindex()), decoded) == ({"unchanged": 27}, [])
    with embedded.searcher() as searcher:
        index = searcher.snapshot()
        assert index.lookup(str(photos / "sky/new.png")).label == "sky"
        assert index.lookup(str(inbox / "sky/0.png")) is None
        assert len(searcher.search(picture(0), k=99, where={"source": str(photos)})) == 27


def test_a_copy_is_another_image_and_a_new_file_may_take_an_old_name(
    embedded, photos, assert_clean
):
    embedded.index(photos)
    shutil.copy(photos / "sky/0.png", photos / "sky/copy.png")
    (photos / "sky/1.png").rename(photos / "moss/was-sky.png")
    assert counts(embedded.reindex()) == {"added": 1, "moved": 1, "unchanged": 23}
    save_picture(photos / "sky/1.png", 5)
    assert counts(embedded.reindex()) == {"added": 1, "unchanged": 25}
    assert_clean(embedded, photos)


@pytest.mark.parametrize("what", ["files", "folders"])
def test_a_swap_is_noticed_although_sizes_and_times_are_equal(
    embedded, tmp_path, decoded, assert_clean, what
):
    folder = tmp_path.resolve() / "equal"
    a, b = (save_picture(folder / name / "0.bmp", seed) for seed, name in enumerate("ab"))
    for path in (a, b):
        os.utime(path, (1e9, 1e9))
    embedded.index(folder)
    a, b = (a, b) if what == "files" else (a.parent, b.parent)
    a.rename(tmp_path / "aside"), b.rename(a), (tmp_path / "aside").rename(b)
    decoded.clear()
    assert (counts(embedded.reindex()), decoded) == ({"moved": 2}, [])
    assert_clean(embedded, folder)


def test_an_edit_that_keeps_size_and_time_is_noticed_and_a_touch_is_not_an_edit(
    embedded, tmp_path, decoded
):
    path = save_picture(tmp_path / "one/a.bmp", 0)
    os.utime(path, (1e9, 1e9))
    embedded.index(path.parent)
    os.utime(save_picture(path, 1), (1e9, 1e9))
    assert counts(embedded.reindex()) == {"updated": 1}
    path.touch()
    decoded.clear()
    assert (counts(embedded.reindex()), decoded) == ({"unchanged": 1}, [])


def test_a_version_column_is_trusted_only_on_request(embedded, tmp_path):
    path = save_picture(tmp_path / "a.png", 0)
    listed = write_list(tmp_path / "list.csv", "a.png,1", header="path,version")
    embedded.index(listed)
    save_picture(path, 1)
    assert counts(embedded.reindex()) == {"updated": 1}
    assert counts(embedded.index(listed, stamp_column="version")) == {"unchanged": 1}
    save_picture(path, 2)
    assert counts(embedded.reindex()) == {"unchanged": 1}
    write_list(listed, "a.png,2", header="path,version")
    assert counts(embedded.reindex()) == {"updated": 1}


@pytest.mark.parametrize("leaves_first", ["folder", "list"])
def test_a_file_is_one_image_for_as_long_as_any_source_lists_it(
    place, photos, tmp_path, decoded, assert_clean, leaves_first
):
    rows = ["photos/sky/0.png,a,blue,2020", "photos/sky/0.png,again,blue,2021"]
    listed = write_list(tmp_path.resolve() / "list.csv", *rows, header="path,id,label,year")
    place.index(photos)
    decoded.clear()
    assert (counts(place.index(listed)), decoded) == ({"updated": 1}, [])
    with place.searcher() as searcher:
        for name in ("a", "again", str(photos / "sky/0.png")):
            assert searcher.snapshot().lookup(name).id == "a"
        [hit] = searcher.search(picture(0), where="year=2020")
        assert (hit.label, hit.metadata) == ("sky", {"folder": "sky", "year": 2020})
    assert_clean(place, [photos, listed])

    gone, stays = (photos, listed) if leaves_first == "folder" else (listed, photos)
    assert remove_images(gone, place.store, name=place.name) == (23 if gone == photos else 0)
    assert_clean(place, stays)


def test_a_list_that_drops_a_row_leaves_the_file_to_its_folder(
    embedded, photos, tmp_path, assert_clean
):
    listed = write_list(tmp_path / "list.csv", "photos/sky/0.png,a,x", "photos/sky/1.png,b,x")
    embedded.index([listed, photos])
    write_list(listed, "photos/sky/1.png,b,x")
    assert counts(embedded.index(listed)) == {"updated": 1, "unchanged": 1}
    assert_clean(embedded, [listed, photos])


def test_rows_with_their_own_vectors_may_name_one_file(embedded, photos, tmp_path):
    paths = [str(photos / "sky/0.png")] * 2
    table = write_table(tmp_path / "t.parquet", id=["a", "b"], path=paths, v=[[0, 1.0], [1, 0]])
    assert counts(embedded.index(table, "column:name=v")) == {"added": 2}


def test_rows_that_shift_between_shards_are_not_described_again(
    embedded, tmp_path, decoded, assert_clean
):
    (shards := tmp_path.resolve() / "shards").mkdir()

    def write(*groups):
        for number, seeds in enumerate(groups):
            images = [encoded(picture(seed)) for seed in seeds]
            write_table(shards / f"{number}.parquet", image=images, id=seeds)

    write([0, 1, 2], [3, 4])
    embedded.index(shards)
    write([4, 2], [5, 1, 3])
    decoded.clear()
    assert counts(embedded.reindex()) == {"added": 1, "removed": 1, "unchanged": 4}
    assert len(decoded) == 1
    assert_clean(embedded, shards)


def test_an_unchanged_run_reads_no_record_and_opens_no_shard(
    embedded, photos, tmp_path, monkeypatch
):
    (photos / "LICENSE").write_text("Not a picture.")
    shard = write_table(tmp_path / "t.parquet", image=[encoded(picture(0))])
    embedded.index([photos, shard])
    revision = embedded.searcher().snapshot().catalog.revision
    monkeypatch.setattr(database.PlanDatabase, "add_stored", None)
    monkeypatch.setattr(comparing, "_difference", None)
    assert counts(embedded.reindex()) == {"unchanged": 25}
    assert embedded.searcher().snapshot().catalog.revision == revision


def test_a_small_change_reads_only_the_records_around_it(embedded, photos, tmp_path, monkeypatch):
    embedded.index([photos, labelled_folder(tmp_path / "others", 2, seed=1)])
    read, add_stored = [], database.PlanDatabase.add_stored
    monkeypatch.setattr(
        database.PlanDatabase, "add_stored", lambda *a: read.extend(a[1]) or add_stored(*a)
    )
    save_picture(photos / "sky/new.png", 77)
    (photos / "sky/0.png").unlink()
    assert counts(embedded.index(photos)) == {"added": 1, "removed": 1, "unchanged": 23}
    assert len(read) == 8


def test_shards_are_compared_on_the_workers(embedded, tmp_path, monkeypatch, assert_clean):
    (shards := tmp_path.resolve() / "shards").mkdir()
    for last in (0, 10):
        for number in range(3):
            images = [encoded(picture(seed)) for seed in (number + 3, last + number)]
            write_table(shards / f"{number}.parquet", image=images)
        summary = embedded.index(shards)
        monkeypatch.setattr("lookalike.pipeline.planning.change_finder._MIN_ROWS_FOR_WORKERS", 1)
        monkeypatch.setattr("lookalike.pipeline.planning.change_finder.compare", None)
    assert counts(summary) == {"updated": 3, "unchanged": 3}
    monkeypatch.undo()
    assert_clean(embedded, shards)


def test_a_dry_run_shows_the_plan_and_changes_nothing(embedded, photos, decoded):
    assert counts(embedded.index(photos, dry_run=True)) == {"added": 24}
    assert not (os.path.exists(embedded.store) or decoded)
    embedded.index(photos)
    before = embedded.contents(), embedded.info()
    save_picture(photos / "sky/new.png", 1)
    save_picture(photos / "sky/0.png", 2)
    (photos / "moss/0.png").unlink()
    (photos / "moss/1.png").rename(photos / "moss/one.png")
    result = run("index", photos, "--dry-run", *embedded.options)
    assert sorted(result.out.replace(f"{photos}/", "").splitlines()[:-1]) == [
        "add     sky/new.png",
        "move    moss/1.png -> moss/one.png",
        "remove  moss/0.png",
        "update  sky/0.png",
    ]
    planned = counts(embedded.reindex(dry_run=True))
    assert (embedded.contents(), embedded.info()) == before
    assert planned == counts(embedded.reindex())


def test_a_dry_run_reports_what_a_guard_would_hold_back(embedded, photos, tmp_path):
    others = labelled_folder(tmp_path / "others", 1, seed=1)
    embedded.index([photos, others])
    shutil.rmtree(others)
    with pytest.raises(IncompleteRunError, match="None of the 3 images"):
        embedded.reindex(dry_run=True)


def test_planning_takes_no_more_steps_for_each_image_of_a_larger_index(tmp_path, monkeypatch):
    """SQLite's steps are counted, since a join without an index shows only at a large size."""
    steps, begin = [], database.PlanDatabase.__init__

    def counting(self):
        begin(self)
        self._connection.set_progress_handler(lambda: steps.append(1), 100)

    def steps_for_each(count):
        folder = tmp_path / str(count)
        for number in range(count):  # Every other one is a copy of the first.
            save_picture(folder / f"a/{number}.bmp", number % 2 * number, shape=(2, 2))
        place = Place(str(folder / "store"))
        place.index(folder / "a", "rgb")
        steps.clear()
        place.reindex(rebuild=True, dry_run=True)
        assert place.index((folder / "a").rename(folder / "b"), None, dry_run=True).moved == count
        return len(steps) / count

    monkeypatch.setattr(database.PlanDatabase, "__init__", counting)
    assert steps_for_each(400) < 1.2 * steps_for_each(100)
