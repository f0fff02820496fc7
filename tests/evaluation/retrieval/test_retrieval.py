"""`evaluate`, against trec_eval on rankings that are worked out here."""

import shutil
import tracemalloc
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pytrec_eval
from scipy import stats
from scipy.spatial.distance import cdist

from lookalike.core.errors import LookalikeError, UsageError
from lookalike.evaluation import NothingToEvaluateError, evaluate
from lookalike.evaluation.retrieval import evaluating, rankers, task
from lookalike.pipeline import index_images, remove_images
from lookalike.search import Searcher
from lookalike.search.rerankers.diffusion import Diffusion, diffuse
from support.pictures import labelled_folder

COUNT = 150


def index_vectors(folder, vectors, store=None, name="images", **columns):
    table = pa.table({"embedding": vectors.astype(np.float32).tolist(), **columns})
    pq.write_table(table, folder / "vectors.parquet")
    store = store or folder / "store"
    index_images(
        folder / "vectors.parquet", store, name=name, descriptors="column", distances="manhattan"
    )
    return Searcher(store, name)


def index_points(folder, store=None, name="images"):
    """Overlapping classes on a coarse grid, so that many distances tie."""
    random = np.random.default_rng(1)
    classes = random.integers(0, 4, COUNT)
    vectors = random.integers(0, 6, (COUNT, 5)) + 2 * np.eye(5)[classes]
    labels = [None] * 6 + ["only one"] + [f"class {c}" for c in classes[7:]]
    columns = {
        "id": [f"image {n} at 100%" for n in range(COUNT)],
        "label": labels,
        "object": [None if n % 10 == 9 else n % 17 for n in range(COUNT)],
        "split": ["test" if n % 5 == 0 else "train" for n in range(COUNT)],
    }
    searcher = index_vectors(folder, vectors, store, name, **columns)
    searcher.vectors = dict(zip(columns["id"], vectors, strict=True))
    return searcher


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    with index_points(tmp_path_factory.mktemp("points")) as searcher:
        yield searcher


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures").resolve()
    index_images(labelled_folder(folder / "photos"), folder / "store", descriptors="lbp,hsv")
    with Searcher(folder / "store") as searcher:
        searcher.folder = folder / "photos"
        yield searcher


def trec_eval(qrels, run, at=(1, 5, 10)):
    cutoffs = ",".join(map(str, at))
    measures = {"map", f"P.{cutoffs}", f"recall.{cutoffs}"}
    return pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)


def naive(searcher, admits=lambda q, e: q != e, asks=lambda q: True, depth=None, reorder=None):
    """Return the judgments and the run."""
    entries, qrels, run = list(searcher.snapshot().entries()), {}, {}
    for query in filter(asks, entries):
        others = [entry for entry in entries if admits(query, entry)]
        if relevant := {e.id: 1 for e in others if query.label and e.label == query.label}:
            vectors = searcher.vectors
            others.sort(key=lambda e: (abs(vectors[e.id] - vectors[query.id]).sum(), e.key))
            ranked = (reorder(query, others) if reorder else others)[:depth]
            qrels[query.id], run[query.id] = relevant, {e.id: -r for r, e in enumerate(ranked)}
    return qrels, run


def mean(results, name):
    return np.mean([each[name] for each in results.values()])


def assert_agrees(score, results, at=(1, 5, 10)):
    assert score.queries == len(results)
    assert score.map == pytest.approx(mean(results, "map"))
    for k in at:
        assert score.precision[k] == pytest.approx(mean(results, f"P_{k}"))
        assert score.recall[k] == pytest.approx(mean(results, f"recall_{k}"))


def other_object(query, entry):
    group = query.metadata.get("object")
    return query != entry and (group is None or entry.metadata.get("object") != group)


def split(name):
    return lambda *entries: entries[-1].metadata["split"] == name


PROTOCOLS = {
    "default": ({}, {}),
    "with the query": ({"include_self": True}, {"admits": lambda q, e: True}),
    "by group": ({"group_by": "Object"}, {"admits": other_object}),
    "filtered by group": (
        {"group_by": "object", "where": "split=train"},
        {"admits": lambda q, e: other_object(q, e) and split("train")(e), "asks": split("train")},
    ),
    "split": (
        {"query_where": "split=test", "where": {"split": "train"}},
        {"admits": split("train"), "asks": split("test")},
    ),
}


