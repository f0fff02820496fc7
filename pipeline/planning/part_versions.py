"""The version of each folder and table file that is fully indexed, so that a run can skip it.

A version is a hash of the part's stamp. They are only a cache: without them, every part is
compared.
"""

import numpy as np

from ...core.entries import point_key
from ...store.base import Store
from ...store.catalog import Catalog
from ...store.documents import read_arrays, write_arrays
from ...store.records import digest
from ..sources.rows import Part

PartVersions = dict[str, dict[int, int]]
"""By source id and part tag, the version of each part that the index may have images from."""

UNKNOWN = 0
"""The version of a part that has to be compared again, such as one with an image that failed."""

HAS_IMAGES = 1
"""The lowest bit of a version, which is set if the part lists any image."""

_DOCUMENT = "settled"


def version_of(part: Part) -> int:
    """Return a part's present version, without `HAS_IMAGES`."""
    return int.from_bytes(digest(part.stamp)) & ~HAS_IMAGES if part.stamp else UNKNOWN


def read_versions(store: Store, catalog: Catalog) -> PartVersions:
    """Return the stored versions. After an interrupted run, none can be trusted."""
    arrays = {} if catalog.unfinished else read_arrays(store, _DOCUMENT, catalog.live.documents)
    keys = ((source.id, point_key(source.id)) for source in catalog.sources)
    return {source: dict(arrays[key].tolist()) for source, key in keys if key in arrays}


def write_versions(store: Store, catalog: Catalog, versions: PartVersions) -> None:
    """Replace the stored versions."""
    arrays = {
        point_key(id_): np.array([*each.items()], np.uint64) for id_, each in versions.items()
    }
    write_arrays(store, _DOCUMENT, arrays, catalog.live.documents)


def invalidate(versions: PartVersions, source: str, part_tag: int) -> None:
    """Have the next run compare one part again."""
    if source in versions:
        versions[source][part_tag] = UNKNOWN
