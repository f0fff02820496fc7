"""A disk that is not mounted loses nothing."""

import shutil
import subprocess

import pytest

from lookalike.core.errors import LookalikeError
from lookalike.pipeline import remove_images
from support.indexes import counts
from support.pictures import labelled_folder, save_picture


@pytest.mark.parametrize("size", [1, 3])
def test_a_list_whose_files_have_all_gone_loses_nothing(embedded, tmp_path, size):
    paths = [save_picture(tmp_path / f"disk/{number}.png", number) for number in range(size)]
    (listed := tmp_path / "list.csv").write_text("\n".join(map(str, paths)))
    embedded.index(listed)
    (tmp_path / "disk").rename(tmp_path / "away")
    for _ in range(2):
        with pytest.raises(LookalikeError, match=f"None of the {size} images.*--allow-removals"):
            embedded.reindex()
    assert embedded.count() == size
    (tmp_path / "away").rename(tmp_path / "disk")
    assert counts(embedded.reindex()) == {"unchanged": size}
    shutil.rmtree(tmp_path / "disk")
    assert embedded.reindex(allow_removals=True).removed == size


def test_an_empty_folder_is_cleared_in_the_way_that_is_offered(embedded, tmp_path):
    path = save_picture(tmp_path.resolve() / "disk/a.png", 0)
    embedded.index(path.parent)
    path.unlink()
    with pytest.raises(LookalikeError, match=f"`lookalike remove {path.parent}`") as raised:
        embedded.reindex()
    assert "--allow-removals" not in str(raised.value)
    assert remove_images(path.parent, embedded.store) == 1


@pytest.mark.parametrize("left_behind", ["nothing", "an empty folder"])
def test_a_copy_elsewhere_takes_nothing_from_an_absent_source(
    embedded, photos, tmp_path, left_behind
):
    embedded.index(photos)
    shutil.copytree(photos / "sky", tmp_path / "backup")
    photos.rename(tmp_path / "away")
    if left_behind != "nothing":
        photos.mkdir()
    assert counts(embedded.index(tmp_path / "backup")) == {"added": 8}
    assert embedded.count() == 32


@pytest.fixture
def disk(photos):
    """A subfolder of `photos` that is a mount point, and a function that unmounts it."""
    (point := photos / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", point], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    labelled_folder(point, 1, seed=1)
    yield lambda: subprocess.run(["umount", "--lazy", point], check=True)
    subprocess.run(["umount", "--lazy", point], capture_output=True)


@pytest.mark.parametrize("kind", ["folder", "list"])
def test_a_subfolder_that_was_a_mount_point_loses_nothing(embedded, photos, disk, tmp_path, kind):
    (listed := tmp_path / "list.csv").write_text("\n".join(map(str, photos.rglob("*.png"))))
    embedded.index(photos if kind == "folder" else listed)
    (photos / "disk/sky/0.png").unlink()
    assert embedded.reindex().removed == 1
    disk()
    (photos / "sky/0.png").unlink()
    for _ in range(2):
        with pytest.raises(LookalikeError, match=r"disk, so its 2 images.*--allow-removals"):
            embedded.reindex()
        assert embedded.count() == 25
    assert embedded.reindex(allow_removals=True).removed == 2
    assert embedded.reindex().removed == 0


def test_an_ordinary_subfolder_that_is_emptied_loses_its_images(embedded, photos):
    embedded.index(photos)
    for path in (photos / "sky").iterdir():
        path.unlink()
    assert counts(embedded.reindex()) == {"removed": 8, "unchanged": 16}


@pytest.mark.parametrize("rebuild", [False, True])
def test_files_that_have_all_gone_bad_stay_until_allowed(embedded, photos, tmp_path, rebuild):
    others = labelled_folder(tmp_path / "others", 1, seed=1)
    embedded.index([photos, others])
    for path in others.rglob("*.png"):
        path.write_bytes(b"")
    with pytest.raises(LookalikeError, match=r"3 of the 3 images.*--allow-removals"):
        embedded.reindex(rebuild=rebuild)
    assert embedded.count() == 27
    assert embedded.reindex(rebuild=rebuild, allow_removals=True).removed == 3
    assert embedded.count() == 24
