"""Visual words. A word is a hash of a signature's first bits, so there is no vocabulary to fit."""

import numpy as np

from ...core.arrays import Array, Floats
from .features import MIRROR_BITS, Features

_WORD_BITS = 25
# Some patterns of bits are far more common than others. Hashed into fewer words, they fill
# Qdrant's posting lists evenly, and each list has a fixed cost in memory and on disk.
_VOCABULARY_BITS = 19
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_RELIABLE_BITS = 10
_PROBED_BITS = 6
_SUBSETS = (np.arange(1 << _PROBED_BITS) >> np.arange(_PROBED_BITS)[:, None] & 1).astype("f4")


def words_of(signatures: Array) -> Array:
    """Return each signature's word. A keypoint and its mirror image have the same."""
    mask = np.uint64((1 << _WORD_BITS) - 1)
    bits = np.minimum(signatures & mask, (signatures ^ MIRROR_BITS) & mask)
    return (bits * _GOLDEN_RATIO >> np.uint64(64 - _VOCABULARY_BITS)).astype(np.int64)


def query_words(features: Features, count: int) -> tuple[Array, Floats]:
    """Return about `count` words that another copy of a picture is likely to have, with weights.

    This is multi-probe hashing: besides each keypoint's own word, it tries those reached by
    flipping any subset of the keypoint's six least reliable bits. With a bit's log-odds of being
    right taken as l = 2.5 · margin, a probe's cost is its negative log-probability,

        Σ over all bits of log(1 + e^−l)  +  Σ over flipped bits of l  +  the keypoint's own cost

    The cheapest probes are kept, and each has the weight e^(−0.3 · cost).
    """
    if features.margins is None or not len(features):
        return _words_of_stored(features.signatures)
    log_odds = 2.5 * features.margins[:, :_WORD_BITS]
    probed = np.argpartition(log_odds, _PROBED_BITS, axis=1)[:, :_PROBED_BITS]
    unchanged = np.log1p(np.exp(-log_odds)).sum(1) + _keypoint_costs(features)
    costs = (unchanged[:, None] + np.take_along_axis(log_odds, probed, 1) @ _SUBSETS).ravel()
    chosen = np.argpartition(costs, min(count, len(costs) - 1))[:count]
    chosen = chosen[np.argsort(costs[chosen])]
    flips = (np.exp2(probed, dtype=np.float64) @ _SUBSETS).ravel()[chosen].astype(np.uint64)
    probes = features.signatures[chosen >> _PROBED_BITS] ^ flips
    words, first = np.unique(words_of(probes), return_index=True)
    return words, np.exp(-0.3 * costs[chosen[first]]).astype(np.float32)


def _keypoint_costs(features: Features) -> Array:
    """Penalise keypoints that are weak, far from the centre, or repeated (bursty), as in text."""
    weakness = np.log1p(np.arange(len(features)) / 100)
    off_centre = np.square(features.frames[:, :2] / features.size - 0.5).sum(1)
    alike = np.bitwise_count(features.signatures[:, None] ^ features.signatures) <= 15
    return weakness + 2 * off_centre + 1.5 * np.log(np.count_nonzero(alike, axis=1))


def _words_of_stored(signatures: Array) -> tuple[Array, Floats]:
    """Return probes for keypoints from the index, whose margins were not stored.

    Each keypoint gives its own word, and at a lower weight those that differ in one of the later
    bits. The projections are sorted by discriminative power, so those bits flip most often.
    """
    flips = np.append(0, 1 << np.arange(_RELIABLE_BITS, _WORD_BITS)).astype(np.uint64)
    probes = (flips[:, None] ^ signatures).ravel()
    words, first = np.unique(words_of(probes), return_index=True)
    return words, np.where(first < len(signatures), np.float32(1), np.float32(0.6))
