"""Codebooks: learning words from vectors, and finding each vector's nearest word.

Lloyd's algorithm is written here because scikit-learn's `KMeans` takes 1.6 to 3 times as long on
these samples, and importing it takes longer than any of the fits.
"""

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import kernel, summing_kernel

# Scores are computed this many at a time, so that they are still in the cache when compared.
_SCORES_PER_BLOCK = 1 << 17
_TOLERANCE = 0.001
_LBG_ROUNDS = 100
_LBG_PERTURBATION = 0.01


def nearest_words(vectors: Floats, codebook: Floats) -> Array:
    """Return the row of `codebook` that is nearest to each vector, by Euclidean distance.

    >>> nearest_words(np.float32([[0, 1], [4, 4]]), np.float32([[5, 5], [0, 0]]))
    array([1, 0], dtype=int32)
    """
    # The least ‖v − w‖² is the greatest v·w − ½‖w‖², which is one matrix product.
    half_norms = np.einsum("ij,ij->i", codebook, codebook) / np.float32(2)
    nearest = np.zeros(len(vectors), np.int32)
    step = max(256, _SCORES_PER_BLOCK // len(codebook))
    for start in range(0, len(vectors), step):
        scores = codebook @ vectors[start : start + step].T
        _argmax_rows(scores, half_norms, nearest[start : start + step])
    return nearest


def sample_rows(rows: Array, limit: int) -> Array:
    """Return at most `limit` rows, chosen at random but the same each time."""
    if len(rows) <= limit:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), limit, replace=False)]


def kmeans(vectors: Floats, words: int, rounds: int = 12) -> Floats:
    """Learn `words` words by Lloyd's algorithm, or fewer if fewer vectors are distinct."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    whole_rows = vectors.view(np.dtype((np.void, vectors[0].nbytes))).ravel()
    distinct = np.unique(whole_rows, return_index=True)[1]
    return _lloyd(vectors, vectors[sample_rows(distinct, words)], rounds)[0]


def lbg(vectors: Floats, words: int) -> Floats:
    """Learn `words` words by splitting (Linde, Buzo and Gray, 1980), or fewer as `kmeans` does.

    From the mean, each word w becomes w ± δ, with δ a hundredth of the standard deviations, and
    Lloyd's algorithm runs until the error falls by under 0.1%. The last split takes only as many
    words as are still wanted, those with the largest error first.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    delta = _LBG_PERTURBATION * vectors.std(axis=0)
    codebook, errors = _lloyd(vectors, vectors.mean(axis=0, keepdims=True), 1)
    while (size := len(codebook)) < words:
        worst = np.argsort(-errors, kind="stable")[: words - size]
        split_off = codebook[worst] - delta
        codebook[worst] += delta
        codebook, errors = _lloyd(vectors, np.vstack([codebook, split_off]), _LBG_ROUNDS)
        if len(codebook) <= size:
            break
    return codebook


def _lloyd(vectors: Floats, codebook: Floats, rounds: int) -> tuple[Floats, Array]:
    """Run Lloyd's algorithm. Return the words that are in use, and the squared error of each."""
    previous = np.inf
    while True:
        nearest = nearest_words(vectors, codebook)
        counts = np.bincount(nearest, minlength=len(codebook))
        codebook, errors = _centroids(vectors, nearest, counts)
        total, unused = errors.sum(), np.flatnonzero(counts == 0)
        rounds -= 1
        if not rounds or not total or (previous - total < _TOLERANCE * total and not len(unused)):
            return codebook[counts > 0], np.bincount(nearest, errors, len(counts))[counts > 0]
        if len(unused):
            # Unused words move to the vectors with the largest errors. Taking each error once keeps
            # two words from landing on copies of one vector.
            worst = np.unique(errors, return_index=True)[1][::-1][: len(unused)]
            codebook[unused[: len(worst)]] = vectors[worst]
        previous = total


@kernel
def _argmax_rows(scores: Floats, penalties: Floats, best_rows: Array) -> None:
    """Fill in, for each column, the row whose score less that row's penalty is greatest."""
    best = np.full(scores.shape[1], -np.inf, np.float32)
    for row in range(len(scores)):
        line, penalty = scores[row], penalties[row]
        for i in range(len(best)):
            score = line[i] - penalty
            better = score > best[i]
            best_rows[i] = max(best_rows[i], np.int32(row * better))
            best[i] = score if better else best[i]


@summing_kernel
def _centroids(vectors: Floats, nearest: Array, counts: Array) -> tuple[Floats, Array]:
    """Return each word's mean vector, and each vector's squared distance from its word's."""
    sums = np.zeros((len(counts), vectors.shape[1]))
    for i in range(len(vectors)):
        total, vector = sums[nearest[i]], vectors[i]
        for j in range(len(vector)):
            total[j] += vector[j]
    centroids = np.empty(sums.shape, np.float32)
    for word in range(len(counts)):
        for j in range(sums.shape[1]):
            centroids[word, j] = sums[word, j] / max(counts[word], 1)
    errors = np.empty(len(vectors))
    for i in range(len(vectors)):
        centroid, vector = centroids[nearest[i]], vectors[i]
        error = np.float32(0)
        for j in range(len(vector)):
            error += (vector[j] - centroid[j]) * (vector[j] - centroid[j])
        errors[i] = error
    return centroids, errors
