"""Filters on what an image's own file says: its size, format and date."""

from pathlib import Path

import pytest
from PIL import Image

from lookalike.core.errors import UsageError
from lookalike.pipeline import Writer, export_index
from support.indexes import Place
from support.pictures import picture, save_picture


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "pictures"
    save_picture(folder / "wide.png", 1, shape=(20, 90))
    save_picture(folder / "square.webp", 2, shape=(40, 40))
    exif = Image.Exif()
    exif[0x0112] = 6  # Turned by a quarter.
    exif.get_ifd(0x8769)[0x9003] = "2024:05:31 12:00:00"
    Image.fromarray(picture(3, shape=(30, 70))).save(folder / "turned.jpg", exif=exif)
    return folder


def kept(place, where):
    with place.searcher() as searcher:
        return {Path(hit.id).stem for hit in searcher.search(picture(0), where=where)}


def test_each_key_follows_the_file(place, folder, tmp_path):
    place.index(folder, "hsv")
    expected = {
        "width>=40": {"wide", "square"},
        "height=41..": {"turned"},
        f"bytes={(folder / 'wide.png').stat().st_size}": {"wide"},
        "format=jpg,WEBP": {"turned", "square"},
        "format!=png": {"turned", "square"},
        "taken=2024-05-31": {"turned"},
        "taken<2024-05-31": set(),
    }
    assert {where: kept(place, where) for where in expected} == expected
    with pytest.raises(UsageError, match="Unknown format 'jepg'"):
        kept(place, "format=jepg")

    save_picture(folder / "wide.png", 1, shape=(20, 10))
    place.reindex()
    with Writer(place.store, place.name) as writer:
        writer.add(picture(4, shape=(9, 11)), id="upload")
    restored = Place(str(tmp_path / "restored"))
    restored.index(export_index(tmp_path / "export", place.store, name=place.name)[0], None)
    assert kept(place, "width<20") == kept(restored, "width<20") == {"wide", "upload"}


def test_a_column_keeps_its_name(tmp_path, folder):
    (folder / "list.csv").write_text("path,Width,format\nwide.png,1,poster\nsquare.webp,2,card\n")
    place = Place(str(tmp_path / "store"))
    place.index(folder / "list.csv", "hsv")
    assert kept(place, "width=1") == kept(place, "picture.width=90") == {"wide"}
    assert kept(place, "format=card") == kept(place, "picture.format=webp") == {"square"}
    assert {"Width", "picture.width", "height"} <= set(place.info()["filter_keys"])
