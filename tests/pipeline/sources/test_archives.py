"""Tar and zip archives, read in place."""

import gzip
import shutil
import struct
import tarfile
import threading
import tracemalloc
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import webdataset

from lookalike.core.decoding import thumbnail
from lookalike.core.errors import ReadError, SourceError
from lookalike.core.reading import files
from lookalike.core.reading.archives import Archive
from lookalike.core.reading.files import read_bytes, read_many
from lookalike.pipeline.planning import guards
from lookalike.pipeline.summary import IncompleteRunError
from support.archives import PACKERS, tarred, zipped
from support.encoding import encoded
from support.indexes import counts
from support.listings import listed
from support.pictures import picture
from support.s3 import serving_bucket
from support.tables import write_table

pytestmark = pytest.mark.usefixtures("here")
both = pytest.mark.parametrize("kind", PACKERS)

IMAGES = [encoded(picture(seed, shape=(16, 16))) for seed in range(6)]


def write(name, members):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(PACKERS[name[-3:]](members))
    return name


def numbered(images, start=0):
    return {f"{number}.png": image for number, image in enumerate(images, start)}


def test_shards_of_the_webdataset_library(caplog):
    Path("set").mkdir()
    for split, numbers in {"train": range(4), "test": range(4, 6)}.items():
        with webdataset.ShardWriter(f"set/{split}-%06d.tar", maxcount=3, verbose=0) as shards:
            for key, number in enumerate(numbers):
                sample = {"png": IMAGES[number], "cls": number % 2, "txt": f"caption {number}"}
                more = {"json": {"width": number, "tags": ["a", "b"]}, "npy": np.zeros(2)}
                shards.write({"__key__": f"{key:04}", **sample, **more})
    found = listed("set")
    assert not (found.failures or found.unlisted)
    assert {read_bytes(row.uri): (row.label, row.metadata) for row in found.rows} == {
        IMAGES[number]: (
            str(number % 2),
            {
                "key": f"{number % 4:04}",
                "split": "train" if number < 4 else "test",
                "txt": f"caption {number}",
                "width": number,
                "tags": ["a", "b"],
            },
        )
        for number in range(6)
    }
    assert len(caplog.records) == 1 and "'npy'" in caplog.text


def test_img2datasets_tars_are_read_in_place_of_their_lists():
    annotation = b'{"key": "01", "url": "u", "status": "success", "error_message": null}'
    write("set/00000.tar", {"01.jpg": IMAGES[0], "01.json": annotation})
    write_table("set/00000.parquet", key=["01"], url=["u"], status=["success"], error_message=[""])
    assert [(row.id, read_bytes(row.uri)) for row in listed("set").rows] == [("01", IMAGES[0])]


def test_one_of_a_samples_images_can_be_chosen():
    write("0.tar", {"a.png": IMAGES[0], "a.mask.png": IMAGES[1], "a.cls": b"3"})
    assert [row.label for row in listed("0.tar").rows] == ["3", "3"]
    assert [read_bytes(row.uri) for row in listed("0.tar", uri_column="png").rows] == IMAGES[:1]
    with pytest.raises(SourceError, match=r"only of 'mask\.png', 'png'"):
        listed("0.tar", uri_column="jpg")


@both
@pytest.mark.parametrize(
    "expected",
    [
        {"cat/0.png": ("cat", None), "dog/old/1.png": ("dog", None)},
        {"./pets/cat/0.png": ("cat", None), "./pets/dog/1.png": ("dog", None)},
        {"cat/0.png": ("cat", None)},
        {"pets/train/cat/0.png": ("cat", "train"), "pets/val/dog/1.png": ("dog", "validation")},
    ],
    ids=" ".join,
)
def test_folders_in_an_archive_are_classes_and_splits(kind, expected):
    ignored = dict.fromkeys(["__MACOSX/cat/0.png", "cat/._0.png", ".git/1.png", "README"], b"x")
    found = listed(write(f"all.{kind}", dict.fromkeys(expected, IMAGES[0]) | ignored))
    assert [(row.label, row.metadata.get("split")) for row in found.rows] == [*expected.values()]


