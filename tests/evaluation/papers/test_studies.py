import csv
import re
import shutil
import tempfile
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from lookalike.evaluation import reproduce
from lookalike.evaluation.papers import Reproduction, lbp_variants, surf_svm
from lookalike.evaluation.papers.data_sets import ORL, DataSet
from lookalike.evaluation.papers.table import PAPERS
from lookalike.search.display import thumbnails
from support.command import run
from support.pictures import labelled_folder, save_picture
from support.shapes import blobby_object, cloudy_scene

SMALL = (24, 32)


def holds(result):
    return {claim["statement"]: claim["holds"] for claim in result["claims"]}


def adopt(monkeypatch, module, *data_sets):
    """Have a study take small folders for its own sets."""
    monkeypatch.setitem(vars(module.PAPER), "data_sets", data_sets)


@pytest.fixture
def few(tmp_path):
    return labelled_folder(tmp_path / "few", 3, shape=SMALL)


@pytest.mark.parametrize("paper", PAPERS)
def test_every_study_runs_on_a_users_own_images(paper, few, tmp_path, monkeypatch):
    (few / "moss").rename(few / "<b>moss")
    (few / "sky" / "broken.png").write_bytes(b"not a picture")
    save_picture(few / "unlabelled.png", 0, shape=SMALL)
    for name in ("home", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.setenv("LOOKALIKE_STORE", "mine")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    thumbnail = Mock(wraps=thumbnails.thumbnail)
    monkeypatch.setattr(thumbnails, "thumbnail", thumbnail)
    write_report = Reproduction.write_report

    def write_after_no_thumbnails(reproduction, folder):
        thumbnail.assert_not_called()
        return write_report(reproduction, folder)

    monkeypatch.setattr(Reproduction, "write_report", write_after_no_thumbnails)

    done = run("reproduce", paper, few, "--json", "--report", tmp_path / "report")
    assert done.code == 0, done.err
    thumbnail.assert_called()
    (result,) = done.json["results"]
    assert result["data_set"] is None
    assert "for another set" in result["protocol"]["Data"]
    assert result["claims"]
    assert not any(re.search("Table 1|reference", claim) for claim in holds(result))
    assert "broken.png" in done.err
    assert [*(tmp_path / "home").iterdir(), *(tmp_path / "scratch").glob("lookalike-*")] == []

    page = (tmp_path / "report" / "report.html").read_text()
    files = re.findall(r'<a href="([^#"]+)"', page)
    assert len(set(files)) == len(files)
    assert {path.name for path in (tmp_path / "report").iterdir()} == {"report.html", *files}
    assert all(part in page for part in ("<svg", "Precision-recall curve", "Worst queries"))
    assert page.count("data:image/jpeg") == page.count("<figcaption><b>") > 0
    assert "<b>moss" not in page
    with open(tmp_path / "report" / "results.csv", encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == len(result["figures"])


def test_a_miss_of_the_papers_figures_is_printed(few, monkeypatch):
    adopt(monkeypatch, lbp_variants, DataSet("few", "Few", "synthetic", 3, 3, SMALL))
    lines = run("reproduce", "lbp-variants", few.parent).out.splitlines()
    assert any("has the shape of Few" in line for line in lines)
    assert any(re.match("The figures of Table 1 +disagrees +0 of 6", line) for line in lines)
    # With three images to a class, a perfect ranking gives this.
    perfect = np.mean([min(1, 3 / k) for k in range(1, 11)])
    assert any(line.split()[:4] == ["lbp", "chi2", "0.780", f"{perfect:.3f}"] for line in lines)


def test_a_classs_only_image_is_tiled(tmp_path):
    textures = labelled_folder(tmp_path / "textures", 1, shape=(256, 256))
    findings = reproduce("distance-measures", textures).results[0].findings
    assert findings.table.title == "Recall in the top 4"
    assert len(findings.table.rows) == 13
    assert findings.protocol["Images"].startswith("12, in 3 classes")


def test_objects_stay_within_a_fold(tmp_path, monkeypatch):
    for number in range(8):
        for view in range(2):
            path = tmp_path / "toys" / ["cow", "dog"][number % 2] / str(number) / f"{view}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(cloudy_scene(number, 65)[view:, view:][:64, :64]).save(path)
    adopt(monkeypatch, surf_svm, DataSet("toys", "Toys", "synthetic", 2, 8, (64, 64)))
    (result,) = reproduce("surf-svm", tmp_path / "toys").to_json()["results"]
    assert result["protocol"]["Folds"].startswith("8, over 16 images. Each object's folder")
    cow, _, total = result["figures"]
    assert (cow["paper SVM"], total["paper SVM"]) == (0.761, 0.7741)
    # An object's two views are alike, and its class is arbitrary: only a leak can tell it.
    assert total["1-NN"] < 0.75 < total["random split 1-NN"]
    assert not holds(result)["The totals of Table 1 are reached"]


def test_moments_know_moved_objects_in_each_of_two_sets(tmp_path, monkeypatch):
    for number in range(4):
        (tmp_path / "coil20" / str(number)).mkdir(parents=True)
        for copy in "ab":
            path = tmp_path / "coil20" / str(number) / f"{copy}.png"
            Image.fromarray(blobby_object(number, 128)).save(path)
    shutil.copytree(tmp_path / "coil20", tmp_path / "orl")
    monkeypatch.setattr(
        DataSet, "matches", lambda self, images: self is ORL and "/orl/" in images[0].uri
    )
    reproduction = reproduce("moment-lbp", tmp_path)
    assert [result.title for result in reproduction.results] == ["coil20", "ORL"]
    chosen_on = [result.protocol["Options"].split()[-1] for result in reproduction.results]
    assert chosen_on == ["ORL.", "COIL-20."]
    rows = {
        (row["descriptor"], row["family"]): row
        for row in reproduction.results[0].to_json()["figures"]
    }
    assert all(row["plain"] == 1 for row in rows.values())
    assert rows["moments", "zernike"]["all three"] == 1 > rows["hog", ""]["all three"]
    folder = reproduction.write_report(tmp_path / "report").parent
    assert {"1-results.csv", "2-results.csv"} <= {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("paper", "folder", "code", "cause"),
    [
        ("lbp-variant", ".", 2, "Did you mean 'lbp-variants'?"),
        ("surf-svm", "missing", 1, "missing"),
        ("surf-svm", "sky", 1, "fewer than two classes"),
        ("moment-lbp", ".", 1, "has a second image"),
    ],
)
def test_unusable_input_gets_one_sentence(tmp_path, paper, folder, code, cause):
    done = run("reproduce", paper, labelled_folder(tmp_path, 1) / folder)
    assert (done.code, done.out, done.err.count("\n")) == (code, "", 1)
    assert cause in done.err


def test_the_help_names_every_paper():
    text = re.sub(r"(?<=-)\s+", "", run("reproduce", "--help").out)
    assert [paper for paper in PAPERS if paper not in text] == []


def test_the_wang_table_is_reproduced(data):
    (result,) = reproduce("lbp-variants", data / "wang").to_json()["results"]
    ours = [row["ours"] for row in result["figures"]]
    assert ours == pytest.approx([0.78, 0.78, 0.76, 0.77, 0.77, 0.79], abs=0.01)
    assert holds(result)["The figures of Table 1"]


def test_the_brodatz_figures_are_reproduced(data):
    (result,) = reproduce("distance-measures", data / "brodatz").to_json()["results"]
    rows = [row for row in result["figures"] if row["reference"]]
    assert len(rows) == 10
    assert [row["ours"] for row in rows] == pytest.approx([r["reference"] for r in rows], abs=0.01)
    assert holds(result)["The reference figures"]
