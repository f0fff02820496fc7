"""Words as queries and examples, under a descriptor that knows the names of three colours."""

import numpy as np
import pytest
from PIL import Image

from lookalike.core.errors import UsageError
from lookalike.evaluation import classify, evaluate
from lookalike.search import Text
from support.command import run
from support.networks import tiny_meaning
from support.pictures import tinted_folder

RED, GREEN, BLUE = range(3)


@pytest.fixture
def tinted(tmp_path):
    return tinted_folder(tmp_path.resolve() / "tinted")


@pytest.fixture
def colours(tinted):
    """Each picture's mean colour at length 1, by path."""
    means = {str(p): np.mean(Image.open(p), axis=(0, 1)) + 1 for p in sorted(tinted.glob("*/*"))}
    return {path: mean / np.linalg.norm(mean) for path, mean in means.items()}


@pytest.fixture
def searcher(plugin, embedded, tinted):
    embedded.index(tinted, "tint,lbp")
    with embedded.searcher() as searcher:
        yield searcher


def ids(hits):
    return [hit.id for hit in hits]


def highest(colours, scores, k=10):
    return [list(colours)[row] for row in np.argsort(-scores)[:k]]


def standard_scores(colours, direction):
    similarities = np.array(list(colours.values())) @ direction
    return (similarities - similarities.mean()) / similarities.std()


def test_a_text_goes_only_to_the_descriptor_that_understands_it(plugin, place, tinted, colours):
    place.index(tinted, "tint,lbp")
    greenest = highest(colours, standard_scores(colours, np.eye(3)[GREEN]), 30)
    with place.searcher() as searcher:
        assert ids(searcher.search(Text("green"))) == greenest[:10]
        assert ids(searcher.search(Text("green"), exact=True, offset=4, k=3)) == greenest[4:7]
        among_red = searcher.search(Text("green"), where="label=red")
        assert ids(among_red) == [path for path in greenest if "/red/" in path]


def test_texts_and_pictures_in_one_call_are_answered_as_they_are_alone(searcher, tinted):
    queries = [Text("red"), tinted / "green/0.png", Text("blue"), tinted / "red/3.png"]
    together = searcher.search_many(queries)
    assert [ids(hits) for hits in together] == [ids(searcher.search(each)) for each in queries]
    assert together[0].query == "red"


def test_liked_and_unliked_texts_add_their_standard_scores(searcher, colours):
    red, green, blue = (standard_scores(colours, axis) for axis in np.eye(3))
    hits = searcher.search(Text("red"), like=Text("green"), unlike=[Text("blue")])
    assert ids(hits) == highest(colours, red + green - blue / 2)


def test_a_picture_and_a_text_count_alike_whichever_is_the_query(searcher, tinted, colours):
    picture = str(tinted / "red/0.png")
    scores = standard_scores(colours, colours[picture]) + standard_scores(colours, np.eye(3)[BLUE])
    by_picture = searcher.search(picture, like=Text("blue"), descriptors="tint")
    by_text = searcher.search(Text("blue"), like=picture, descriptors="tint")
    assert ids(by_picture) == ids(by_text) == highest(colours, scores)
    assert by_text.query == "blue"


def test_an_unliked_picture_steers_a_text(searcher, tinted, colours):
    picture = str(tinted / "green/0.png")
    scores = standard_scores(colours, np.eye(3)[RED])
    scores -= standard_scores(colours, colours[picture]) / 2
    assert ids(searcher.search(Text("red"), unlike=picture)) == highest(colours, scores)


def test_the_other_descriptors_still_see_the_picture(searcher, tinted):
    picture, options = tinted / "red/0.png", {"descriptors": "tint,lbp", "weights": [1e-6, 1]}
    steered = searcher.search(picture, like=Text("blue"), **options)
    assert ids(steered) == ids(searcher.search(picture, descriptors="lbp"))


def test_diffusion_takes_a_text(searcher):
    assert {hit.label for hit in searcher.search(Text("red"), rerank="diffusion", k=5)} == {"red"}


def test_what_cannot_take_a_text_says_why(searcher, tinted):
    with pytest.raises(UsageError, match=r"Text means nothing to lbp\. Search with tint"):
        searcher.search(Text("red"), descriptors="lbp")
    with pytest.raises(UsageError, match="Text means nothing to lbp"):
        searcher.search(tinted / "red/0.png", unlike=Text("red"), descriptors="lbp")
    with pytest.raises(UsageError, match="A Text has no keypoints and no regions"):
        searcher.search(Text("red"), region=(0, 0, 5, 5))
    with pytest.raises(UsageError, match="The text is empty"):
        Text(" \n")


