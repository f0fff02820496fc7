"""Remembering the folders and shards that the index has as they are, so that a run skips them.

A *mark* names one version of one part. Losing the marks costs time and nothing else.
"""

import numpy as np

from ...core.entries import point_key
from ...store.base import Store
from ...store.catalog import Catalog
from ...store.documents import read_arrays, write_arrays
from ...store.records import digest
from ..sources.rows import Part

Marks = dict[str, dict[int, int]]
"""For each source's id, the tag and mark of every part from which the index may have images."""

UNSETTLED = 0
"""The mark of a part that has to be compared again, as one with an image that failed has."""

HAS_IMAGES = 1
"""The bit that is set in the mark of a part that lists an image."""

_NAME = "settled"


def mark_of(part: Part) -> int:
    """Name this version of a part."""
    return int.from_bytes(digest(part.stamp)) & ~HAS_IMAGES if part.stamp else UNSETTLED


def read_marks(store: Store, catalog: Catalog) -> Marks:
    """Return the marks of the sources that have any."""
    arrays = {} if catalog.unfinished else read_arrays(store, _NAME, catalog.live.documents)
    keys = ((source.id, point_key(source.id)) for source in catalog.sources)
    return {source: dict(arrays[key].tolist()) for source, key in keys if key in arrays}


def write_marks(store: Store, catalog: Catalog, marks: Marks) -> None:
    """Replace all marks."""
    arrays = {point_key(id_): np.array([*each.items()], np.uint64) for id_, each in marks.items()}
    write_arrays(store, _NAME, arrays, catalog.live.documents)


def unsettle(marks: Marks, source: str, part_tag: int) -> None:
    """Have the next run compare one part again."""
    if source in marks:
        marks[source][part_tag] = UNSETTLED
