"""Changed settings, generations and fitted state."""

import numpy as np
import pytest

from lookalike.core.errors import UsageError
from lookalike.pipeline.execution import fitting, generations
from lookalike.pipeline.execution.outcome import Outcome
from lookalike.store import open_store
from support.indexes import Place, counts
from support.pictures import labelled_folder, save_picture


@pytest.mark.parametrize("change", [{"max_side": 32}, {"tile": 16}, {"distances": "euclidean"}])
def test_changed_settings_never_mix_with_old_vectors(embedded, photos, change):
    embedded.index(photos)
    before = embedded.contents()
    with pytest.raises(UsageError, match="--rebuild"):
        embedded.index(photos, **change)
    assert embedded.contents() == before


def test_a_search_sees_the_old_index_whole_until_the_switch(
    embedded, photos, monkeypatch, tmp_path
):
    embedded.index(photos)
    query, during = photos / "sky/0.png", []
    write_to = Outcome.write_to
    with embedded.searcher() as searcher:
        before = searcher.search(query, k=99)

        def write_and_search(*arguments):
            write_to(*arguments)
            during.append(searcher.search(query, k=99))

        with monkeypatch.context() as watching:
            watching.setattr(Outcome, "write_to", write_and_search)
            embedded.index(photos, "ltridp", max_side=32, rebuild=True)
        assert len(during) > 1
        assert all(hits == before for hits in during)
        assert searcher.search(query, k=99) != before
    clean = Place(str(tmp_path / "clean"))
    clean.index(photos, "ltridp", max_side=32)
    assert embedded.contents() == clean.contents()


def test_a_rebuild_from_one_source_keeps_the_others(place, photos, tmp_path):
    place.index([photos, labelled_folder(tmp_path / "others", 1)])
    place.index(photos, rebuild=True, max_side=32)
    assert len(place.entries()) == 27


def test_replaced_collections_outlive_searches_under_way_and_then_go(embedded, photos, monkeypatch):
    embedded.index(photos, "hsv")
    with embedded.searcher() as searcher, open_store(embedded.store) as store:
        old = searcher.snapshot()
        embedded.reindex(rebuild=True)
        assert old.count() == 24
        monkeypatch.setattr(generations, "GRACE_SECONDS", 0)
        embedded.reindex()
        assert [name for name in store.collections() if "hsv" in name] == [
            "lookalike.images.2.0-hsv"
        ]


def test_fitted_state_comes_from_the_lowest_keys_and_serves_queries(place, photos, plugin):
    place.index(photos, "shade,centred")
    rows = {key: np.frombuffer(vector, np.float32) for key, (vector, _) in place.contents().items()}
    keys = [entry.id for entry in sorted(place.entries().values(), key=lambda entry: entry.key)]
    mean = np.mean([rows["shade", key] for key in keys[:20]], axis=0)
    np.testing.assert_allclose(rows["centred", keys[-1]], rows["shade", keys[-1]] - mean, atol=1e-3)
    with place.searcher() as searcher:
        assert searcher.search(photos / "sky/0.png", descriptors="centred")[0].distance == 0


def test_an_index_that_began_small_refits_as_it_grows(embedded, tmp_path, plugin, monkeypatch):
    def fitted_on():
        return embedded.info()["descriptors"]["centred"]["fitted_on"]

    folder = labelled_folder(tmp_path / "growing", 1)
    embedded.index(folder, "centred,hsv")
    save_picture(folder / "sky/extra.png", 0)
    assert (counts(embedded.reindex()), fitted_on()) == ({"added": 1, "unchanged": 3}, 3)

    labelled_folder(folder, 3)
    with monkeypatch.context() as large:
        large.setattr(fitting, "REFIT_UP_TO", 3)
        embedded.reindex()
        assert fitted_on() == 3
    labelled_folder(folder, 8)
    embedded.reindex()
    clean = Place(str(tmp_path / "clean"))
    clean.index(folder, "centred,hsv")
    assert fitted_on() == 20
    assert embedded.contents() == clean.contents()
