import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from lookalike.core.errors import LookalikeError, UsageError
from lookalike.descriptors import describe
from lookalike.evaluation.classification import classifiers
from lookalike.evaluation.classification.classifying import classify, cross_validate
from lookalike.evaluation.classification.labelled_sets import assign_folds
from lookalike.pipeline import index_images
from lookalike.search import Searcher
from support.command import run
from support.pictures import CLASSES, labelled_folder, picture, save_picture

EVERY_CLASSIFIER = pytest.mark.parametrize("classifier", classifiers.CLASSIFIERS)


def indexed(source, descriptors="hsv", **options):
    store = source.parent / f"{source.stem}-store"
    index_images(source, store, descriptors=descriptors, **options)
    return store


def scores_of(source, **options):
    with Searcher(indexed(source)) as searcher:
        return cross_validate(searcher, **options)


def save_views(folder, seed, count, side=16):
    """Near-copies of one random patchwork, which has nothing to do with the folder's label."""
    random = np.random.default_rng(seed)
    colours = random.integers(0, 256, (2, 2, 3)).repeat(2, 0).repeat(2, 1)
    base = np.tile(colours, (side // 4, side // 4, 1))
    folder.mkdir(parents=True, exist_ok=True)
    for view in range(count):
        noisy = (base + random.normal(0, 3, base.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / f"{seed}-{view}.png")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return indexed(labelled_folder(tmp_path_factory.mktemp("classes") / "photos"), "hsv,lbp,hu")


@pytest.fixture(scope="module")
def meaningless(tmp_path_factory):
    """Three labels, dealt at random to 60 objects of three views each."""
    folder = tmp_path_factory.mktemp("meaningless") / "objects"
    for number in range(60):
        save_views(folder / "abc"[number % 3] / str(number), number, 3)
    return indexed(folder)


@EVERY_CLASSIFIER
@pytest.mark.parametrize("descriptor", ["hsv", "lbp", "hsv,lbp,hu"])
def test_distinct_classes_are_learned(store, classifier, descriptor):
    with Searcher(store) as searcher:
        scores = cross_validate(searcher, descriptor=descriptor, classifier=classifier)
        unseen = [picture(99, label) for label in CLASSES]
        predictions = classify(searcher, unseen, descriptor=descriptor, classifier=classifier)
    assert scores.accuracy > 0.85
    assert scores.confusion.sum(axis=1).tolist() == [8, 8, 8]
    assert [prediction.label for prediction in predictions] == list(CLASSES)


@EVERY_CLASSIFIER
def test_shuffled_labels_give_chance(tmp_path, classifier):
    paths = sorted(labelled_folder(tmp_path / "photos", 40, shape=(16, 16)).glob("*/*"))
    labels = np.random.default_rng(1).permutation([path.parent.name for path in paths])
    with open(tmp_path / "list.csv", "w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *zip(paths, labels, strict=True)])
    accuracy = scores_of(tmp_path / "list.csv", classifier=classifier).accuracy
    assert accuracy == pytest.approx(1 / 3, abs=0.13)


@EVERY_CLASSIFIER
def test_grouping_stops_an_objects_views_from_giving_it_away(meaningless, classifier):
    with Searcher(meaningless) as searcher:
        leaking = cross_validate(searcher, classifier=classifier)
        grouped = cross_validate(searcher, classifier=classifier, group_by="folder")
    assert leaking.accuracy > 0.7
    assert grouped.accuracy == pytest.approx(1 / 3, abs=0.17)


def test_predictions_equal_scikit_learns_on_its_own_chi_square(meaningless):
    with Searcher(meaningless) as searcher:
        entries = list(searcher.snapshot().entries())
        unseen = list(np.random.default_rng(0).integers(0, 256, (40, 4, 4, 3), np.uint8))
        by_svm = [each.label for each in classify(searcher, unseen)]
        by_knn = [each.label for each in classify(searcher, unseen, classifier="knn", k=5)]
    seen = np.array([describe(entry.uri, "hsv") for entry in entries])
    labels, new = [entry.label for entry in entries], np.array([describe(u, "hsv") for u in unseen])
    distances = -additive_chi2_kernel(seen)
    svm = SVC(C=10, kernel=lambda a, b: chi2_kernel(a, b, gamma=1 / distances.mean()))
    knn = KNeighborsClassifier(5, weights="distance", metric="precomputed").fit(distances, labels)
    assert np.mean(by_svm == svm.fit(seen, labels).predict(new)) >= 0.95
    assert np.mean(by_knn == knn.predict(-additive_chi2_kernel(new, seen))) >= 0.95
    assert len(set(by_svm)) == 3


def test_folds_keep_groups_whole_and_spread_every_class():
    groups = np.random.default_rng(0).permutation(np.arange(30).repeat(4))
    classes = groups % 3
    folds = assign_folds(classes, groups, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in range(30))
    assert all(np.bincount(folds[classes == each]).tolist() == [8] * 5 for each in range(3))


def test_tiles_of_one_image_stay_together(tmp_path):
    for number in range(40):
        save_views(tmp_path / "photos" / "ab"[number % 2], number, 1)
    with Searcher(indexed(tmp_path / "photos", tile=8)) as searcher:
        scores = cross_validate(searcher, classifier="knn")
    assert (scores.group_by, scores.images) == ("image", 160)
    assert scores.accuracy < 0.75


def test_tiles_of_a_classs_only_image_are_split_with_a_warning(tmp_path):
    with Searcher(indexed(labelled_folder(tmp_path / "photos", 1), tile=16)) as searcher:
        scores = cross_validate(searcher)
    assert scores.images == 36
    assert "both learned and tested" in scores.notes[0]


@EVERY_CLASSIFIER
def test_lone_and_unlabelled_images_are_not_tested(tmp_path, classifier):
    photos = labelled_folder(tmp_path / "photos", 2)
    save_views(photos / "lone", 0, 1)
    save_picture(photos / "unlabelled.png", 0)
    scores = scores_of(photos, classifier=classifier, k=50)
    assert (scores.images, scores.folds, list(scores.per_class)) == (6, 6, list(CLASSES))
    assert scores.notes == [
        "Images left out for having no label: 1.",
        "Not tested, for having only one image: lone.",
    ]


@EVERY_CLASSIFIER
def test_identical_images_in_many_small_classes_are_no_error(tmp_path, classifier):
    for number in range(22):
        for copy in range(2):
            save_picture(tmp_path / "photos" / str(number) / f"{copy}.png", 0, shape=(8, 8))
    assert scores_of(tmp_path / "photos", classifier=classifier, folds=2).accuracy <= 1 / 22


def test_the_result_does_not_depend_on_where_the_folder_is(meaningless, tmp_path):
    with Searcher(meaningless) as searcher:
        here = cross_validate(searcher, classifier="bayes")
    moved = shutil.copytree(meaningless.parent / "objects", tmp_path / "elsewhere")
    assert (scores_of(moved, classifier="bayes").confusion == here.confusion).all()


def test_a_large_index_is_sampled_and_says_so(meaningless):
    result = run("classify", "--store", meaningless, "--sample", 50, "--json")
    assert np.sum(result.json["confusion"]) == 50
    assert result.err == "Uses a seeded sample of 50 of the 180 indexed images.\n"


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (["", ""], "no image has a label"),
        (["a", "a"], "every image is labelled 'a'"),
        (["a", "a", "b"], "only one image in b"),
    ],
)
def test_too_few_labels_are_refused(tmp_path, folders, cause):
    for number, folder in enumerate(folders):
        save_picture(tmp_path / "photos" / folder / f"{number}.png", number)
    with pytest.raises(LookalikeError, match=cause):
        scores_of(tmp_path / "photos")


def test_too_many_classes_for_the_svm_are_refused(store, monkeypatch):
    monkeypatch.setattr(classifiers, "MAX_SVM_CLASSES", 2)
    with Searcher(store) as searcher, pytest.raises(UsageError, match="Choose knn"):
        cross_validate(searcher)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--classifier", "svn"], 2, "Did you mean 'svm'?"),
        (["--group-by", "object"], 2, "Choose from: folder."),
        (["--group-by", "label"], 2, "no tested label is ever learned"),
        (["--group-by", "folder"], 1, "only one folder in coral, moss, sky."),
        (["--descriptor", "hog"], 2, "The index has no hog"),
        (["--folds", "1"], 2, "at least 2"),
        (["-k", "0"], 2, "at least 1"),
        (["--sample", "1000000"], 2, "from 2 to 30,000"),
        (["missing.png"], 1, "missing.png is neither a file"),
    ],
)
def test_the_command_names_the_cause(store, arguments, code, cause):
    result = run("classify", "--store", store, *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert cause in result.err


def test_the_command_prints_scores_and_labels(store, tmp_path):
    command = ["classify", "--store", store, "--descriptor", "lbp", "--classifier", "knn"]
    scores = run(*command, "--json").json
    assert scores["accuracy"] == np.trace(scores["confusion"]) / 24
    assert list(scores["per_class"]) == scores["labels"] == list(CLASSES)
    assert f"Accuracy: {scores['accuracy']:.3f}" in run(*command).out
    query = save_picture(tmp_path / "query.png", 99, "moss")
    assert run(*command, query, "--json").json == {"query": str(query), "label": "moss"}
    assert run(*command, query).out.split() == ["label", "image", "moss", str(query)]