@pytest.mark.parametrize("depth", [None, 20])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_agrees_with_trec_eval(points, protocol, depth):
    options, rules = PROTOCOLS[protocol]
    [score] = evaluate(points, depth=depth, **options)
    assert_agrees(score, trec_eval(*naive(points, depth=depth, **rules)))


def test_depth_on_a_server(tmp_path, server):
    with index_points(tmp_path, server.store, server.name) as searcher:
        [score] = evaluate(searcher, depth=10, group_by="object", query_where="split=test")
        expected = naive(searcher, other_object, split("test"), depth=10)
    assert_agrees(score, trec_eval(*expected))


def test_f_score_the_papers_mean_and_classes(points):
    [score] = evaluate(points)
    results = trec_eval(*naive(points), at=range(1, 11))
    pairs = [(each["P_10"], each["recall_10"]) for each in results.values()]
    f_scores = [p and 2 * p * r / (p + r) for p, r in pairs]
    assert score.f_score[10] == pytest.approx(np.mean(f_scores))
    first_ten = np.mean([mean(results, f"P_{k}") for k in range(1, 11)])
    assert score.mean_precision_1_to_10 == pytest.approx(first_ten)
    assert list(score.precision) == [*range(1, 11), *range(20, 101, 10)]
    assert list(score.per_class) == [f"class {n}" for n in range(4)]
    for label, means in score.per_class.items():
        assert_agrees(means, trec_eval(*naive(points, asks=lambda q, c=label: q.label == c)))


def test_the_protocol_counts_what_could_not_be_a_query(points):
    protocol = evaluate(points).protocol
    assert (protocol.images, protocol.classes, protocol.unlabelled) == (COUNT, 5, 6)
    assert (protocol.queries, protocol.without_relevant) == (COUNT - 7, 7)
    assert "left out" in protocol.describe()["Relevance"]


def test_cutoffs_above_the_count(points):
    [score] = evaluate(points, at=[500, 25])
    assert list(score.recall) == [25, 500]
    assert_agrees(score, trec_eval(*naive(points), at=(25, 500)), at=(25, 500))


def test_a_shallow_depth_reports_nothing_beyond_it(points):
    [score] = evaluate(points, depth=3, queries=5)
    assert list(score.precision) == [1, 2, 3]
    assert score.mean_precision_1_to_10 is None


def test_queries_are_drawn_by_seed(points):
    maps = [evaluate(points, queries=20, seed=seed)[0].map for seed in (0, 0, 1)]
    assert maps[0] == maps[1] != maps[2]
    assert evaluate(points, queries=20)[0].queries == 20
    assert evaluate(points, queries=10_000)[0].queries == COUNT - 7


def test_a_large_index_is_sampled_and_searched_unless_told(points, monkeypatch):
    monkeypatch.setattr(evaluating, "LARGE", 100)
    monkeypatch.setattr(task, "LARGE", 100)
    monkeypatch.setattr(task, "LARGE_QUERIES", 9)
    by_default, in_full = evaluate(points).protocol, evaluate(points, depth=0, queries=0).protocol
    assert (by_default.queries, by_default.depth) == (9, 100)
    assert (in_full.queries, in_full.depth) == (COUNT - 7, None)
    assert evaluate(points, at=120).protocol.depth == 120


@pytest.mark.parametrize("options", [{}, {"group_by": "object"}, {"rerank": "diffusion"}])
def test_one_scan_of_a_large_index_scores_as_its_searches_do(points, monkeypatch, options):
    monkeypatch.setattr(evaluating, "LARGE", 100)
    monkeypatch.setattr(Diffusion, "depth", 40)
    scanned, searched = (evaluate(points, depth=depth, **options) for depth in (None, 100))
    assert scanned.protocol.describe()["Ranking"].startswith("The top 100 of every image")
    assert searched.protocol.describe()["Ranking"].startswith("The top 100 of a search")
    assert scanned[0].per_query["map"] == pytest.approx(searched[0].per_query["map"])


def test_vectors_on_disk_in_small_pages_score_the_same(points, monkeypatch):
    expected = evaluate(points)[0].map
    for name, value in (("_IN_MEMORY", 0), ("_IMAGES_PER_PAGE", 40), ("_PAIRS_PER_BLOCK", 500)):
        monkeypatch.setattr(rankers, name, value)
    assert evaluate(points)[0].map == expected


def test_ties_follow_neither_labels_nor_file_order(tmp_path):
    labels = ["first"] * 100 + ["second"] * 100
    with index_vectors(tmp_path, np.ones((200, 2)), id=list(range(200)), label=labels) as searcher:
        [score] = evaluate(searcher)
    assert all(0.35 < means.map < 0.65 for means in score.per_class.values())


