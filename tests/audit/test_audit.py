"""Audits of whole indexes, against the faults that were planted in them."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.audit import audit, write_clean_list
from lookalike.audit.clusters import draw_map
from support.command import run
from support.faulty import PLANTED, faulty_folder, patches
from support.indexes import Place

DESCRIPTORS = "covariance,hsv,thumbnail"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return faulty_folder(tmp_path_factory.mktemp("faulty").resolve())


@pytest.fixture(scope="module")
def faulty(folder, tmp_path_factory):
    place = Place(str(tmp_path_factory.mktemp("store")))
    place.index(folder, DESCRIPTORS)
    return place


def audited(place, **options):
    with place.searcher() as searcher:
        return audit(searcher, **options)


def issues(findings, folder):
    return {str(Path(each.uri).relative_to(folder)): each.issue for each in findings}


def test_each_planted_fault_is_found_and_nothing_else(faulty, folder):
    findings = audited(faulty)
    assert issues(findings, folder) == PLANTED
    assert findings.of("mislabelled")[0].suggested == "sky"
    assert findings.of("leak")[0].original.id == str(folder / "train/moss/2.png")
    assert findings.balance()[0] == ("coral", 15, {"train": 13, "test": 2})


def test_a_notebook_shows_a_thumbnail_of_each_finding(faulty):
    html = audited(faulty)._repr_html_()
    assert html.count("<img") == len(PLANTED)
    assert "<h3>Leak: 1</h3>" in html


def test_a_server_needs_only_the_index_and_a_filter_narrows_the_audit(server, folder, tmp_path):
    server.index(copy := shutil.copytree(folder, tmp_path.resolve() / "copy"), DESCRIPTORS)
    shutil.rmtree(copy / "train/coral")
    findings = audited(server, where=["split=train", "width>20"])
    assert issues(findings, copy) == {n: i for n, i in PLANTED.items() if i not in ("leak", "tiny")}


def test_a_tiled_index_is_audited_by_whole_images(embedded, folder):
    embedded.index(folder, "hsv", tile=36)
    findings = audited(embedded)
    assert len(findings.dataset) == 45
    assert issues(findings, folder).items() >= set(list(PLANTED.items())[:7])


def test_the_command_prints_reports_and_cleans(faulty, folder, tmp_path):
    out = tmp_path / "clean.parquet"
    result = run("audit", "--json", "--clean", out, "--report", tmp_path, *faulty.options)
    printed = json.loads(result.out)
    assert {"id", "uri", "issue", "score", "reason"} <= printed["findings"][0].keys()
    assert "Left out: 1 blank, 1 duplicate, 1 leak." in result.err
    gone = {
        str(folder / n) for n, issue in PLANTED.items() if issue in ("blank", "duplicate", "leak")
    }
    assert set(printed["dropped"]) == gone
    assert set(pq.read_table(out)["id"].to_pylist()) == faulty.entries().keys() - gone
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f'<section id="{issue}">' in page for issue in PLANTED.values())
    assert "9 of the 45 images need a look" in run("audit", *faulty.options).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--drop", "dark"], "Add --clean"),
        (["--clean", "a.csv", "--drop", "drak"], "Did you mean 'dark'"),
        (["--clean", "a.xlsx"], "named .parquet or .csv"),
        (["--where", "label=none"], "No image matches"),
    ],
)
def test_wrong_options_are_refused(faulty, options, message):
    result = run("audit", *options, *faulty.options)
    assert (result.code, message in result.err) == (2, True)


def test_cleaning_keeps_one_of_each_picture_and_both_labels_of_a_dispute(embedded, tmp_path):
    sharp, dark = patches(0, "sky"), patches(1, "sky").point(lambda level: level // 8)
    pictures = {"test/a/x": sharp, "train/a/longer": sharp, "train/b/disputed": sharp}
    pictures |= {"train/a/dark": dark, "train/a/dark too": dark}
    pictures |= {f"test/b/{seed}": patches(seed, "moss") for seed in range(3)}
    for name, picture in pictures.items():
        (path := tmp_path / "in" / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
    embedded.index(tmp_path / "in", "thumbnail")
    with embedded.searcher() as searcher:
        dropped = write_clean_list(audit(searcher), tmp_path / "clean.csv", drop="dark")
    assert {Path(each.id).stem for each in dropped} == {"x", "dark too"}


def test_one_file_that_is_listed_in_two_splits_is_a_leak(embedded, folder, tmp_path):
    for split, numbers in {"train": "012", "test": "23"}.items():
        rows = (f"{folder}/train/sky/{number}.png,{split}" for number in numbers)
        (tmp_path / f"{split}.csv").write_text("\n".join(["path,split", *rows]))
    embedded.index([tmp_path / "train.csv", tmp_path / "test.csv"], "thumbnail")
    assert issues(audited(embedded), folder) == {"train/sky/2.png": "leak"}


def test_precomputed_vectors_are_checked_mapped_and_cleaned(embedded, tmp_path):
    classes = np.arange(90) % 3
    vectors = np.eye(8)[classes] + np.random.default_rng(0).normal(0, 0.05, (90, 8))
    vectors[0], vectors[1] = -vectors[0], vectors[1] - np.eye(8)[1] + np.eye(8)[2]
    table = {"id": range(90), "label": classes, "clip": vectors.tolist()}
    pq.write_table(pa.table(table), tmp_path / "vectors.parquet")
    embedded.index(tmp_path / "vectors.parquet", "column:name=clip")
    with embedded.searcher() as searcher:
        findings = audit(searcher)
        assert write_clean_list(findings, tmp_path / "clean.parquet", "outlier")[0].id == "0"
        drawn = draw_map(findings.dataset, findings.points)
    found = [(each.id, each.issue, each.suggested) for each in findings]
    assert found == [("0", "outlier", None), ("1", "mislabelled", "2")]
    assert "only precomputed vectors" in findings.notes[0]
    again = Place(embedded.store, "again")
    assert again.index(tmp_path / "clean.parquet", "column:name=clip").added == 89

    labels = np.array([int(cell.image.label) for cell in drawn.cells])
    assert np.mean(labels[drawn.columns :] == labels[: -drawn.columns]) > 0.7
    assert sum(each.images for each in drawn.clusters) == len(drawn.cells) == 90


def test_an_index_of_the_first_release_asks_for_a_run(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "store/format_1/store.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    result = run("audit", "--json", "--store", tmp_path / ".lookalike")
    assert (result.code, result.out, "Run `lookalike reindex`" in result.err) == (2, "", True)
