"""Searcher.duplicates and the command, on folders whose copies are known by construction."""

import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from lookalike.core.errors import StoreError, UsageError
from lookalike.pipeline import index_images
from lookalike.search import Searcher
from lookalike.search.duplicates import grouping, holdings, memory
from lookalike.search.duplicates.proposing import candidates
from lookalike.store.records import Record
from support.command import run
from support.copies import indexed, names, photograph
from support.encoding import encoded

EDITS = {
    "re-encoded": lambda picture: picture,
    "resized": lambda picture: picture.resize((192, 144)),
    "grey": ImageOps.grayscale,
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "framed": lambda picture: ImageOps.pad(picture, (240, 240)),
    "trimmed": lambda picture: picture.crop((34, 0, 240, 180)),
    "framed, mirrored": lambda picture: ImageOps.expand(ImageOps.flip(picture), 17, "red"),
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Ten strangers, and under each of two labels a photograph with every edit."""
    pictures = {f"other/{seed}.png": photograph(seed) for seed in range(10)}
    for label, picture in [("a", photograph(100)), ("b", photograph(101))]:
        pictures |= {f"{label}/{name}.jpg": edit(picture) for name, edit in EDITS.items()}
        pictures |= {f"{label}/{name}.png": picture for name in ("original", "original copy")}
    pictures["other/leak.jpg"] = photograph(100).resize((200, 150))
    pictures["other/crop.png"] = photograph(101).crop((20, 20, 180, 140))
    folder = tmp_path_factory.mktemp("mixed").resolve()
    with indexed(folder, pictures) as searcher:
        yield searcher, folder


@pytest.fixture
def compared(monkeypatch):
    """Has an item for each comparison of two files' pixels."""
    calls, compare = [], grouping.compare
    monkeypatch.setattr(grouping, "compare", lambda *a: calls.append(1) or compare(*a))
    return calls


def relations(group):
    return {hit.uri.partition("photos/")[2]: hit.relation for hit in group}


def expected(label):
    edits = {f"{label}/{name}.jpg": name for name in EDITS}
    return edits | {f"{label}/original.png": None, f"{label}/original copy.png": "identical"}


def test_every_edit_is_grouped_under_its_original_and_named(mixed):
    first, second = mixed[0].duplicates()
    assert relations(first) == expected("a") | {"other/leak.jpg": "resized"}
    assert relations(second) == expected("b")
    assert first[0].reason.startswith("complete, in colour, larger, unframed")
    for hit in first:
        with Image.open(hit.uri) as picture:
            assert (hit.size, hit.bytes) == (picture.size, os.path.getsize(hit.uri))
    assert [hit.copy_of for hit in first] == [None] + [first[0].key] * (len(first) - 1)
    assert [hit.distance for hit in first] == sorted(hit.distance for hit in first)


def test_a_threshold_leaves_out_the_further_copies(mixed):
    assert [len(group) for group in mixed[0].duplicates(threshold=0)] == [2, 2]
    for threshold in -0.1, 5, float("nan"):
        with pytest.raises(UsageError, match="from 0 to 1"):
            mixed[0].duplicates(threshold=threshold)


def test_a_filter_applies_to_every_member_and_the_command_says_so(mixed):
    result = run("duplicates", "--where", "label=a", "--json", "--store", mixed[1] / "store")
    [group] = result.json
    assert {hit["label"] for hit in group} == {"a"}
    assert ["relation" in hit for hit in group] == [False] + [True] * (len(EDITS) + 1)
    assert "Only the images with label=a were compared" in result.err


def test_between_two_parts(mixed):
    searcher, folder = mixed
    [group] = searcher.duplicates(between=("label=other", {"label": "a"}))
    assert relations(group) == expected("a") | {"other/leak.jpg": "resized"}
    result = run("duplicates", "--between", "label=a", "label=b", "--store", folder / "store")
    assert (result.code, result.out) == (0, "")
    for wrong in "label=a", ["label=a"], ("label=a", None):
        with pytest.raises(UsageError, match="two filters"):
            searcher.duplicates(between=wrong)


def test_related_pictures_are_added_but_stay_on_the_keep_list(mixed, tmp_path):
    _, folder = mixed
    options = "--keep-list", tmp_path / "keep.txt", "--html", tmp_path / "groups.html"
    result = run("duplicates", "--related", *options, "--store", folder / "store")
    [line] = [line.split() for line in result.out.splitlines() if "crop.png" in line]
    assert line[:3] == ["related", "cropped", "160x120"]
    kept = ["a/original", "b/original", *(f"other/{name}" for name in [*range(10), "crop"])]
    lines = (tmp_path / "keep.txt").read_text().splitlines()
    assert lines == [f"{folder}/photos/{name}.png" for name in kept]
    assert "Keep: complete" in (tmp_path / "groups.html").read_text()


@pytest.mark.parametrize("descriptors", ["thumbnail", "hsv"])
def test_a_lesser_index_gives_safe_groups_and_says_what_to_add(tmp_path, descriptors, caplog):
    marked = photograph(1)
    ImageDraw.Draw(marked).point((50, 50), "white")
    pictures = {"a.png": photograph(1), "b.bmp": photograph(1), "c.png": marked}
    with indexed(tmp_path, pictures, descriptors) as searcher:
        assert list(map(sorted, names(searcher.duplicates()))) == [["a.png", "b.bmp"]]
    assert "lookalike reindex --descriptors keypoints" in caplog.text


def test_no_chain_joins_what_differs_and_no_member_shows_more_than_its_keeper(tmp_path):
    red, blue = photograph(2), photograph(2)
    for picture, colour in (red, (200, 70, 70)), (blue, (70, 110, 205)):  # Equally bright.
        ImageDraw.Draw(picture).rectangle((100, 80, 120, 100), colour)
    pictures = {"red.png": red, "blue.png": blue, "grey.png": red.convert("L")}
    pictures |= {f"view-{x}.png": photograph(3).crop((x, 0, x + 225, 180)) for x in (0, 15)}
    pictures |= {f"steps-{x}.png": photograph(4).crop((x, 0, 240, 180)) for x in (0, 30, 58)}
    with indexed(tmp_path, pictures) as searcher:
        colours, steps = names(searcher.duplicates())
    assert colours in (["red.png", "grey.png"], ["blue.png", "grey.png"])
    assert steps == ["steps-0.png", "steps-30.png"]


def test_each_of_several_variants_gets_its_own_copy(tmp_path):
    pictures = {}
    for number in range(8):
        variant = photograph(6, (120, 90))
        ImageDraw.Draw(variant).text((50, 40), str(number), "white", stroke_width=1, stroke_fill=0)
        pictures |= {f"{number}.png": variant, f"{number}.jpg": variant.convert("L")}
    with indexed(tmp_path, pictures) as searcher:
        assert names(searcher.duplicates()) == [[f"{n}.png", f"{n}.jpg"] for n in range(8)]


def test_many_copies_of_one_picture_are_one_group(tmp_path):
    picture = photograph(5, (96, 72))
    pictures = {f"{q}.jpg": encoded(picture, "JPEG", quality=q) for q in range(60, 100)}
    pictures |= {f"same-{number}.png": encoded(picture) for number in range(60)}
    with indexed(tmp_path, pictures) as searcher:
        [group] = names(searcher.duplicates())
    assert (group[0], len(group)) == ("same-0.png", 100)


def test_files_that_have_gone_or_changed_are_in_no_group(tmp_path, caplog):
    pictures = {f"{n}.{kind}": photograph(n) for n in range(3) for kind in ("png", "jpg")}
    pictures |= {
        "3.png": photograph(3),
        "3 copy.png": photograph(3),
        "0 small.jpg": photograph(0).reduce(2),
    }
    with indexed(tmp_path, pictures) as searcher:
        assert len(searcher.duplicates()) == 4
        (tmp_path / "photos/0.png").unlink()
        photograph(9).save(tmp_path / "photos/1.jpg")
        photograph(9).save(tmp_path / "photos/3 copy.png")
        os.utime(tmp_path / "photos/2.png")
        assert names(searcher.duplicates()) == [["0.jpg", "0 small.jpg"], ["2.png", "2.jpg"]]
    assert "are in no group: 3. The first is" in caplog.text


def test_one_file_under_several_names_is_not_its_own_copy(tmp_path, caplog):
    photograph(0).save(tmp_path / "a.png")
    os.link(tmp_path / "a.png", tmp_path / "hard.png")
    os.symlink(tmp_path / "a.png", tmp_path / "soft.png")
    paths = ["a.png", "a.png", "hard.png", "soft.png"]
    rows = {"id": list("wxyz"), "path": paths, "split": ["train", "test", "test", "test"]}
    pq.write_table(pa.table(rows), tmp_path / "list.parquet")
    index_images(tmp_path / "list.parquet", tmp_path / "store", descriptors="thumbnail")
    with Searcher(tmp_path / "store") as searcher:
        assert searcher.snapshot().count() > 1
        assert searcher.duplicates(between=("split=train", "split=test")) == []
    assert "listed in both parts, which makes no group: 1" in caplog.text


def test_after_a_small_change_only_the_change_is_compared(tmp_path, compared, monkeypatch):
    monkeypatch.setattr(memory, "_LOOKUP_COST", 5)
    monkeypatch.setattr(candidates, "_SHORTLIST", 2)
    pictures = {f"{n}.{kind}": photograph(n) for n in range(6) for kind in ("png", "jpg")}
    with indexed(tmp_path, pictures | {"lone.png": photograph(7)}) as searcher:
        before = searcher.duplicates()
        compared.clear()
        assert (searcher.duplicates(), compared) == (before, [])
    shutil.move(tmp_path / "photos/0.png", tmp_path / "photos/moved.png")
    with indexed(tmp_path, {"new.jpg": EDITS["framed, mirrored"](photograph(7))}) as searcher:
        after = names(searcher.duplicates())
    assert after == [*names(before)[1:], ["lone.png", "new.jpg"], ["moved.png", "0.jpg"]]
    assert len(compared) == 1


def test_a_store_that_refuses_writes_still_answers(tmp_path, monkeypatch):
    def refuse(*_):
        raise StoreError("The key may only read.")

    with indexed(tmp_path, {"a.png": photograph(0), "a.jpg": photograph(0)}) as searcher:
        monkeypatch.setattr(memory, "write_arrays", refuse)
        assert names(searcher.duplicates()) == [["a.png", "a.jpg"]]


def test_pictures_in_a_shard_are_read_in_one_sweep(tmp_path, monkeypatch):
    images = [encoded(photograph(n % 3), name) for n, name in enumerate(["PNG", "JPEG"] * 3)]
    pq.write_table(pa.table({"id": list("abcdef"), "image": images}), tmp_path / "shard.parquet")
    index_images(tmp_path / "shard.parquet", tmp_path / "store", descriptors="thumbnail")
    monkeypatch.setattr(holdings, "read_bytes", None)
    with Searcher(tmp_path / "store") as searcher:
        assert ["".join(hit.id for hit in g) for g in searcher.duplicates()] == ["ad", "cf", "eb"]


def test_an_index_without_hashes_is_compared_by_its_pixels(tmp_path, monkeypatch):
    def unhashed(cls, fields):
        return read(fields)._replace(content=None, picture=None)

    read = Record.from_json
    pictures = {"a.png": photograph(0), "b.png": photograph(0), "c.jpg": photograph(0)}
    with indexed(tmp_path, pictures, "thumbnail") as searcher:
        monkeypatch.setattr(Record, "from_json", classmethod(unhashed))
        [group] = searcher.duplicates()
        assert [hit.relation for hit in group] == [None, "identical", "re-encoded"]
        photograph(1).save(tmp_path / "photos/b.png")
        assert names(searcher.duplicates()) == [["a.png", "c.jpg"]]


def test_odd_shapes_and_blanks(tmp_path):
    pictures = {
        f"{c}.png": Image.new("RGB", (40, 30), c) for c in ("black", "white", "grey", "red")
    }
    pictures["red-dot.png"] = Image.new("RGB", (1, 1), "red")
    for size in (1, 1), (300, 1), (2, 300), (9, 7):
        name = "x".join(map(str, size))
        pictures |= {f"{name}.{kind}": photograph(size[0]).resize(size) for kind in ("png", "bmp")}
    with indexed(tmp_path, pictures) as searcher:
        found = sorted({name.partition(".")[0] for name in g} for g in names(searcher.duplicates()))
    assert found == [{"1x1"}, {"2x300"}, {"300x1"}, {"9x7"}, {"red", "red-dot"}]