def test_no_matrix_of_all_pairs_is_held(tmp_path, monkeypatch):
    count = 4000
    monkeypatch.setattr("lookalike.core.threads.core_count", lambda: 2)
    vectors = np.random.default_rng(0).random((count, 2))
    labels = [str(n % 50) for n in range(count)]
    with index_vectors(tmp_path, vectors, id=list(range(count)), label=labels) as searcher:
        evaluate(searcher, queries=1)
        tracemalloc.start()
        evaluate(searcher)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * count**2 * 0.75


@pytest.mark.parametrize(("shortlist", "depth"), [(1000, None), (40, None), (40, 60)])
def test_diffusion_never_sees_the_query_in_its_graph(points, monkeypatch, shortlist, depth):
    monkeypatch.setattr(Diffusion, "depth", shortlist)

    def reorder(query, ranked):
        head = sorted(ranked[:shortlist], key=lambda entry: entry.key)
        vectors = [points.vectors[entry.id] for entry in (query, *head)]
        distances = cdist(vectors, vectors, "cityblock").astype(np.float32)
        diffused = diffuse(distances[:1, 1:], distances[1:, 1:], neural=True)[0]
        return [head[i] for i in np.argsort(diffused, kind="stable")] + ranked[shortlist:]

    [score] = evaluate(points, rerank="diffusion", depth=depth, query_where="split=test")
    results = trec_eval(*naive(points, asks=split("test"), depth=depth, reorder=reorder))
    # One shared graph masks the query, which is close to building a graph without it.
    tolerance = 0.02 if shortlist > COUNT else 1e-9
    assert score.map == pytest.approx(mean(results, "map"), abs=tolerance)


def test_rows_and_their_paired_test(points):
    scores = evaluate(points, distances="manhattan,chebyshev")
    [test] = scores.compare("precision@10")
    theirs = stats.ttest_rel(*(row.per_query["precision@10"] for row in (test.better, test.worse)))
    assert test.p_value == pytest.approx(theirs.pvalue)
    assert test.interval == pytest.approx(theirs.confidence_interval())
    [by_map] = scores.compare()
    assert scores.against_best() == [None if r is by_map.better else by_map.p_value for r in scores]
    assert scores.to_arrow()["map"].to_pylist() == [row.map for row in scores]
    assert "<td>chebyshev</td>" in scores._repr_html_()
    with pytest.raises(UsageError, match="Did you mean 'precision@10'"):
        scores.compare("precison@10")


def test_descriptors_are_compared_unless_fused(pictures):
    rows = [(row.descriptor, row.distance) for row in evaluate(pictures)]
    assert rows == [("lbp", "chi2"), ("lbp", "d1"), ("hsv", "chi2")]
    [fused] = evaluate(pictures, fuse=True, weights=[5, 1], include_self=True)
    entries = list(pictures.snapshot().entries())
    results = pictures.search_many(entries, k=24, weights=[5, 1], exact=True)
    qrels = {q.id: {e.id: 1 for e in entries if e.label == q.label} for q in entries}
    run = {hits.query: {hit.id: -rank for rank, hit in enumerate(hits)} for hits in results}
    assert fused.descriptor == "lbp+hsv"
    assert_agrees(fused, trec_eval(qrels, run))


def test_a_separate_query_set(pictures, tmp_path, caplog):
    folder = labelled_folder(tmp_path / "queries", per_class=3, seed=7)
    paths = sorted(folder.glob("*/*.png"))
    (folder / "sky" / "broken.png").write_bytes(b"no picture")
    shutil.copytree(folder / "sky", folder / "unknown")
    scores = evaluate(pictures, "lbp", "d1", query_set=folder)

    results = pictures.search_many(paths, descriptors="lbp", distance="d1", k=24, exact=True)
    run = {hits.query: {hit.id: -rank for rank, hit in enumerate(hits)} for hits in results}
    qrels = {str(p): {h.id: 1 for h in results[0] if h.label == p.parent.name} for p in paths}
    assert_agrees(scores[0], trec_eval(qrels, run))
    assert scores.protocol.without_relevant == 4
    assert "broken.png" in caplog.text


def test_a_query_set_that_is_also_indexed_does_not_find_itself(pictures):
    outside, inside = (evaluate(pictures, "lbp", query_set=s) for s in (pictures.folder, None))
    assert [row.map for row in outside] == pytest.approx([row.map for row in inside])


