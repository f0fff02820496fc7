"""Descriptors and distances, on one core."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from lookalike.core.decoding import decode
from lookalike.core.distances import DISTANCES, build_metric
from lookalike.core.pixels import Pixels
from lookalike.core.threads import single_threaded_libraries
from lookalike.descriptors import FittedDescriptor, describe, parse_descriptor
from lookalike.descriptors.specs import descriptor_class
from lookalike.descriptors.table import DESCRIPTORS, SETS

from .peers import color, learned, shape, texture
from .timing import side_by_side, spelt, times

PEERS = texture.PEERS | color.PEERS | shape.PEERS | learned.PEERS

# SciPy lacks some. For those, its distance with the most similar arithmetic stands in.
SCIPY = {
    "manhattan": "cityblock",
    "intersection": "cityblock",
    "squared-chord": "sqeuclidean",
    "chi2": "canberra",
    "squared-chi2": "canberra",
    "d1": "canberra",
}


def _ready(spec, pictures):
    descriptor = parse_descriptor(spec)
    if isinstance(descriptor, FittedDescriptor):
        return descriptor.with_state(descriptor.fit(list(map(descriptor.gather, pictures))))
    return descriptor


def descriptors(inputs):
    """Per image, over 20 of Wang. Both sides start from decoded pixels, in colour and grey."""
    yield "Descriptor", "Time", "× decoding", "Fastest peer", "Its time", "Speed-up"
    files = [path.read_bytes() for path in sorted(inputs.wang.glob("*/*"))[::50]]
    pictures = list(map(decode, files))

    def over_pictures(function):
        def run():
            for picture in pictures:
                picture._hsv = None
                function(picture)

        return run

    def decode_all():
        return list(map(decode, files))

    classical = [name for name in DESCRIPTORS if not descriptor_class(name).neural]
    with single_threaded_libraries():
        for spec in dict.fromkeys([*classical, *PEERS]):
            peers = PEERS.get(spec, {})
            calls = map(over_pictures, [_ready(spec, pictures).describe, *peers.values()])
            decoding, ours, *theirs = np.array(side_by_side(decode_all, *calls, rounds=3)) / len(
                files
            )
            best, peer = min(zip(theirs, peers, strict=True), default=(0, "none"))
            versus = (spelt(best), times(best / ours)) if peers else ("", "")
            yield f"`{spec}`", spelt(ours), f"{ours / decoding:.1f}", peer, *versus
        for name in ("default", "best"):
            members = [_ready(spec, pictures) for spec in SETS[name]]

            def describe_all(members=members):
                for pixels in (Pixels(picture.array) for picture in pictures):
                    for member in members:
                        member.describe(pixels)

            decoding, ours = np.array(side_by_side(decode_all, describe_all)) / len(files)
            yield f"set `{name}`", spelt(ours), f"{ours / decoding:.1f}", "", "", ""
        yield "decoding", spelt(decoding), "1", "", "", ""


def distances(inputs):
    """All pairs of the 1,000 `lbp` vectors of Wang (200 for SciPy's `mahalanobis`, scaled up)."""
    yield "Distance", "Time", "Peer", "Its time", "Speed-up"
    vectors = np.array([describe(path, "lbp") for path in sorted(inputs.wang.glob("*/*"))])
    with single_threaded_libraries():
        for name, distance in DISTANCES.items():
            fitted = distance.fit and distance.fit(vectors)
            ours = partial(build_metric(name, "histogram", fitted).pairwise, vectors, vectors)
            metric = SCIPY.get(name, name)
            some = vectors[:200] if name == "mahalanobis" else vectors
            more = {"VI": fitted @ fitted.T} if name == "mahalanobis" else {}
            peers = {f"SciPy's `{metric}`": partial(cdist, some, some, metric, **more)}
            if name == "chi2":
                peers["scikit-learn's `additive_chi2_kernel`"] = partial(additive_chi2_kernel, some)
            mine, *others = side_by_side(ours, *peers.values(), rounds=3)
            for peer, theirs in zip(peers, others, strict=True):
                theirs *= (len(vectors) / len(some)) ** 2
                yield f"`{name}`", spelt(mine), peer, spelt(theirs), times(theirs / mine)


PARTS = [descriptors, distances]
