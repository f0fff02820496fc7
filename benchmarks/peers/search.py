"""The usual fast search: faiss's HNSW on mapped histograms, then the exact distance on a few."""

import faiss
import numpy as np

from lookalike.core.decoding import decode
from lookalike.core.distances import build_metric
from lookalike.descriptors import parse_descriptor

EXACT = {
    "chi2": lambda query, rows: (np.square(rows - query) / (rows + query + 1e-30)).sum(axis=1) / 2,
    "d1": lambda query, rows: (np.abs(rows - query) / (rows + query + 1e-5)).sum(axis=1),
}


class FaissSearch:
    """Holds vectors and graph in memory. It borrows our decoder, descriptor and map."""

    def __init__(self, vectors, descriptor, distance):
        self.vectors, self.exact = vectors, EXACT[distance]
        self.descriptor = parse_descriptor(descriptor)
        self.space = build_metric(distance, "histogram").space

    def build(self):
        """Build a graph with the M and ef_construct that Qdrant is given."""
        metric = faiss.METRIC_L2 if self.space.metric == "euclid" else faiss.METRIC_L1
        self.graph = faiss.IndexHNSWFlat(self.vectors.shape[1], self.space.graph.m, metric)
        self.graph.hnsw.efConstruction = self.space.graph.ef_construct
        self.graph.add(self.space.forward(self.vectors))

    def search(self, image, ef, candidates):
        """Return the distances of the ten nearest."""
        query = self.descriptor.describe(decode(image)).astype(np.float32)
        self.graph.hnsw.efSearch = ef
        rows = self.graph.search(self.space.forward(query[None]), candidates)[1][0]
        return np.sort(self.exact(query, self.vectors[rows]))[:10]
