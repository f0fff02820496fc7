"""Pictures that a service adds and removes, with no file."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lookalike.core.decoding import thumbnail
from lookalike.core.errors import ImageError, StoreError, UsageError
from lookalike.descriptors import describe
from lookalike.pipeline import Writer, check_index, export_index
from lookalike.pipeline.execution import executor, generations
from lookalike.store import open_store
from support.encoding import encoded
from support.indexes import Place, counts
from support.pictures import picture, save_picture


def writer_of(place, descriptors="lbp,hsv"):
    return Writer(place.store, place.name, descriptors=descriptors)


def assert_holds(place, pictures):
    """The index has just these pictures from writers, by id, each with its right vectors."""
    found = {name: each for name, each in place.contents().items() if "/" not in name[1]}
    assert {id_ for _, id_ in found} == pictures.keys()
    for (spec, id_), (vector, _) in found.items():
        expected = describe(pictures[id_], spec)
        np.testing.assert_allclose(np.frombuffer(vector, "f4"), expected, rtol=1e-5)
    assert not check_index(place.store, name=place.name).faults


def test_any_query_can_be_added_and_is_found_at_once(place, tmp_path):
    path = save_picture(tmp_path / "a.png", 3)
    forms = [picture(0), Image.fromarray(picture(1)), encoded(picture(2), "JPEG"), path]
    with writer_of(place) as writer, place.searcher() as searcher:
        assert searcher.search(path) == []
        for number, form in enumerate(forms):
            metadata = {"day": date(2024, 5, number + 1), "n": np.int64(number)}
            writer.add(form, id=number, label="new", metadata=metadata)
            [hit] = searcher.search(form, k=1, where=[f"day=2024-05-0{number + 1}", "label=new"])
            assert (hit.id, hit.distance, hit.metadata["n"]) == (str(number), 0, number)
        path.unlink()
        assert searcher.search("3", k=1) == [hit]
        assert thumbnail(hit.uri, 32) == thumbnail(picture(3), 32)
        with place.searcher() as fresh:
            assert searcher.search(picture(9)) == fresh.search(picture(9))


def test_adding_an_id_again_replaces_it_and_removing_leaves_no_bytes(place):
    with writer_of(place) as writer:
        writer.add([picture(0), picture(1), picture(2)], id=list("abc"), label=["x", None, "z"])
        writer.add(picture(5), id="b")
        assert writer.remove(["c", "absent"]) == 1
        assert_holds(place, {"a": picture(0), "b": picture(5)})
        assert writer.remove(["a", "b"]) == 2
    with open_store(place.store) as store:
        assert store.count(f"lookalike.{place.name}.pictures") == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": [picture(0), b"junk"], "id": ["a", "b"]}, ImageError, "Cannot read b"),
        ({"image": [picture(0)], "id": ["a", "b"]}, UsageError, "2 ids, but 1 pictures"),
        ({"image": [picture(0)], "id": "a"}, UsageError, "one id"),
        ({"image": [picture(0)] * 2, "id": ["a", "a"]}, UsageError, "same id"),
        ({"image": picture(0), "id": ""}, UsageError, "not empty"),
        ({"image": picture(0), "id": None}, UsageError, "not empty"),
        ({"image": picture(0), "id": "a", "metadata": {"x": {}}}, UsageError, "metadata 'x'"),
    ],
)
def test_bad_input_adds_nothing(embedded, arguments, error, message):
    with writer_of(embedded) as writer, pytest.raises(error, match=message):
        writer.add(**arguments)
    assert embedded.count() == 0


def test_pictures_survive_runs_rebuilds_and_an_export(place, photos, tmp_path, plugin):
    place.index(photos)
    pictures = {"a": picture(70), "b": picture(71, "sky")}
    with writer_of(place, None) as writer:
        writer.add(pictures.values(), id=pictures.keys())
    assert counts(place.reindex()) == {"unchanged": 24}
    assert counts(place.reindex(rebuild=True, descriptors="rgb,shade")) == {"updated": 26}
    assert_holds(place, pictures)
    copy = Place(str(tmp_path / "copy"))
    copy.index(export_index(tmp_path / "out", place.store, name=place.name)[0], None)
    copy.reindex(descriptors="hsv")
    assert_holds(copy, pictures)


@pytest.mark.parametrize("moment", ["fit", "build_graphs", "count_points"])
def test_writes_during_a_rebuild_reach_the_new_collections(place, monkeypatch, moment):
    with writer_of(place) as writer:
        writer.add([picture(0), picture(1), picture(2)], id=list("abc"))
        module = executor if moment == "fit" else generations
        step = getattr(module, moment)

        def write_and_go_on(*arguments):
            writer.add([picture(5), picture(6)], id=["a", "new"])
            writer.remove("b")
            return step(*arguments)

        monkeypatch.setattr(module, moment, write_and_go_on)
        place.reindex(rebuild=True, descriptors="rgb")
    assert_holds(place, {"a": picture(5), "c": picture(2), "new": picture(6)})


def test_threads_and_processes_write_at_once(embedded):
    script = (
        "import sys; from lookalike.pipeline import Writer; from support.pictures import picture\n"
        "with Writer(sys.argv[1]) as writer:\n"
        "    for n in range(100, 110): writer.add(picture(n), id=n)\n"
        "assert 'distributed' not in sys.modules"
    )
    with writer_of(embedded) as writer, ThreadPoolExecutor(8) as pool:
        command = [sys.executable, "-c", script, embedded.store]
        with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as other:
            list(pool.map(lambda n: writer.add(picture(n % 16), id=n % 16), range(64)))
        assert other.returncode == 0
    assert_holds(embedded, {str(n): picture(n) for n in [*range(16), *range(100, 110)]})


@pytest.mark.parametrize("ending", ["hsv", "records", "pictures"])
def test_a_repair_uses_the_stored_bytes_or_says_that_they_are_lost(embedded, ending):
    with writer_of(embedded) as writer:
        writer.add(picture(0), id="a", label="kept")
    shutil.rmtree(next(Path(embedded.store, "collections").glob(f"*{ending}")))
    if ending == "pictures":
        with pytest.raises(StoreError, match="add again or remove: a"):
            check_index(embedded.store, repair=True)
        with writer_of(embedded) as writer:
            writer.add(picture(0), id="a", label="kept")
    else:
        assert check_index(embedded.store, repair=True).faults
    assert_holds(embedded, {"a": picture(0)})
    assert embedded.entries()["a"].label == "kept"