def test_an_index_without_such_a_descriptor_says_what_to_run(embedded, tinted):
    embedded.index(tinted, "lbp")
    for command in (
        ["search", "--text", "red"],
        ["classify", "--labels", "red,blue"],
        ["evaluate", "--text"],
    ):
        result = run(*command, *embedded.options)
        assert result.code == 2
        assert "`lookalike reindex --descriptors meaning`" in result.err
    assert "use --text" in run("search", "a red bus", *embedded.options).err


def test_the_command_prints_what_python_returns(searcher, embedded, tinted, tmp_path):
    words, sheet, picture = "<i>red</i> red", tmp_path / "sheet.html", tinted / "green/1.png"
    options = ["--json", "--html", sheet, *embedded.options]
    printed = run("search", "--text", words, "--unlike-text", "blue", *options).json
    assert printed == searcher.search(Text(words), unlike=Text("blue")).to_json()
    assert "<q>&lt;i&gt;red&lt;/i&gt; red</q>" in sheet.read_text(encoding="utf-8")
    printed = run("search", picture, "--text", "red", *options).json
    assert printed == searcher.search(picture, like=Text("red")).to_json()


def test_labels_are_chosen_by_their_words(searcher, embedded, tinted):
    labels = ["green", "deep_blue", "red"]
    predictions = classify(searcher, labels=labels)
    assert len(predictions) == 30
    assert all(f"/{each.label}/" in each.query for each in predictions)
    of_folder = classify(searcher, tinted / "deep_blue", labels=labels)
    assert [each.label for each in of_folder] == ["deep_blue"] * 10
    result = run(
        "classify", tinted / "red/1.png", "--labels", "blue, red", "--json", *embedded.options
    )
    assert result.json["label"] == "red"
    with pytest.raises(UsageError, match="two or more labels"):
        classify(searcher, labels="red,red")


@pytest.mark.parametrize("options", [{}, {"fuse": True}, {"depth": 30}])
def test_the_labels_names_are_scored_as_queries(plugin, embedded, tinted, options, tmp_path):
    from sklearn.metrics import average_precision_score

    (tinted / "red/0.png").rename(tinted / "green/misfiled.png")
    paths = sorted(tinted.glob("*/*"))
    means = np.array([np.mean(Image.open(path), axis=(0, 1)) + 1 for path in paths])
    shares = means / np.linalg.norm(means, axis=1, keepdims=True)
    expected = {
        label: average_precision_score([p.parent.name == label for p in paths], shares[:, channel])
        for channel, label in enumerate(("red", "green", "deep_blue"))
    }
    embedded.index(tinted, "lbp,tint")
    with embedded.searcher() as searcher:
        scores = evaluate(searcher, text=True, **options)
    (row,) = scores
    assert row.descriptor == "tint"
    assert {label: each.map for label, each in row.per_class.items()} == pytest.approx(expected)
    assert row.map < 1
    assert scores.protocol.describe()["Queries"] == "3 of the labels' names, as text."
    if not options:
        page = scores.write_report(tmp_path / "report").read_text(encoding="utf-8")
        assert "<q>deep blue</q>" in page


def test_beside_meaning_a_classical_distance_counts_only_while_it_is_small(embedded, photos):
    meaning = f"meaning:model={tiny_meaning(photos.with_name('model'))}"
    embedded.index(photos, ["hsv", meaning])
    with embedded.searcher() as searcher:
        ids = sorted(embedded.entries())

        def distances(**options):
            answers = searcher.search_many(ids, k=len(ids), **options)
            return np.array([[h.distance for h in sorted(a, key=lambda h: h.id)] for a in answers])

        colour, network = (distances(descriptors=[spec]) for spec in ("hsv", meaning))
        pairs = np.triu_indices(len(ids), 1)
        colour, network = colour / colour[pairs].std(), network / network[pairs].std()
        assert colour[pairs].min() < 1 < colour[pairs].max()
        assert distances() == pytest.approx(0.1 * colour.clip(max=1) + 0.9 * network, abs=1e-3)
        assert distances(weights=[1, 9]) == pytest.approx(0.1 * colour + 0.9 * network, abs=1e-3)
        assert len(searcher.search(Text("a red bus"), like=ids[0])) == 10