@both
def test_a_metadata_file_in_an_archive(kind):
    members = {"set/0.png": IMAGES[0], "set/metadata.csv": b"file_name,label,year\n0.png,cat,2024"}
    (row,) = listed(write(f"all.{kind}", members)).rows
    assert (row.label, row.metadata) == ("cat", {"folder": "set", "year": 2024})


@pytest.mark.parametrize("pack", [zipped, tarred, partial(tarred, format=tarfile.GNU_FORMAT)])
def test_any_name_is_read_from_the_archive_and_is_never_a_path(pack, embedded, here):
    names = ["../up.png", f"{here}/absolute.png", "a/../../b.png", "R&D #1 50%?.png", "é🙂.png"]
    members = dict(zip([*names, "long" * 40 + ".png"], IMAGES, strict=True))
    Path("all.zip" if pack is zipped else "all.tar").write_bytes(pack(members))
    assert counts(embedded.index("all.*", "hsv")) == {"added": 6}
    assert {read_bytes(entry.uri) for entry in embedded.entries().values()} == set(IMAGES)
    assert len(list(here.iterdir())) == 1 and not list(here.parent.glob("*.png"))


@both
def test_runs_follow_changes_and_moves_without_decoding(kind, embedded, decoded, monkeypatch):
    write(f"set/0.{kind}", numbered(IMAGES[:3]))
    second = Path(write(f"set/1.{kind}", numbered(IMAGES[3:5], 3)))
    assert counts(embedded.index("set", "hsv", dry_run=True)) == {"added": 5}
    assert counts(embedded.index("set", "hsv")) == {"added": 5}
    decoded.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "__init__", lambda *_: pytest.fail("an archive was opened"))
        assert counts(embedded.index("set", "hsv")) == {"unchanged": 5}

    write(str(second), numbered(IMAGES[2:5], 2))
    write(f"set/0.{kind}", numbered(IMAGES[:2]))
    assert counts(embedded.reindex()).keys() == {"moved", "unchanged"}
    shutil.move("set", "moved")
    assert counts(embedded.index("moved", "hsv")) == {"moved": 5}
    assert not decoded
    write(f"moved/0.{kind}", numbered([IMAGES[0], IMAGES[5]]))
    assert counts(embedded.reindex()) == {"updated": 1, "unchanged": 4}
    assert {read_bytes(e.uri) for e in embedded.entries().values()} == set(IMAGES) - {IMAGES[1]}
    with embedded.searcher() as searcher:
        assert searcher.search(f"moved/1.{kind}#member=4.png", k=1)[0].distance == 0


@pytest.mark.parametrize(("kind", "size"), [("zip", -30), ("tar", 600), ("tar", None)])
def test_an_archive_that_is_cut_short_keeps_its_images(kind, size, embedded):
    archive = Path(write(f"all.{kind}", numbered(IMAGES)))
    embedded.index(archive, "hsv")
    if size is None:
        with tarfile.open(archive) as tar:
            size = tar.getmembers()[3].offset
    archive.write_bytes(archive.read_bytes()[:size])
    with pytest.raises(SourceError, match="damaged or half written"):
        embedded.reindex()
    assert embedded.count() == 6


def test_a_member_that_has_shifted_is_not_mistaken_for_another():
    (row,) = listed(write("all.tar", {"a.png": IMAGES[0]})).rows
    write("all.tar", {"b.png": IMAGES[1], "a.png": IMAGES[0]})
    with pytest.raises(ReadError, match="no longer has the member"):
        read_bytes(row.uri)


def test_a_compressed_tar_is_refused_by_name():
    Path("all.tar.gz").write_bytes(gzip.compress(tarred(numbered(IMAGES))))
    with pytest.raises(SourceError, match="a compressed tar cannot be read in place"):
        listed("all.tar.gz")


