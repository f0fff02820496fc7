"""Images whose label the other images contradict."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from ..classifier import Votes
from ..dataset import Dataset
from ..findings import Flag

_LEAST_DOUBT = 0.05
_MOST_SUPPORT = 0.45
_FALSE_ALARMS = 0.01
"""The share of the images that may be flagged wrongly, going by the classifier's own estimates."""


def find_mislabelled(data: Dataset, votes: Votes, among: Array) -> Iterator[Flag]:
    """Flag the likeliest wrong labels `among` some images."""
    rows = np.flatnonzero(among & (votes.doubt >= _LEAST_DOUBT) & (votes.support < _MOST_SUPPORT))
    rows = rows[np.argsort(-votes.doubt[rows], kind="stable")]
    false_alarms = np.cumsum(1 - votes.doubt[rows])
    for row in rows[false_alarms <= max(1, _FALSE_ALARMS * among.sum())].tolist():
        given, suggested = data.labels.of(row), data.labels.name(int(votes.rival[row]))
        reason = f"It is labelled “{given}”, but looks more like “{suggested}”."
        yield Flag(row, "mislabelled", float(votes.doubt[row]), reason, suggested=suggested)
