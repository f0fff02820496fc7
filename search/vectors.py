"""A query that is a descriptor's values, and not a picture."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats
from ..core.errors import UsageError
from ..descriptors.specs import canonical_spec
from ..store.collection import Collection
from ..store.index import Index


@dataclass(frozen=True, eq=False)
class Vector:
    """Values to search by, as `Searcher.describe` returns them or as a table's column has them.

    Args:
        values: One descriptor's, or a mapping from each descriptor that is searched to its own.

    Example:
        `searcher.search(Vector(histogram), descriptors="hsv")`
    """

    values: ArrayLike | Mapping[str, ArrayLike]

    def for_collections(self, collections: list[Collection]) -> list[Floats]:
        """Return a row of checked values for each collection."""
        specs = [each.spec for each in collections]
        if isinstance(self.values, Mapping):
            given = {canonical_spec(spec): values for spec, values in self.values.items()}
        elif len(specs) == 1:
            given = {specs[0]: self.values}
        else:
            raise UsageError(
                f"This search fuses {', '.join(specs)}. Say whose the vector is with "
                "descriptors=, or give Vector a mapping with values for each."
            )
        if missing := [spec for spec in specs if spec not in given]:
            raise UsageError(f"The Vector has no values for {missing[0]}, which is being searched.")
        return [_checked(given[each.spec], each) for each in collections]


def refuse_bare_vector(index: Index, array: Array) -> None:
    """Refuse an array that would be taken for a picture, and is plainly one or more vectors."""
    sizes = {info.size for info in index.catalog.live.collections.values()}
    floats, long_sides = array.dtype.kind == "f", [side for side in array.shape if side > 1]
    plain = array.ndim == 1
    if array.ndim == 2 and len(long_sides) == 1:
        plain = floats or long_sides[0] in sizes
    elif array.ndim == 2 and floats and array.shape[1] in sizes:
        # Rows that each sum to one, or have unit length, are histograms or embeddings.
        plain = any(np.allclose(np.linalg.norm(array, order, 1), 1, atol=1e-3) for order in (1, 2))
    if plain:
        raise UsageError(
            f"An array of shape {array.shape} is not taken for a picture. To search by a "
            "descriptor's values, wrap each row in lookalike.search.Vector."
        )


def _checked(values: ArrayLike, collection: Collection) -> Floats:
    spec, size = collection.spec, collection.info.size
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(values, np.float32)
    except (TypeError, ValueError):
        raise UsageError(f"A Vector for {spec} holds {size:,} numbers, and nothing else.") from None
    if vector.size != size or size not in vector.shape:
        raise UsageError(f"A Vector for {spec} has {size:,} values, not the shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise UsageError(f"The Vector for {spec} has a value that is not finite.")
    kind = collection.descriptor.values
    if kind in ("histogram", "positive") and vector.min() < 0:
        raise UsageError(f"A Vector for {spec} cannot have negative values.")
    # Some distances are computed by a shortcut that holds only for vectors of the usual scale.
    if kind == "unit" and abs(np.linalg.norm(vector) - 1) > 0.01:
        raise UsageError(f"A Vector for {spec} has length 1, as the indexed ones do.")
    for indexed in collection.sample(1) if kind == "histogram" else ():
        if abs(vector.sum() - (total := indexed.sum())) > 0.01:
            raise UsageError(f"A Vector for {spec} sums to {total:.0f}, as the indexed ones do.")
    return collection.as_stored(vector.reshape(1, size))[0]
