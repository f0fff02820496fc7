"""The script that one would write without Lookalike: Dask, scikit-image and Qdrant's local mode."""

import sys
from pathlib import Path

import dask.bag
import numpy as np
from distributed import Client
from PIL import Image
from qdrant_client import QdrantClient, models
from skimage.feature import local_binary_pattern


def histogram(path):
    codes = local_binary_pattern(np.asarray(Image.open(path).convert("L")), 8, 1)
    return np.bincount(codes.astype(np.uint8).ravel(), minlength=256) / codes.size


if __name__ == "__main__":
    folder, store = sys.argv[1:]
    paths = sorted(Path(folder).glob("*/*"))
    with Client(threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        vectors = dask.bag.from_sequence(paths, partition_size=100).map(histogram).compute()
    qdrant = QdrantClient(path=store)
    qdrant.create_collection("lbp", models.VectorParams(size=256, distance=models.Distance.EUCLID))
    payloads = [{"uri": str(path), "label": path.parent.name} for path in paths]
    qdrant.upload_collection("lbp", np.array(vectors), payloads, range(len(paths)), batch_size=256)
    qdrant.close()
