"""Indexing into a server with a process pool and the bare client.

It borrows our decoder, descriptor and maps, and stores the same two vectors with a path and a
label. It keeps no records, hashes or measures.
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import httpx
import numpy as np
from qdrant_client import QdrantClient, models

from lookalike.core.decoding import decode
from lookalike.core.distances import build_metric
from lookalike.descriptors import parse_descriptor

BATCH = 256
LBP = parse_descriptor("lbp")
SPACES = [build_metric(distance, "histogram").space for distance in LBP.distances]


def connect(url):
    """A client with the settings that are quickest on loopback."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return QdrantClient(url, check_compatibility=False, cloud_inference=True, limits=limits)


def start_worker(url):
    global client
    client = connect(url)


def upload(first, paths):
    vectors = np.array([LBP.describe(decode(path)) for path in paths], np.float32)
    batch = models.Batch.model_construct(
        ids=list(range(first, first + len(paths))),
        vectors={space.name: space.forward(vectors).tolist() for space in SPACES},
        payloads=[{"uri": str(path), "label": path.parent.name} for path in paths],
    )
    client.upsert("bare", batch)


if __name__ == "__main__":
    folder, url = sys.argv[1:]
    paths = sorted(Path(folder).glob("*/*"))
    config = {
        space.name: models.VectorParams(size=LBP.size, distance=space.metric.title())
        for space in SPACES
    }
    connect(url).create_collection("bare", config)
    batches = [(first, paths[first : first + BATCH]) for first in range(0, len(paths), BATCH)]
    with Pool(initializer=start_worker, initargs=[url]) as pool:
        pool.starmap(upload, batches, chunksize=1)
        pool.close()
        pool.join()
