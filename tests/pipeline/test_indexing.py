"""A first run, and the runs that keep an index current."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lookalike.core.errors import LookalikeError, UsageError
from lookalike.descriptors import describe
from lookalike.pipeline import IncompleteRunError, remove_images
from lookalike.pipeline.execution import extraction
from support.indexes import Place, counts
from support.pictures import labelled_folder, save_picture
from support.plugin import FAULTY_SHAPE
from support.tables import write_table


def test_every_collection_has_every_image_with_its_label(place, photos):
    assert counts(place.index(photos)) == {"added": 24}
    contents = place.contents()
    assert len(contents) == 48
    for (spec, _), (vector, payload) in contents.items():
        expected = describe(payload["uri"], spec)
        np.testing.assert_allclose(np.frombuffer(vector, np.float32), expected, rtol=1e-6)
        assert payload["label"] == payload["metadata"]["folder"] == payload["uri"].split("/")[-2]


def test_a_second_run_decodes_only_what_changed(place, photos, decoded, tmp_path):
    place.index(photos)
    decoded.clear()
    assert counts(place.index(photos)) == {"unchanged": 24}
    assert not decoded

    save_picture(photos / "sky/new.png", 1)
    save_picture(photos / "sky/0.png", 2)
    (photos / "moss/0.png").unlink()
    assert counts(place.index(photos)) == {"added": 1, "updated": 1, "removed": 1, "unchanged": 22}
    assert len(decoded) == 2
    clean = Place(str(tmp_path / "clean"))
    clean.index(photos)
    assert place.contents() == clean.contents()


def test_adding_a_descriptor_computes_only_that_one(place, photos, monkeypatch):
    place.index(photos, "lbp")
    monkeypatch.setattr("lookalike.descriptors.texture.lbp.LBP.describe", None)
    assert counts(place.reindex(descriptors="hsv")) == {"updated": 24}
    assert {spec: each["count"] for spec, each in place.info()["descriptors"].items()} == {
        "lbp": 24,
        "hsv": 24,
    }


@pytest.mark.parametrize("column", ["path", "image"])
def test_relabelling_decodes_nothing(place, photos, decoded, tmp_path, column):
    paths = sorted((photos / "sky").iterdir())[:3]
    images = {column: [str(p) if column == "path" else p.read_bytes() for p in paths]}
    table = write_table(
        tmp_path / "t.parquet", **images, id=[1, 2, 3], label=["a"] * 3, n=[1, 2, 3]
    )
    place.index(table)
    decoded.clear()
    write_table(table, **images, id=[1, 2, 3], label=["a", None, "a"], n=[1, 2, 30])
    assert counts(place.index(table)) == {"updated": 2, "unchanged": 1}
    assert not decoded
    found = {name: (entry.label, entry.metadata["n"]) for name, entry in place.entries().items()}
    assert found == {"1": ("a", 1), "2": (None, 2), "3": ("a", 30)}


def test_embedded_bytes_are_read_only_when_their_shard_changed(
    embedded, photos, decoded, tmp_path, monkeypatch
):
    images = [path.read_bytes() for path in sorted(photos.rglob("*.png"))]
    table = write_table(tmp_path / "t.parquet", image=images[:6], id=list("abcdef"))
    embedded.index(table)
    with monkeypatch.context() as unreadable:
        unreadable.setattr(extraction, "read_many", None)
        assert counts(embedded.index(table)) == {"unchanged": 6}
    decoded.clear()
    write_table(table, image=[images[9], *images[2:6]], id=list("acdef"))
    assert counts(embedded.index(table)) == {"updated": 1, "removed": 1, "unchanged": 4}
    assert len(decoded) == 1
    with embedded.searcher() as searcher:
        [hit] = searcher.search(images[3], k=1)
        assert (hit.id, searcher.search(hit.uri, k=1)[0].id) == ("d", "d")


def test_a_bad_file_is_reported_skipped_and_tried_again(embedded, photos, caplog):
    (photos / "sky/bad.jpg").write_text("not a picture")
    summary = embedded.index(photos)
    assert counts(summary) == {"added": 24, "failed": 1}
    assert f"bad.jpg: {summary.failures[0].cause}" in caplog.text
    assert embedded.info()["last_run"]["failures"][0]["uri"] == str(photos / "sky/bad.jpg")
    assert counts(embedded.index(photos)) == {"unchanged": 24, "failed": 1}


def test_a_file_that_went_bad_loses_its_old_vectors(embedded, photos):
    embedded.index(photos)
    (photos / "sky/0.png").write_bytes(b"")
    assert counts(embedded.index(photos)) == {"unchanged": 23, "failed": 1, "removed": 1}


def test_a_run_that_can_read_nothing_fails(embedded, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/a.jpg").write_text("not a picture")
    with pytest.raises(IncompleteRunError, match="No image could be read"):
        embedded.index(tmp_path / "bad")


def test_a_vector_that_is_not_finite_fails_its_image_alone(embedded, photos, plugin):
    save_picture(photos / "sky/odd.png", 0, shape=FAULTY_SHAPE)
    summary = embedded.index(photos, "hsv,shade")
    assert counts(summary) == {"added": 24, "failed": 1}
    assert "not finite" in summary.failures[0].cause
    assert len(embedded.contents()) == 48


def test_removal_keeps_to_its_source(place, photos, tmp_path):
    others = labelled_folder(tmp_path.resolve() / "photos-2", 2, seed=1)
    place.index(photos)
    (photos / "sky/0.png").unlink()
    assert counts(place.index(others)) == {"added": 6}
    assert counts(place.reindex()) == {"removed": 1, "unchanged": 29}


def test_overlapping_sources_index_each_image_once(embedded, photos):
    embedded.index(photos / "sky")
    embedded.index([photos, photos / "moss" / "..", photos / "coral"])
    assert len(embedded.entries()) == 24
    assert [source["uri"] for source in embedded.info()["sources"]] == [str(photos)]
    assert counts(embedded.reindex()) == {"unchanged": 24}


@pytest.mark.parametrize("left_behind", ["nothing", "an empty folder"])
def test_an_unmounted_source_removes_nothing(embedded, photos, tmp_path, left_behind):
    others = labelled_folder(tmp_path / "others", 1)
    embedded.index([photos, others])
    shutil.rmtree(photos)
    if left_behind != "nothing":
        photos.mkdir()
    save_picture(others / "sky/new.png", 0)
    with pytest.raises(LookalikeError, match="None of the 24 images"):
        embedded.reindex(allow_removals=True)
    assert len(embedded.entries()) == 28
    with pytest.raises(LookalikeError, match="None of the 24 images"):
        embedded.reindex(rebuild=True)
    assert len(embedded.entries()) == 28


def test_a_half_written_list_removes_nothing_until_allowed(embedded, photos, tmp_path):
    def listing(rows):
        images = [(photos / "sky/0.png").read_bytes()] * rows
        return write_table(tmp_path / "t.parquet", image=images, id=range(rows))

    embedded.index(listing(500), "hsv")
    assert counts(embedded.index(listing(390), "hsv"))["removed"] == 110
    with pytest.raises(IncompleteRunError, match=r"101 of the 390.*--allow-removals"):
        embedded.index(listing(289), "hsv")
    assert len(embedded.entries()) == 390
    assert counts(embedded.reindex(allow_removals=True))["removed"] == 101


def test_renaming_a_large_folder_is_not_taken_for_a_loss(embedded, tmp_path):
    folder = labelled_folder(tmp_path.resolve() / "many", 110, shape=(8, 8))
    embedded.index(folder, "hsv")
    (folder / "sky").rename(folder / "blue")
    assert counts(embedded.reindex()) == {"moved": 110, "unchanged": 220}
    assert {entry.label for entry in embedded.entries().values()} == {"blue", "coral", "moss"}


def test_images_and_sources_are_removed_on_purpose(place, photos, tmp_path):
    others = labelled_folder(tmp_path / "others", 2)
    place.index([photos, others])
    with pytest.raises(UsageError, match="nothing was removed"):
        remove_images([others, "absent.png"], place.store, name=place.name)
    assert remove_images([others, photos / "sky/0.png"], place.store, name=place.name) == 7
    assert len(place.contents()) == 2 * 23
    assert (photos / "sky/0.png").exists()
    assert counts(place.reindex()) == {"added": 1, "unchanged": 23}


def test_tiles_follow_their_image(embedded, tmp_path):
    path = save_picture(tmp_path.resolve() / "walls/a.png", 0, shape=(64, 100))
    assert counts(embedded.index(path.parent, tile=32)) == {"added": 6}
    with embedded.searcher() as searcher:
        [hit] = searcher.search(path, region=(32, 32, 32, 32), k=1)
        assert (hit.id, hit.distance) == (f"{path}#xywh=32,32,32,32", 0)
        assert searcher.search(hit.id, k=1) == [hit]
    save_picture(path, 1, shape=(32, 64))
    assert counts(embedded.reindex()) == {"updated": 2, "removed": 4}
    assert counts(embedded.reindex()) == {"unchanged": 2}


def test_a_script_needs_no_main_guard_even_for_worker_processes(embedded, photos, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom lookalike.pipeline import index_images\n"
        "print(index_images(*sys.argv[1:], descriptors='hsv', workers=1, processes=True).added)\n"
    )
    command = [sys.executable, script, photos, embedded.store]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ, timeout=180)
    assert (done.stdout, done.stderr) == ("24\n", "")
