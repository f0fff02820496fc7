"""Images that are far from the others, and that their label does not explain.

There are two ways to be far. An image may be *alone*, far from its nearest three. Or it may be
*remote*, far from the nearest twentieth of the collection, as a few strays of one kind are although
they have each other.
"""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array, Floats
from ..classifier import Votes
from ..dataset import NONE, Dataset, members_of
from ..embedding import blocks, squared_distances
from ..findings import Flag, rows_of

FEWEST_IMAGES = 20

_REFERENCES = 2048
_NEAREST = 3
_NEARBY_SHARE = 0.05
_RADIUS = 1
"""The root mean square of the images' distances from their mean, as `embed` scales them."""


def find_outliers(data: Dataset, points: Array, votes: Votes, among: Array) -> Iterator[Flag]:
    """Flag the outliers `among` some images."""
    rows = np.flatnonzero(among & ~np.isnan(points[:, 0]))
    if len(rows) < FEWEST_IMAGES:
        return
    alone, remote, reach = np.full((3, len(data)), np.nan, np.float32)
    nearest, reach[rows] = _distances(points, rows)
    alone[rows], remote[rows] = _deviations(nearest), _deviations(reach[rows])

    # A whole class may be somewhat far from the rest, unless it is far smaller than the others.
    classes = members_of(np.where(among, data.labels.codes, NONE))
    usual_size = np.median([len(each) for each in classes] or 0)
    established = np.zeros(len(data.labels.names) + 1, bool)
    for members in classes:
        if len(members) >= max(usual_size / 2, 5):
            established[data.labels.codes[members[0]]] = True
            remote[members] -= np.median(remote[members]).clip(0, 6)

    # The less its label speaks for an image, the less far it need be. NaN is no label to judge.
    support, rival = votes.support, np.nan_to_num(votes.rival_score)
    unsupported = support < 0.25
    far = (remote > 4) & (reach > _RADIUS)
    far |= ~(support >= 0.5) & ((remote > 3.5) | (alone > 5))
    far |= (support < 0.6) & (remote > 3) & (reach > _RADIUS)
    far |= unsupported & ((remote > 2.5) | (alone > 3) & (rival < 0.6))
    far |= (support < 0.15) & (alone > 0.8) & (rival < 0.45)
    if (vouched_for := (support >= 0.5) & ~np.isnan(remote)).any():
        far |= unsupported & (remote > max(np.quantile(remote[vouched_for], 0.995), 1.5))
    # One that is typical of another class only has the wrong label.
    far &= ~((rival > 0.9) & (votes.doubt > 0.5) & established[votes.rival])
    for row in rows_of(far):
        deviations = max(alone[row], remote[row])
        others = "its nearest neighbours" if alone[row] > remote[row] else "the collection"
        reason = f"It is {deviations:.1f} standard deviations further from {others} than is usual"
        reason += ", and unlike the others of its label." if unsupported[row] else "."
        yield Flag(row, "outlier", deviations / (deviations + 2), reason)


def _distances(points: Array, rows: Array) -> Floats:
    """Each image's mean distance to its nearest few in a sample, and to the edge of the nearby."""
    references = points[rows[:_REFERENCES]].astype(np.float32)
    nearby = max(_NEAREST, round(_NEARBY_SHARE * len(references)))
    found = []
    for block in blocks(rows, _REFERENCES):
        squares = squared_distances(points[block].astype(np.float32), references)
        if not found:
            np.fill_diagonal(squares, np.inf)
        squares.partition(nearby - 1, axis=1)
        nearest = np.sqrt(np.sort(squares[:, :nearby], axis=1))
        found.append([nearest[:, :_NEAREST].mean(axis=1), nearest[:, -1].copy()])
    return np.hstack(found)


def _deviations(distances: Floats) -> Floats:
    """Standard scores by the median and its absolute deviation, which outliers hardly move."""
    median = np.median(distances)
    deviation = 1.48 * np.median(np.abs(distances - median))
    # Where all are about equally far apart, a slight excess is no sign of anything.
    return (distances - median) / max(deviation, 0.03 * median, 0.05)
