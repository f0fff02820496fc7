"""Fitting codebooks and scales, without labels, on the images with the lowest point ids.

Ids are hashes, so that is a random sample which does not depend on the order of work.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np

from ...core import whitening
from ...core.arrays import Array
from ...core.distances import find_distance
from ...core.errors import SourceError
from ...descriptors.base import Descriptor, FittedDescriptor
from ...store.catalog import CollectionInfo, Settings
from ...store.collection import SCALE_PREFIX, Encoding
from ..cluster import Workers
from ..planning.changes import Change
from .extraction import Job, Picture, Skipped, checked_vectors, pictures

REFIT_UP_TO = 10_000
"""An index with more images than this is refitted only when asked to rebuild."""


def sample_size(descriptor: Descriptor, distances: Iterable[str]) -> int:
    """How many images fit a collection well: 0 if there is nothing to fit."""
    own = descriptor.sample_size if isinstance(descriptor, FittedDescriptor) else 0
    whitened = any(find_distance(name).fit for name in distances)
    return max(own, whitening.SAMPLE_SIZE if whitened else 0)


def needs_refit(spec: str, info: CollectionInfo, stored: int, total: int) -> bool:
    """Whether a collection was fitted on too few images, and the index has since grown enough.

    Enough is double that number, or a full sample. `stored` and `total` are the numbers of images
    before and after this run.
    """
    if info.fitted_on is None or stored > REFIT_UP_TO:
        return False
    wanted = sample_size(Encoding(spec, info, {}).descriptor, info.distances)
    return info.fitted_on < wanted and total >= min(2 * info.fitted_on, wanted)


def fit(
    encoding: Encoding, changes: Iterable[Change], settings: Settings, workers: Workers
) -> Encoding:
    """Return a new collection's encoding, with the descriptor's and the distances' state fitted."""
    spec, info, descriptor = encoding.spec, encoding.info, encoding.descriptor
    wanted = sample_size(descriptor, info.distances)
    if not wanted:
        return encoding
    lowest = heapq.nsmallest(wanted, changes, key=attrgetter("key"))
    info = replace(info, fitted_on=len(lowest))
    state = {}

    def collect(take: Callable[[Encoding, Picture], Array], count: int) -> list[Array]:
        sample = lowest[:count]
        # In the order of the listing, since a shard is read forwards.
        chosen = {change.key for change in sample}
        ordered = (change._replace(todo=1) for change in changes if change.key in chosen)
        task = partial(_sample, take, -(-count // max(1, len(sample))))
        job = Job(settings, [Encoding(spec, info, state)])
        arrays: dict[str, Array] = {}
        example = ""
        for _, answer in workers.run(f"Fitting {spec}", task, job, ordered, len(sample)):
            taken, skipped = answer or ({}, [])
            arrays |= taken
            if skipped:
                example = f" {skipped[0].update.uri}: {skipped[0].cause}."
        if not arrays:
            raise SourceError(f"No image could be read to fit {spec} on.{example}")
        return [arrays[key] for key in sorted(arrays)[:count]]

    if isinstance(descriptor, FittedDescriptor):
        state = dict(descriptor.fit(collect(_gather, descriptor.sample_size)))
    if fits := {name: found for name in info.distances if (found := find_distance(name).fit)}:
        vectors = np.stack(collect(_vector, whitening.SAMPLE_SIZE))
        state |= {SCALE_PREFIX + name: fit_scale(vectors) for name, fit_scale in fits.items()}
    return Encoding(spec, info, state)


def _sample(
    take: Callable[[Encoding, Picture], Array], per_image: int, job: Job, changes: Sequence[Change]
) -> tuple[dict[str, Array], list[Skipped]]:
    taken: dict[str, Array] = {}
    skipped: list[Skipped] = []
    for _, tiles in groupby(pictures(job, changes, skipped), lambda picture: picture.image):
        for picture in heapq.nsmallest(per_image, tiles, key=attrgetter("key")):
            try:
                taken[picture.key] = take(job.encodings[0], picture)
            except ValueError as error:
                skipped.append(picture.skipped(str(error)))
    return taken, skipped


def _gather(encoding: Encoding, picture: Picture) -> Array:
    assert isinstance(encoding.descriptor, FittedDescriptor) and picture.pixels
    return encoding.descriptor.gather(picture.pixels)


def _vector(encoding: Encoding, picture: Picture) -> Array:
    return checked_vectors(encoding, [picture])[0]
