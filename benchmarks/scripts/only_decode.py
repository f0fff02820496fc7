"""Decode a folder or Parquet shards on every core, and print the seconds without start-up.

`pillow` decodes as most programs do, `resize` then reduces to 512 pixels, and `lookalike` is the
product's own decoder.
"""

import io
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from lookalike.core.decoding import decode


def pillow(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))


def resize(content):
    picture = Image.open(io.BytesIO(content)).convert("RGB")
    return picture.resize([side * 512 // max(picture.size) for side in picture.size])


def work(piece):
    decoder, path, group = piece
    if group is None:
        decoder(path.read_bytes())
    else:
        for content in pq.ParquetFile(path).read_row_group(group, ["image"])["image"].to_pylist():
            decoder(content)


if __name__ == "__main__":
    decoder = {"pillow": pillow, "resize": resize, "lookalike": decode}[sys.argv[1]]
    folder = Path(sys.argv[2])
    with multiprocessing.get_context("fork").Pool() as pool:
        start = time.perf_counter()
        pieces = [(decoder, path, None) for path in folder.glob("*/*")]
        for path in folder.glob("*.parquet"):
            pieces += [(decoder, path, n) for n in range(pq.read_metadata(path).num_row_groups)]
        pool.map(work, pieces, max(1, len(pieces) // 64))
        print(time.perf_counter() - start)