@pytest.mark.parametrize("form", ["honest", "understated", "bzip2"])
def test_a_bomb_is_not_expanded(form, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    method = zipfile.ZIP_BZIP2 if form == "bzip2" else zipfile.ZIP_DEFLATED
    content = zipped({"a.png": bytes(8_000_000)}, method)
    if form != "honest":
        content = content.replace(struct.pack("<I", 8_000_000), struct.pack("<I", 1000))
    Path("bomb.zip").write_bytes(content)
    cause = {"honest": "limit of 1,000,000 bytes", "understated": "CRC", "bzip2": "Deflate"}[form]
    tracemalloc.start()
    try:
        with pytest.raises(ReadError, match=cause):
            read_bytes("bomb.zip#member=a.png")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_backup_among_photographs_does_not_take_their_place(caplog):
    write("set/backup_202405.tar", numbered(IMAGES))
    Path("set/a.png").write_bytes(IMAGES[0])
    assert len(listed("set").rows) == 1 and "backup_202405.tar" in caplog.text
    write("set/shard-000000.tar", numbered(IMAGES[:3]))
    Path("set/backup_202405.tar").unlink()
    assert len(listed("set").rows) == 3


def test_a_format_that_is_passed_over_is_named(caplog):
    write("set/more.tar", numbered(IMAGES))
    write_table("set/0.parquet", image=IMAGES[:2])
    assert len(listed("set").rows) == 2 and "those like more.tar" in caplog.text


def test_a_lost_shard_meets_the_guard_on_removals(embedded, monkeypatch):
    monkeypatch.setattr(guards, "_MAX_LOST_IMAGES", 2)
    write("set/0.zip", numbered(IMAGES[:2]))
    lost = Path(write("set/1.tar", numbered(IMAGES[2:])))
    embedded.index("set", "hsv")
    lost.unlink()
    with pytest.raises(IncompleteRunError, match="4 of the 6 images"):
        embedded.reindex()
    assert counts(embedded.reindex(allow_removals=True)) == {"removed": 4, "unchanged": 2}


def test_archives_on_s3_are_read_in_a_few_ranges(embedded):
    noise = np.random.default_rng(0).integers(0, 256, (40, 128, 128, 3), np.uint8)
    images = list(map(encoded, noise))
    with serving_bucket() as bucket:
        for start, (kind, pack) in zip((0, 40), PACKERS.items(), strict=True):
            bucket.put(f"set/all.{kind}", pack(numbered(images, start)))
            uris = [row.uri for row in listed(f"{bucket.url}/set/all.{kind}").rows]
            bucket.reset()
            assert list(read_many(uris, 60)) == images
            assert len(bucket.requests) < 12
            assert thumbnail(uris[7], 32) == thumbnail(images[7], 32)
        assert counts(embedded.index(f"{bucket.url}/set", "hsv")) == {"added": 80}
        bucket.reset()
        assert counts(embedded.reindex()) == {"unchanged": 80}
        assert not any("all." in path for _, path in bucket.requests)


@both
def test_the_secret_of_a_signed_archive_is_not_stored(kind, embedded, here):
    class Guarded(SimpleHTTPRequestHandler):
        def send_head(self):
            return super().send_head() if "0p3ns3sam3" in self.path else self.send_error(403)

        def log_message(self, *_):
            pass

    write(f"all.{kind}", numbered(IMAGES))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=here)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/all.{kind}?X-Amz-Signature=0p3ns3sam3"
        try:
            assert counts(embedded.index(url, "hsv")) == {"added": 6}
            assert counts(embedded.index(f"{url}again", "hsv")) == {"unchanged": 6}
        finally:
            web.shutdown()
    stored = (path for path in Path(embedded.store).rglob("*") if path.is_file())
    assert not any(b"0p3ns3sam3" in path.read_bytes() for path in stored)
