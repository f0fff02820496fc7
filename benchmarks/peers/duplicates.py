"""The usual way to find copies: Meta's PDQ hash of every file, and a range search in faiss.

    python benchmarks/peers/duplicates.py FOLDER...

It prints the pairs of paths as JSON. It needs `pip install pdqhash faiss-cpu`.
"""

import json
import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pdqhash
from PIL import Image

MOST_BITS = 31
"""The distance within which PDQ's authors count two hashes as a match."""


def _hash(path):
    with Image.open(path) as picture:
        return np.packbits(pdqhash.compute(np.asarray(picture.convert("RGB")))[0].astype(np.uint8))


def main(folders):
    paths = [str(path) for each in folders for path in Path(each).rglob("*") if path.is_file()]
    with Pool() as pool:
        hashes = np.array(pool.map(_hash, paths, 64))
    import faiss  # Its threads must not start before the workers are forked.

    index = faiss.IndexBinaryFlat(256)
    index.add(hashes)
    ends, _, seconds = index.range_search(hashes, MOST_BITS + 1)
    firsts = np.repeat(np.arange(len(paths)), np.diff(ends).astype(int))
    pairs = zip(firsts[firsts < seconds], seconds[firsts < seconds], strict=True)
    print(json.dumps([[paths[first], paths[second]] for first, second in pairs]))


if __name__ == "__main__":
    main(sys.argv[1:])
