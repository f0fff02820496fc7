"""The usual way to match: RootSIFT from OpenCV, the `asmk` package, and RANSAC on the best few."""

import cv2
import numpy as np
from asmk.asmk_method import ASMKMethod

from lookalike.core.chunks import chunks
from lookalike.core.decoding import decode
from lookalike.core.threads import in_parallel

WORDS = 16_384
_TRAINED_ON = 1000
_VERIFIED = 20
_LEAST_INLIERS = 12
_PARAMETERS = {
    "index": {"gpu_id": None},
    "train_codebook": {"codebook": {"size": WORDS}},
    "build_ivf": {
        "kernel": {"binary": True},
        "ivf": {"use_idf": False},
        "quantize": {"multiple_assignment": 1},
        "aggregate": {},
    },
    "query_ivf": {
        "quantize": {"multiple_assignment": 5},
        "aggregate": {},
        "search": {"topk": _VERIFIED},
        "similarity": {"similarity_threshold": 0.0, "alpha": 3.0},
    },
}


def _sift(grey, count):
    points, descriptors = cv2.SIFT_create(count).detectAndCompute(grey, None)
    if not points:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8)
    return cv2.KeyPoint_convert(points), descriptors.astype(np.uint8)


def _of_file(path):
    return _sift(decode(path).grey, 500)


def _root(descriptors):
    return np.sqrt(descriptors / np.maximum(descriptors.sum(1, np.float32, keepdims=True), 1))


class SiftIndex:
    """Keeps everything in memory, and stores nothing."""

    def __init__(self, paths):
        """Learn the codebook, which is not counted as indexing."""
        self.paths, self.features = paths, []
        sample = in_parallel(_of_file, paths[:: max(1, len(paths) // _TRAINED_ON)])
        descriptors = _root(np.concatenate([descriptors for _, descriptors in sample]))
        self.method = ASMKMethod.initialize_untrained(_PARAMETERS).train_codebook(descriptors)

    def build(self):
        builder = self.method.create_ivf_builder()
        for batch in chunks(in_parallel(_of_file, self.paths), 500):
            numbers = len(self.features) + np.arange(len(batch))
            numbers = np.repeat(numbers, [len(points) for points, _ in batch])
            builder.add(_root(np.concatenate([descriptors for _, descriptors in batch])), numbers)
            self.features += batch
        self.method = self.method.add_ivf_builder(builder)

    def match(self, image):
        """Return the best verified path, or None. SIFT needs the mirror image asked as well."""
        grey = decode(image, 1024).grey
        found = [*self._verified(grey), *self._verified(np.ascontiguousarray(grey[:, ::-1]))]
        inliers, number = max(found, default=(0, 0))
        return self.paths[number] if inliers >= _LEAST_INLIERS else None

    def _verified(self, grey):
        points, descriptors = _sift(grey, 1000)
        if len(points) < _LEAST_INLIERS:
            return
        query = _root(descriptors)
        for number in self.method.query_ivf(query, np.zeros(len(query), int))[2][0].tolist():
            their_points, theirs = self.features[number]
            if len(theirs) < _LEAST_INLIERS:
                continue
            # The squared distance between unit vectors is 2 − 2·cos. Lowe's ratio is 0.8.
            squared = 2 - 2 * _root(theirs) @ query.T
            two = np.partition(squared, 1, axis=1)
            kept = np.flatnonzero(two[:, 0] < 0.8**2 * two[:, 1])
            nearest, first = np.unique(squared[kept].argmin(1), return_index=True)
            if len(nearest) >= _LEAST_INLIERS:
                pairs = points[nearest], their_points[kept[first]]
                homography, inliers = cv2.findHomography(*pairs, cv2.RANSAC, 5, maxIters=500)
                if homography is not None:
                    yield int(inliers.sum()), number
