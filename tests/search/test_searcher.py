from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics.pairwise import additive_chi2_kernel

from lookalike.core.errors import MissingFileError, UsageError
from lookalike.descriptors import describe
from lookalike.descriptors.specs import expand_specs
from lookalike.descriptors.weights import default_weights
from lookalike.pipeline import remove_images
from support.indexes import Place
from support.pictures import labelled_folder, picture


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexed").resolve()
    place = Place(str(folder / "store"))
    place.index(labelled_folder(folder / "photos"), "lbp,hsv,hu")
    with place.searcher() as searcher:
        yield searcher, sorted(map(str, (folder / "photos").rglob("*.png")))


def chi2(queries, paths, spec):
    vectors = ([describe(image, spec) for image in images] for images in (queries, paths))
    return -additive_chi2_kernel(*map(np.array, vectors)) / 2


@pytest.mark.parametrize("exact", [False, True])
def test_hits_agree_with_scikit_learn(place, photos, exact):
    place.index(photos)
    paths, query = sorted(map(str, photos.rglob("*.png"))), picture(99, "moss")
    [expected] = chi2([query], paths, "lbp")
    with place.searcher() as searcher:
        hits = searcher.search(query, descriptors="lbp", k=5, exact=exact)
        skies = searcher.search(query, k=99, where={"label": "sky"}, exact=exact)
    assert [hit.uri for hit in hits] == [paths[i] for i in expected.argsort()[:5]]
    np.testing.assert_allclose([hit.distance for hit in hits], np.sort(expected)[:5], rtol=1e-4)
    assert [hit.label for hit in skies] == ["sky"] * 8


def test_fusion_is_the_weighted_mean_of_distances_over_their_spread(indexed):
    searcher, paths = indexed
    expected = 0
    for spec, share in [("lbp", 0.75), ("hsv", 0.25)]:
        distances = chi2(paths, paths, spec)
        expected += share * distances[0] / distances[np.triu_indices(24, 1)].std()
    for weights in ([3, 1], {"lbp": 3}):
        hits = searcher.search(paths[0], descriptors="lbp,hsv", weights=weights, k=24)
        np.testing.assert_allclose([hit.distance for hit in hits], np.sort(expected), atol=1e-4)


def test_a_batch_answers_as_single_searches_do(indexed):
    searcher, paths = indexed
    singles = [searcher.search(path) for path in paths]
    assert searcher.search_many(paths) == singles
    assert searcher.search_many([hits[0] for hits in singles]) == singles
    assert searcher.search_many([]) == []
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(searcher.search, paths)) == singles


def test_examples_pull_and_push(indexed):
    searcher, paths = indexed

    def rank_of_skies(**options):
        hits = searcher.search(paths[0], descriptors="lbp,hsv", k=24, **options)
        return np.mean([rank for rank, hit in enumerate(hits) if hit.label == "sky"])

    for rerank in (None, "diffusion"):
        assert rank_of_skies(like=paths[-2:], rerank=rerank) < 10
        assert rank_of_skies(unlike=paths[-1], rerank=rerank) > 17


def test_diffusion_keeps_the_query_first_and_obeys_filters(indexed):
    searcher, paths = indexed
    assert searcher.search(paths[3], rerank="diffusion")[0].uri == paths[3]
    hits = searcher.search(paths[3], rerank="diffusion", where="label=sky", k=99)
    assert [hit.label for hit in hits] == ["sky"] * 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"distance": "chi"}, "Did you mean 'chi2'"),
        ({"distance": "chi2"}, "chi2 does not suit hu"),
        ({"descriptors": "lpb"}, "Did you mean 'lbp'"),
        ({"descriptors": "lnip"}, "no lnip, only lbp, hsv, hu"),
        ({"rerank": "difusion"}, "Did you mean 'diffusion'"),
        ({"where": "lable=sky"}, "Did you mean 'label'"),
        ({"weights": [1, 2]}, "one weight for each"),
        ({"weights": [1, -1, 1]}, "negative"),
    ],
)
def test_mistakes_are_named(indexed, options, message):
    searcher, paths = indexed
    with pytest.raises(UsageError, match=message):
        searcher.search(paths[0], **options)


def test_a_query_that_does_not_exist_is_named(indexed):
    with pytest.raises(MissingFileError, match=r"absent\.jpg is neither"):
        indexed[0].search("absent.jpg")


def test_an_open_searcher_sees_later_runs_down_to_an_empty_index(place, photos):
    place.index(photos / "sky")
    with place.searcher() as searcher:
        assert len(searcher.search(picture(0), k=10**9)) == 8
        place.index(photos)
        assert len(searcher.search(picture(0), k=10**9)) == 24
        remove_images(photos, place.store, name=place.name)
        for options in ({}, {"exact": True}, {"rerank": "diffusion"}, {"distance": "mahalanobis"}):
            assert searcher.search(picture(0), **options) == []


def test_copies_tie_in_order_of_key(embedded, photos):
    for number in range(150):
        (photos / f"copy-{number}.png").write_bytes((photos / "sky/0.png").read_bytes())
    embedded.index(photos)
    copies = (entry for entry in embedded.entries().values() if not entry.label)
    expected = sorted([*(e.key for e in copies), embedded.entries()[str(photos / "sky/0.png")].key])
    with embedded.searcher() as searcher:
        for options in ({}, {"exact": True}, {"descriptors": "lbp"}):
            hits = searcher.search(photos / "sky/0.png", k=3, **options)
            assert [hit.key for hit in hits] == expected[:3]


@pytest.mark.parametrize("added", ["thumbnail", "hu"])
def test_adding_a_descriptor_leaves_default_searches_as_they_were(embedded, photos, added):
    embedded.index(photos)
    query = photos / "sky/0.png"
    with embedded.searcher() as searcher:
        before = searcher.search(query)
        embedded.reindex(descriptors=added)
        assert searcher.search(query) == before
        embedded.reindex(rebuild=True)
        assert searcher.search(query) == before
        assert searcher.search(query, descriptors=["lbp", "hsv", added]) != before


def test_a_network_that_is_added_leads_the_default_search():
    before = default_weights(specs := expand_specs("default"), {})
    weights = default_weights([*specs, "dinov2"], before)
    assert weights["dinov2"] / sum(weights.values()) == 0.9
