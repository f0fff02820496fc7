"""Folders as people have them."""

import json
import os
from pathlib import Path

import pytest

from lookalike.core.errors import SourceError
from lookalike.core.reading.files import read_bytes
from support.command import run
from support.encoding import encoded
from support.listings import listed, rows
from support.pictures import labelled_folder, picture, save_picture

ODD_NAMES = [
    "a b",
    "café",
    "🙂",
    "[1]*?",
    "100%25",
    "a#b",
    "new\nline\x1b[2J",
    os.fsdecode(b"\xe9"),
]


def touch(folder, *names, content=b""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def names(location, **options):
    return [name for name, _, _ in rows(location, **options)]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOOKALIKE_STORE", raising=False)


def index(*arguments):
    return run("index", *arguments, "--descriptors", "lbp", "--json")


def test_the_label_is_the_first_folder(tmp_path):
    touch(tmp_path, "top.JPG", "cats/2024/june/a.Png", "cats/b.heic")
    assert rows(".") == [
        ("top.JPG", None, {"folder": ""}),
        ("b.heic", "cats", {"folder": "cats"}),
        ("a.Png", "cats", {"folder": "cats/2024/june"}),
    ]


def test_hidden_system_and_other_files_are_left_out(tmp_path, caplog):
    png = encoded(picture(0))
    touch(
        tmp_path,
        "._a.jpg",
        ".git/a.png",
        "@eaDir/a.jpg",
        "__MACOSX/a.jpg",
        "kept/a.png",
        content=png,
    )
    touch(tmp_path, "no extension", "wrong.dat", "1.PSD", "2.psd", content=png)
    touch(tmp_path, "README", "notes.txt", content=b"text")
    os.mkfifo(tmp_path / "pipe")
    assert names(".", skip=["kept"]) == ["no extension", "wrong.dat"]
    assert "not supported: 2 .psd" in caplog.text


def test_links_are_followed_and_loops_are_not(tmp_path):
    touch(tmp_path, "photos/cats/a.png", "elsewhere/b.png", "beside/c.png", "loose.png")
    links = {
        "cats/up": "..",
        "out": "..",
        "loop": "loop",
        "again": "cats",
        "dogs": "../elsewhere",
        "cats/d.png": "../../loose.png",
    }
    for name, target in links.items():
        (tmp_path / "photos" / name).symlink_to(target)
    assert [row[:2] for row in rows("photos")] == [
        ("a.png", "cats"),
        ("b.png", "dogs"),
        ("loose.png", "cats"),
    ]


def test_a_link_to_an_unmounted_disk_is_not_an_empty_folder(tmp_path):
    touch(tmp_path, "a.png")
    (tmp_path / "archive").symlink_to("disk/photos")
    assert "the link leads nowhere" in listed(".").unlisted[0].cause


def test_globs_unless_the_name_exists(tmp_path):
    touch(tmp_path, "a/1.png", "a/2.jpg", "a/deep/3.png", "b/4.png", "[ab]/5.png")
    assert names("a/*.png") == ["1.png"]
    assert names("a/**/*.png") == ["1.png", "3.png"]
    assert names("[ab]") == ["5.png"]
    assert names("a/2.jpg") == ["2.jpg"]
    for missing in ("c", "a/*.gif", "c/*.png"):
        with pytest.raises(SourceError, match="does not exist"):
            listed(missing)


def test_odd_names_are_indexed_and_found():
    paths = [
        save_picture(Path("photos", name, f"{name}.png"), seed)
        for seed, name in enumerate(ODD_NAMES)
    ]
    assert index("photos").json["added"] == len(paths)
    assert index("photos").json["unchanged"] == len(paths)
    lines = run("search", *paths, "--json").out.splitlines()
    nearest = [json.loads(line)["hits"][0] for line in lines]
    assert [read_bytes(hit["uri"]) for hit in nearest] == [path.read_bytes() for path in paths]
    assert "\x1b[2J" not in run("search", paths[0]).out


def test_each_image_is_indexed_once_and_follows_a_move():
    photos = labelled_folder(Path("photos"), 2)
    Path("link").symlink_to("photos")
    (photos / "sky" / "copy.png").symlink_to("0.png")
    store = ["--store", "photos/store"]
    sources = ["photos/sky", "photos", "./photos/", "link", photos.resolve()]
    assert index(*sources, *store).json["added"] == 6
    moved = (photos / "moss" / "0.png").rename(photos / "sky" / "moved.png")
    summary = index("link", *store).json
    assert [summary[key] for key in ("added", "moved", "unchanged", "failed")] == [0, 1, 5, 0]
    hits = run("search", moved, "--json", *store).json["hits"]
    assert (hits[0]["uri"], hits[0]["label"]) == (str(moved.resolve()), "sky")
    assert len(hits) == 6 and not any(hit["uri"].endswith("moss/0.png") for hit in hits)


def test_bad_files_are_reported_one_by_one_and_tried_again():
    photos = labelled_folder(Path("photos"), 1)
    whole = encoded(picture(5), "JPEG")
    for name, content in {"empty.jpg": b"", "page.png": b"<html>", "cut.jpg": whole[:900]}.items():
        (photos / name).write_bytes(content)
    (photos / "dangling.jpg").symlink_to("gone.jpg")
    result = index(photos)
    assert (result.code, result.json["added"], result.json["failed"]) == (0, 3, 4)
    for line in (
        "empty.jpg: the file is empty",
        "page.png: not an image",
        "cut.jpg: the file is truncated",
        "gone.jpg: no such file",
    ):
        assert line in result.err
    (photos / "cut.jpg").write_bytes(whole)
    assert index(photos).json["added"] == 1


def test_an_unreadable_subfolder_is_named_and_keeps_its_images(monkeypatch):
    photos = labelled_folder(Path("photos"), 2)
    index(photos)
    scandir = os.scandir

    def refusing(path):  # Permission bits would not stop root.
        if str(path).endswith("moss"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    save_picture(photos / "sky" / "new.png", 9)
    result = index(photos)
    assert (result.code, result.json["added"], result.json["removed"]) == (1, 1, 0)
    assert "moss: Permission denied" in result.err


def test_every_format_sample_is_indexed_and_orientations_find_the_upright(data):
    summary = index(data / "formats").json
    assert summary["failed"] == 0 and summary["added"] > 200
    folder = data / "formats" / "exif-orientation"
    for name in ("Landscape", "Portrait"):
        hits = run("search", folder / f"{name}_1.jpg", "-k", 9, "--json").json["hits"]
        assert {hit["uri"] for hit in hits} == set(map(str, folder.glob(f"{name}_*")))
