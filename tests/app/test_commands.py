"""The commands as a user or a script meets them."""

import json
import os
import shutil
import subprocess

import pytest

from support.command import run
from support.pictures import save_picture


@pytest.fixture
def indexed(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    result = run("index", "photos", "--descriptors", "lbp,hsv", "--json")
    assert (result.code, result.json["added"], result.err) == (0, 24, "")
    return photos


def test_search_prints_a_line_of_json_for_each_query(indexed):
    result = run("search", "photos/sky/0.png", "photos/moss/1.png", "-k", 3, "--json")
    first, second = map(json.loads, result.out.splitlines())
    assert (first["query"], len(second["hits"])) == ("photos/sky/0.png", 3)
    path = str(indexed / "sky/0.png")
    assert (
        first["hits"][0].items() >= {"id": path, "uri": path, "label": "sky", "distance": 0}.items()
    )


def test_info_shows_the_collections_and_the_last_runs_failures(indexed):
    (indexed / "sky/empty.jpg").touch()
    assert run("reindex").json["failed"] == 1
    about = run("info", "--json").json
    assert about["images"] == about["descriptors"]["lbp"]["count"] == 24
    assert about["descriptors"]["lbp"]["size"] == 256
    assert "empty.jpg" in run("info").out


def test_a_manifest_indexes_as_its_folder_does(indexed):
    assert run("manifest", "photos", "--out", "shards", "--shard-size", 10).code == 0
    assert run("index", "shards", "--descriptors", "lbp,hsv", "--name", "listed").code == 0
    answers = [
        [(hit["uri"], hit["label"]) for hit in run(*command).json["hits"]]
        for name in ("images", "listed")
        for command in [("search", "photos/sky/0.png", "--json", "--name", name)]
    ]
    assert answers[0] == answers[1]


def test_control_characters_do_not_reach_the_terminal(indexed):
    save_picture(indexed / "\x1b[31mred\n" / "a.png", 0)
    (indexed / "\x1b]0;title\x07.png").touch()
    results = [run("index", "photos"), run("search", "photos/sky/0.png", "-k", 99), run("info")]
    for result in results:
        assert "\\x1b" in result.out + result.err
        assert "\x1b" not in result.out + result.err


@pytest.mark.parametrize(
    "command",
    [
        "info",
        "search a.jpg",
        "evaluate",
        "classify",
        "duplicates",
        "export x",
        "remove x",
        "reindex",
    ],
)
def test_without_an_index_a_command_says_so_and_creates_nothing(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = run(*command.split())
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "lookalike index" in result.err
    assert not os.listdir()


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("index photos --descriptors lpb", 2, "Did you mean 'lbp'"),
        ("index photos --descriptors moments:family=zernik", 2, "Did you mean 'zernike'"),
        ("index photos --distances chi", 2, "Did you mean 'chi2'"),
        ("index photos --descriptors hu --distances chi2", 2, "does not suit hu"),
        ("index photos --workers 0", 2, "--workers must be"),
        ("index photos --shards 2", 2, "need a Qdrant server"),
        ("index photos --store localhost:6333", 2, "http://"),
        ("index absent", 1, "absent"),
        ("index photos --store photos/sky/0.png", 1, "Cannot use the store"),
    ],
)
def test_a_mistake_gets_a_sentence_and_leaves_nothing(photos, monkeypatch, command, code, message):
    monkeypatch.chdir(photos.parent)
    result = run(*command.split())
    assert (result.code, result.out) == (code, "")
    assert message in result.err
    assert os.listdir() == ["photos"]


def test_a_read_only_store_gets_a_sentence(indexed):
    shutil.copytree(".lookalike", "frozen")
    if subprocess.run(
        ["mount", "--bind", "-o", "ro", "frozen", "frozen"], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a folder read-only")
    try:
        results = [
            run(*command, "--store", "frozen") for command in (["info"], ["index", "photos"])
        ]
    finally:
        subprocess.run(["umount", "frozen"], check=True)
    for result in results:
        assert (result.code, result.err.count("\n")) == (1, 1)
        assert "read-only" in result.err
