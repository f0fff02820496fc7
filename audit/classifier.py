"""What the other images say of each image's label: kernel ridge regression, leaving one out.

Each class is a target of 1 for its images and 0 for the rest. The kernel, exp(-distance), is taken
against a sample of landmarks (Nyström's method), so time grows linearly with the images. An
image's scores without its own help have a closed form, (fitted - leverage · target) / (1 -
leverage), so nothing is trained twice. scikit-learn has that only for all images in memory at once.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from .dataset import NONE, members_of
from .embedding import blocks, squared_distances

SMALLEST_CLASS = 3
MOST_CLASSES = 4096

_LANDMARKS = 1024
_RIDGE = 0.2
_JITTER = 1e-3
_SHARPENINGS = np.geomspace(2, 200, 25)
_ERROR_RATES = (0.03, 0.06, 0.12, 0.24)
"""The shares of wrong labels that are considered. The least keeps a few from being overlooked."""


class Votes(NamedTuple):
    """One value for each image. An image that was not judged has NaN as `support` and `doubt`."""

    support: Floats
    """Its score for its own class, as a share of the median in that class."""
    rival: Array
    """The other class that scores highest."""
    rival_score: Floats
    """About 1 for an image that is typical of the rival, and 0 for one unlike it."""
    doubt: Floats
    """The probability that its label is wrong."""


def cross_validate(points: Array, labels: Array) -> Votes:
    """Judge the images whose label is not `NONE`, in the largest classes that are large enough."""
    unknown = np.full(len(labels), np.nan, np.float32)
    votes = Votes(unknown, np.full(len(labels), NONE), unknown.copy(), unknown.copy())
    sizes = np.bincount(labels[labels != NONE])
    classes = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    classes = classes[sizes[classes] > 0]
    if len(classes) < 2 or sizes.max() < SMALLEST_CLASS:
        return votes
    rows = np.flatnonzero(np.isin(labels, classes))
    targets = np.searchsorted(classes, labels)
    model = _Ridge(points, rows, targets, len(classes))

    sample = blocks(rows)[0]
    sharpening, error_rate = _calibrate(model.left_out(sample), targets[sample])
    for block in blocks(rows):
        scores, own = model.left_out(block), (np.arange(len(block)), targets[block])
        believed = _softmax(scores * sharpening, targets[block])
        right, wrong = _likelihoods(believed, error_rate, len(classes))
        votes.doubt[block], votes.support[block] = wrong / (right + wrong), scores[own]
        scores[own] = -np.inf
        votes.rival[block] = classes[scores.argmax(axis=1)]
        votes.rival_score[block] = scores.max(axis=1)

    usuals = np.full(len(sizes), np.nan, np.float32)
    for members in members_of(labels):
        usual = usuals[labels[members[0]]] = np.median(votes.support[members])
        if len(members) >= SMALLEST_CLASS and usual > 0:
            votes.support[members] /= usual
        else:  # A class whose images do not resemble each other says nothing of any of them.
            votes.support[members] = votes.doubt[members] = np.nan
    votes.rival_score[rows] /= usuals[votes.rival[rows]].clip(min=0.3)
    return votes


class _Ridge:
    def __init__(self, points: Array, rows: Array, targets: Array, classes: int) -> None:
        self._points, self._targets = points, targets
        landmarks = points[rows[:_LANDMARKS]].astype(np.float32)
        # Halfway to whitening, the small components count, and their noise does not prevail.
        variances = landmarks.var(axis=0)
        self._scales = (variances + 0.3 * variances.mean() + 1e-12) ** -0.25
        usual = np.median(squared_distances(*[landmarks * self._scales] * 2))
        self._scales /= np.sqrt(usual or 1)
        self._landmarks = landmarks * self._scales

        count = len(landmarks)
        normal = _RIDGE * (self._kernel(rows[:count]) + _JITTER * np.eye(count))
        sums = np.zeros((classes, count))
        for block in blocks(rows):
            by_class = block[np.argsort(targets[block], kind="stable")]
            kernel = self._kernel(by_class).astype(float)
            normal += kernel.T @ kernel
            present, starts = np.unique(targets[by_class], return_index=True)
            sums[present] += np.add.reduceat(kernel, starts)
        root = np.linalg.inv(np.linalg.cholesky(normal)).T
        self._root, self._weights = root.astype(np.float32), (sums @ root).T.astype(np.float32)

    def left_out(self, rows: Array) -> Floats:
        """Return the (rows, classes) scores, each row's from all the other images."""
        features = self._kernel(rows) @ self._root
        leverage = np.einsum("ij,ij->i", features, features).clip(max=0.999)
        scores = features @ self._weights
        scores[np.arange(len(rows)), self._targets[rows]] -= leverage
        return scores / (1 - leverage[:, None])

    def _kernel(self, rows: Array) -> Floats:
        values = squared_distances(self._points[rows] * self._scales, self._landmarks)
        np.sqrt(values, out=values)
        return np.exp(np.negative(values, out=values), out=values)


def _calibrate(scores: Floats, targets: Array) -> tuple[float, float]:
    """The sharpening and the share of wrong labels under which the given labels are likeliest."""
    fits = {}
    for sharpening in _SHARPENINGS.tolist():
        believed = _softmax(scores * sharpening, targets)
        for rate in _ERROR_RATES:
            right, wrong = _likelihoods(believed, rate, scores.shape[1])
            fits[sharpening, rate] = np.log(right + wrong).sum()
    return max(fits, key=fits.__getitem__)


def _softmax(scores: Floats, targets: Array) -> Floats:
    """The probability that each image is of the class that it is labelled with."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds[np.arange(len(odds)), targets] / odds.sum(axis=1)


def _likelihoods(believed: Floats, error_rate: float, classes: int) -> tuple[Floats, Floats]:
    """The probabilities of each image's getting its label rightly, and by a random error."""
    return (1 - error_rate) * believed, error_rate / (classes - 1) * (1 - believed)
