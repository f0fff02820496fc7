"""A map of the collection: its clusters, and a sample laid out so that like lies beside like."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from ..core.entries import Entry
from ..core.progress import Progress
from ..store.index import Index
from .dataset import Dataset, members_of, read_dataset
from .embedding import blocks, embed, squared_distances

MOST_CLUSTERS = 12

_MOST_CELLS = 384
_WIDTH_TO_HEIGHT = 1.5
_FITTED_ON = 8192
_EXAMPLES = 6


class Cluster(NamedTuple):
    """Images that resemble each other."""

    images: int
    labels: list[tuple[str, int]]
    """Its three commonest labels, with their counts."""
    examples: list[Entry]
    """Its most typical images."""


class Cell(NamedTuple):
    """One image on the map."""

    image: Entry
    cluster: int
    """Its place in `Map.clusters`."""


class Map(NamedTuple):
    """The clusters of all the images, largest first, and a random sample of them on a grid."""

    images: int
    clusters: list[Cluster]
    columns: int
    cells: list[Cell]
    """Row by row."""


def map_index(index: Index) -> Map:
    """Map a whole index."""
    data = read_dataset(index, None, quiet := Progress(False))
    return draw_map(data, embed(data, quiet))


def draw_map(data: Dataset, points: Array) -> Map:
    """Cluster by k-means, place a sample by t-SNE, and move each to a cell of its own."""
    rows = np.flatnonzero(~np.isnan(points[:, 0]))
    if not len(rows):
        return Map(0, [], 1, [])
    centres = _centres(points[rows[:_FITTED_ON]].astype(np.float32))
    nearest, distances = np.full(len(data), -1), np.zeros(len(data), np.float32)
    for block in blocks(rows):
        squares = squared_distances(points[block].astype(np.float32), centres)
        nearest[block], distances[block] = squares.argmin(axis=1), squares.min(axis=1)
    clusters = []
    for number, members in enumerate(sorted(members_of(nearest), key=len, reverse=True)):
        nearest[members] = number
        typical = members[np.argsort(distances[members], kind="stable")[:_EXAMPLES]].tolist()
        entries = data.entries(typical)
        labels = Counter(filter(None, map(data.labels.name, data.labels.codes[members].tolist())))
        examples = [entries[row] for row in typical if row in entries]
        clusters.append(Cluster(len(members), labels.most_common(3), examples))

    shown = rows[:_MOST_CELLS].tolist()
    columns = int(np.ceil(np.sqrt(_WIDTH_TO_HEIGHT * len(shown))))
    places, entries = _places(points[shown].astype(np.float32), columns), data.entries(shown)
    cells = [
        Cell(entries[row], int(nearest[row]))
        for _, row in sorted(zip(places, shown, strict=True))
        if row in entries
    ]
    return Map(len(rows), clusters, columns, cells)


def _centres(sample: Floats) -> Floats:
    from sklearn.cluster import KMeans

    distinct = len(np.unique(sample.round(2), axis=0))
    count = min(round(np.sqrt(len(sample) / 2)), MOST_CLUSTERS, distinct)
    return KMeans(count, n_init=3, random_state=0).fit(sample).cluster_centers_  # pyright: ignore[reportArgumentType]


def _places(sample: Floats, columns: int) -> list[int]:
    """The number of each image's cell, counting row by row."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.manifold import TSNE

    count = len(sample)
    if len(np.unique(sample.round(2), axis=0)) < 4:
        return list(range(count))
    layout = TSNE(perplexity=min(30, (count - 1) / 3), max_iter=500, random_state=0)
    found = layout.fit_transform(sample)
    grid = np.column_stack(np.divmod(np.arange(count), columns)[::-1])
    found = (found - found.mean(axis=0)) / (found.std(axis=0) + 1e-9) * grid.std(axis=0)
    costs = squared_distances(found, (grid - grid.mean(axis=0)).astype(np.float32))
    return linear_sum_assignment(costs)[1].tolist()
