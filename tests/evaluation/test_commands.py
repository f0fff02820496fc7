"""`lookalike evaluate`, its report, and `lookalike demo`."""

import csv
import io
import re
import shlex
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from lookalike.evaluation import demo_images
from lookalike.pipeline import index_images
from support.command import run
from support.pictures import labelled_folder

LABELS = {"coral": "<img src=x onerror=alert(1)>", "moss": "=苔 $x^$ \x1b[2J"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluating")
    photos = labelled_folder(folder / "photos")
    for old, new in LABELS.items():
        (photos / old).rename(photos / new)
    index_images(photos, folder / "store", descriptors="lbp,hsv")
    return ["--store", folder / "store"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


def test_json(store):
    rows = run("evaluate", "--distances", "chi2,d1", "--at", "5,7", "--json", *store).json
    assert [(row["descriptor"], row["distance"]) for row in rows] == [
        (descriptor, distance) for descriptor in ("lbp", "hsv") for distance in ("chi2", "d1")
    ]
    for row in rows:
        assert row["queries"] == 24 and row["protocol"]["depth"] is None
        assert list(row["precision"]) == list(row["recall"]) == list(row["f_score"]) == ["5", "7"]
        assert row["precision"]["7"] == pytest.approx(row["recall"]["7"])
        assert row["intervals"]["map"][0] <= row["map"] <= row["intervals"]["map"][1]
        assert 0 < row["mean_precision_1_to_10"] <= 1
        assert row["per_class"]["sky"]["queries"] == 8


def test_text_states_the_protocol_and_spells_out_control_characters(store):
    result = run("evaluate", "--per-class", "--depth", 12, "--queries", 20, *store)
    assert "drawn from 24 with seed 0" in result.out and "mAP@12" in result.out
    assert "\\x1b[2J" in result.out and "\x1b" not in result.out


def test_csv_has_standard_output_to_itself(store):
    result = run("evaluate", "--fuse", "--weights", "1,3", "--format", "csv", *store)
    [row] = csv.DictReader(io.StringIO(result.out))
    assert row["descriptor"] == "lbp+hsv" and float(row["recall@100"]) == 1
    assert "lbp 0.25, hsv 0.75" in result.err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--at", "ten"], 2, "--at takes numbers"),
        (["--at", "2.5"], 2, "--at takes whole numbers"),
        (["--json", "--format", "latex"], 2, "not both"),
        (["--report", __file__], 2, "is a file"),
        (["--trec", __file__], 1, "Cannot write"),
        (["--where", "label=cat"], 1, "No image matches"),
    ],
)
def test_mistakes_get_one_sentence(store, arguments, code, message):
    result = run("evaluate", *arguments, *store)
    assert (result.code, result.out) == (code, "")
    assert message in result.err and result.err.count("\n") == 1


def test_the_report_is_self_contained_and_keeps_labels_as_text(store, tmp_path):
    assert run("evaluate", "--report", tmp_path, *store).code == 0
    page = Page(tmp_path / "report.html")
    for words in (
        "left out of its own results",
        "mAP by descriptor and distance",
        "Precision against k",
        "Recall against k",
        "Precision-recall curve",
        "Confusion matrix",
        "Best queries",
        "Worst queries",
        LABELS["coral"],
    ):
        assert words in page.text
    sources = page.values("img", "src")
    assert len(sources) == 110 and all(each.startswith("data:image/jpeg") for each in sources)
    assert not page.values("script", "src")
    linked = {link for link in page.values("a", "href") if not link.startswith("#")}
    assert linked == {path.name for path in tmp_path.iterdir()} - {"report.html"}
    assert LABELS["coral"] in "".join(
        ElementTree.parse(tmp_path / "confusion.svg").getroot().itertext()
    )
    assert "\"'=苔" in (tmp_path / "classes.csv").read_text(encoding="utf-8")


def test_a_report_on_one_judged_query_with_no_labels(photos, tmp_path):
    store = ["--store", tmp_path / "store"]
    index_images(photos / "sky", store[1], descriptors="hsv")
    (tmp_path / "qrels").write_text("0.png 0 1.png 1\n")
    options = ["--qrels", tmp_path / "qrels", "--depth", 1, "--report", tmp_path / "report"]
    assert run("evaluate", *options, *store).code == 0
    assert "over 1 query." in Page(tmp_path / "report" / "report.html").text


def test_demo_ends_with_its_report_and_a_command_that_works(tmp_path, monkeypatch):
    monkeypatch.setattr(demo_images, "_CROPS", 3)
    result = run("demo", "--out", tmp_path / "my demo")
    assert result.code == 0 and "38 added" in result.out
    assert "mAP" not in result.out
    assert re.search(r"astronaut/00.jpg looks most like \w+/\d\d.jpg", result.out)
    assert re.search(r"It was traced back to \w+/00.jpg", result.out)
    assert re.search(r"coffee/01-\w+.jpg are copies of coffee/01.jpg", result.out)
    page = Page(tmp_path / "my demo" / "demo.html")
    assert all(words in page.text for words in ("Look-alike 1", "The original", "Keep", "Copy"))
    assert "No picture" not in page.text
    assert ("a", {"href": "report/report.html"}) in page.tags
    assert Path(re.search("^Report: (.*)", result.out, re.MULTILINE)[1]).is_file()
    command = shlex.split(result.out.splitlines()[-1])
    command[command.index("serve")] = "info"
    info = subprocess.run(command, env={"PATH": ""}, cwd="/", capture_output=True, text=True)
    assert "38 images" in info.stdout


def test_demo_on_folders_with_no_labels_runs_twice_and_keeps_them_apart(photos, tmp_path):
    results = [
        run("demo", "--out", tmp_path / "demo", "--images", photos / label)
        for label in ("sky", "sky", "moss")
    ]
    assert [result.code for result in results] == [0, 0, 0]
    assert "8 unchanged" in results[1].out and "Skipped" in results[1].out
    assert str(photos / "sky") not in Page(tmp_path / "demo" / "demo.html").text


def test_demo_on_one_plain_image_says_what_it_cannot_show(tmp_path):
    (tmp_path / "one").mkdir()
    Image.new("RGB", (40, 30), "navy").save(tmp_path / "one" / "navy.png")
    result = run("demo", "--out", tmp_path / "demo", "--images", tmp_path / "one")
    assert result.code == 0
    assert all(words in result.out for words in ("no look-alikes", "No match", "None of these"))
