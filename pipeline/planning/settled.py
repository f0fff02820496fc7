"""Remembering the folders and shards that the index has as they are, so that a run skips them.

A *mark* names one version of one part. Losing the marks costs time and nothing else.
"""

from collections.abc import Mapping

import numpy as np

from ...core.entries import point_key
from ...store.base import Store
from ...store.catalog import Catalog
from ...store.documents import erase_arrays, read_arrays, write_arrays
from ...store.records import digest
from ..sources.rows import Part

UNSETTLED = 0
"""A mark that no part has. Among a source's, it says that the marks do not cover all its images."""
HAS_IMAGES = 1
"""The bit that is set in the mark of a part that lists an image."""

_NAME = "settled"


def mark_of(part: Part) -> int:
    """Name this version of a part."""
    if not part.stamp:
        return UNSETTLED
    return int.from_bytes(digest(f"{part.name}\0{part.stamp}")) & ~HAS_IMAGES


def read_marks(store: Store, catalog: Catalog) -> dict[str, set[int]]:
    """Return the marks of each source that has any, by its id."""
    arrays = {} if catalog.unfinished else read_arrays(store, _NAME, catalog.live.documents)
    keys = ((source.id, point_key(source.id)) for source in catalog.sources)
    return {source: set(arrays[key].tolist()) for source, key in keys if key in arrays}


def write_marks(store: Store, catalog: Catalog, marks: Mapping[str, set[int]]) -> None:
    """Replace all marks."""
    arrays = {point_key(id_): np.array(sorted(found), np.uint64) for id_, found in marks.items()}
    write_arrays(store, _NAME, arrays, catalog.live.documents)


def forget_marks(store: Store, catalog: Catalog) -> None:
    """Have the next run compare everything."""
    erase_arrays(store, _NAME, catalog.live.documents)