def test_qrels_replace_the_labels(points, tmp_path, caplog):
    random, names = np.random.default_rng(0), list(points.vectors)
    qrels = {
        query: {str(name): int(random.integers(0, 3)) for name in random.choice(names[20:], 12)}
        for query in names[7:20]
    }
    qrels[names[7]]["never indexed"] = 1
    lines = [f"{quote(q)} 0 {quote(n)} {g}\r\n" for q in qrels for n, g in qrels[q].items()]
    (tmp_path / "qrels").write_text("\ufeff" + "".join(lines) + "\n", encoding="utf-8")
    [score] = evaluate(points, qrels=tmp_path / "qrels")
    assert_agrees(score, trec_eval(qrels, naive(points)[1]))
    assert "'never%20indexed'. They count as never found" in caplog.text


def test_qrels_name_files_by_their_path_below_the_source(pictures, tmp_path):
    nearest = pictures.search(pictures.folder / "sky/0.png", descriptors="hsv", k=3)[2]
    (tmp_path / "qrels").write_text(f"sky/0.png 0 {nearest.key} 1\n")
    assert evaluate(pictures, "hsv", qrels=tmp_path / "qrels")[0].map == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read"),
        (b"", "no judgments"),
        (b"\xff\xfe", "not UTF-8"),
        (b"sky/0.png 0 sky/1.png 1\nmy file 0 sky/1.png 1", "Line 2 .* %20"),
        (b"q1 0 sky/1.png 1", "None of the queries .* 'q1'"),
        (b"sky/0.png 0 d1 1", "None of the relevant images .* 'd1'"),
        (b"sky/0.png 0 sky/1.png 0", "no image relevant"),
    ],
)
def test_unusable_qrels(pictures, tmp_path, text, message):
    if text is not None:
        (tmp_path / "qrels").write_bytes(text)
    with pytest.raises(LookalikeError, match=message):
        evaluate(pictures, qrels=tmp_path / "qrels")


@pytest.mark.parametrize("depth", [None, 20])
def test_trec_eval_reads_the_export_and_agrees(points, tmp_path, depth):
    [score] = evaluate(points, depth=depth, group_by="object", trec=tmp_path)
    [run_file] = tmp_path.glob("*.run")
    qrels = pytrec_eval.parse_qrel((tmp_path / "qrels.txt").read_text().splitlines())
    run = pytrec_eval.parse_run(run_file.read_text().splitlines())
    assert "image%207%20at%20100%25" in run
    assert_agrees(score, trec_eval(qrels, run))
    again = evaluate(points, depth=depth, group_by="object", qrels=tmp_path / "qrels.txt")
    assert again[0].map == score.map


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distances": "manhattan,chi2"}, "chi2 does not suit column"),
        ({"distances": "manhatan"}, "Did you mean 'manhattan'"),
        ({"distances": ""}, "at least one distance"),
        ({"group_by": "objet"}, "Did you mean 'object'"),
        ({"group_by": "label"}, "nothing to find"),
        ({"group_by": "object", "include_self": True}, "cannot go with"),
        ({"weights": [1]}, "Add --fuse"),
        ({"rerank": "difusion"}, "Did you mean 'diffusion'"),
        ({"at": [0]}, "whole numbers"),
        ({"at": [2.5]}, "whole numbers"),
        ({"at": 30, "depth": 20}, "beyond the depth"),
        ({"depth": -1}, "at least 0"),
        ({"query_set": ".", "query_where": "split=test"}, "not both"),
    ],
)
def test_wrong_options(points, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate(points, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "split=none"}, "No image matches --where"),
        ({"query_where": "split=none"}, "No image matches --query-where"),
        ({"where": "label=only one"}, "shares its label with another image"),
        ({"where": "split=test", "group_by": "split"}, "of another split"),
    ],
)
def test_nothing_to_find(points, options, message):
    with pytest.raises(NothingToEvaluateError, match=message):
        evaluate(points, **options)


def test_no_labels_and_then_no_images(tmp_path):
    with index_vectors(tmp_path, np.eye(3), id=[1, 2, 3]) as searcher:
        with pytest.raises(NothingToEvaluateError, match="no labels"):
            evaluate(searcher)
        remove_images([tmp_path / "vectors.parquet"], tmp_path / "store")
        with pytest.raises(NothingToEvaluateError, match="The index is empty"):
            evaluate(searcher)
