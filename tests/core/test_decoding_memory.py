"""Large pictures take the memory of one, however many threads ask for them."""

import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

from lookalike.core.decoding import decode_tiles, memory, pictures, within_budget
from lookalike.core.errors import ImageError
from support.encoding import encoded
from support.pictures import picture

HUGE = 1 << 30
# The budget is scaled down, so that pictures of 12 megapixels count as huge.
PEAKS = """
import re, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from lookalike.core.decoding import decode, decode_tiles, memory

memory._BUDGET_BYTES = 1 << 25
path, work = sys.argv[1:]

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

before = peak()
kept = [eval(work)]
one = peak()
with ThreadPoolExecutor(6) as pool:
    kept += pool.map(lambda _: eval(work), range(6))
print(one - before, peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("name", "work"),
    [
        ("a.bmp", "decode(path)"),
        ("a.png", "decode(path, 0, (0, 0, 4000, 10))"),
        ("a.jpg", "decode_tiles(path, 500)"),
    ],
)
def test_six_threads_take_little_more_than_one(tmp_path, name, work):
    Image.new("RGB", (4000, 3000), "red").save(tmp_path / name, compress_level=1)
    output = subprocess.check_output([sys.executable, "-c", PEAKS, tmp_path / name, work])
    one, many = map(int, output.split())
    assert many < 2 * one


def test_tiles_on_disk_are_the_same_tiles(monkeypatch):
    data = encoded(picture(0, shape=(96, 128)))
    in_memory = decode_tiles(data, 40, 30)
    monkeypatch.setattr(pictures, "SMALL_BYTES", 0)
    on_disk = decode_tiles(data, 40, 30)
    assert isinstance(on_disk, memory.TilesOnDisk) and len(on_disk) == 6
    for got, expected in zip(
        [*on_disk, on_disk[-1], *on_disk[1:3]],
        [*in_memory, in_memory[-1], *in_memory[1:3]],
        strict=True,
    ):
        assert got[0] == expected[0] and np.array_equal(got[1].array, expected[1].array)


def test_small_work_stays_on_its_thread_and_huge_work_may_nest():
    assert within_budget(1000, threading.get_ident) == threading.get_ident()
    huge = within_budget(HUGE, threading.get_ident)
    assert huge != threading.get_ident()
    for outer in (HUGE, memory.SMALL_BYTES + 1):
        assert within_budget(outer, lambda: within_budget(HUGE, threading.get_ident)) == huge


def test_an_error_reaches_the_caller():
    with pytest.raises(ImageError, match="truncated"):
        pictures.decode(b"P5 9000 9000 255\n")


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_pools_of_its_own():
    within_budget(HUGE, int)
    child = multiprocessing.get_context("fork").Process(target=within_budget, args=(HUGE, int))
    child.start()
    child.join(60)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0
