"""The classifiers. Each learns from some images' vectors and predicts the classes of others.

None has a parameter that is tuned, and none is ever given the classes of the images it predicts.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array, Floats
from ...core.errors import UsageError, unknown
from ...search.ranking.scoring import Scorer
from ...store.gallery import Vectors

MAX_SVM_CLASSES = 1000

PENALTY = 10.0
"""The SVM's C."""

# Added to every variance of standardised features. Without it, a bin that is always empty in one
# class vetoes that class.
_VARIANCE_FLOOR = 0.1


class Examples:
    """Images to learn from. Their distances are computed once, for all the folds."""

    def __init__(self, scorer: Scorer, vectors: Vectors) -> None:
        self.scorer, self.vectors = scorer, vectors

    @cached_property
    def distances(self) -> Floats:
        """The matrix of distances between every two examples."""
        return self.scorer.among(self.vectors)

    def select(self, rows: Array) -> Vectors:
        """Return the vectors of the examples in these rows."""
        return [matrix[rows] for matrix in self.vectors]


@dataclass(frozen=True)
class Training:
    """The examples that one classifier may see."""

    examples: Examples
    rows: Array
    classes: Array
    """The class number of each of `rows`."""
    neighbors: int

    def distances_from(self, unseen: Vectors) -> Floats:
        """Return the (unseen, rows) matrix."""
        return self.examples.scorer.pairwise(unseen, self.examples.select(self.rows))


Predict = Callable[[Vectors], Array]


def train(classifier: str, training: Training) -> Predict:
    """Return the function from vectors to class numbers."""
    classes = np.unique(training.classes)
    if len(classes) == 1:
        return lambda unseen: classes.repeat(len(unseen[0]))
    with warnings.catch_warnings():
        # scikit-learn takes many small classes for a regression target given by mistake. Here they
        # are usual, as with one class for each product.
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        return CLASSIFIERS[classifier](training)


def require_classifier(name: str) -> None:
    """Refuse an unknown classifier."""
    if name not in CLASSIFIERS:
        raise unknown("classifier", name, CLASSIFIERS)


def _svm(training: Training) -> Predict:
    if (count := len(np.unique(training.classes))) > MAX_SVM_CLASSES:
        raise UsageError(
            f"The SVM trains one model for each pair of classes, and takes at most "
            f"{MAX_SVM_CLASSES:,} classes, not {count:,}. Choose knn."
        )
    distances = training.examples.distances[np.ix_(training.rows, training.rows)]
    predict = train_svm(distances, training.classes)
    return lambda unseen: predict(training.distances_from(unseen))


def train_svm(
    distances: Floats, classes: Array, penalty: float = PENALTY
) -> Callable[[Floats], Array]:
    """Train one against one, with the kernel exp(−d / the mean d between training images).

    The result predicts classes from an (unseen, training) matrix of distances. Both matrices are
    overwritten by their kernels, which halves the memory needed.
    """
    from sklearn.svm import SVC

    width = np.float32(distances.mean(dtype=np.float64) or 1)

    def kernel(distances: Floats) -> Floats:
        return np.exp(np.divide(distances, -width, out=distances), out=distances)

    model = SVC(C=penalty, kernel="precomputed").fit(kernel(distances), classes)
    return lambda unseen: model.predict(kernel(unseen))


def _bayes(training: Training) -> Predict:
    """Gaussian naive Bayes on standardised features, taking square roots of non-negative ones."""
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    kinds = [part.collection.descriptor.values for part in training.examples.scorer.parts]

    def features(vectors: Vectors) -> Floats:
        return np.hstack(
            [
                np.sqrt(matrix) if kind in ("histogram", "positive") else matrix
                for matrix, kind in zip(vectors, kinds, strict=True)
            ]
        )

    seen = features(training.examples.select(training.rows))
    if (seen == seen[0]).all():
        return lambda unseen: np.full(len(unseen[0]), np.bincount(training.classes).argmax())
    model = make_pipeline(StandardScaler(), GaussianNB(var_smoothing=_VARIANCE_FLOOR))
    model.fit(seen, training.classes)
    return lambda unseen: model.predict(features(unseen))


def _knn(training: Training) -> Predict:
    """The nearest images vote, each with the inverse of its distance."""
    count = min(training.neighbors, len(training.rows))

    # KNeighborsClassifier would need the distances among all training images, and uses none.
    def predict(unseen: Vectors) -> Array:
        distances = training.distances_from(unseen)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        weights = 1 / np.take_along_axis(distances, nearest, axis=1).clip(1e-20)
        ballots = zip(training.classes[nearest], weights, strict=True)
        return np.array([np.bincount(classes, votes).argmax() for classes, votes in ballots])

    return predict


CLASSIFIERS: dict[str, Callable[[Training], Predict]] = {"svm": _svm, "bayes": _bayes, "knn": _knn}
