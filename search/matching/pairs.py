"""Pairing the keypoints of two pictures, and keeping the pairs that roughly agree on geometry."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Floats
from ...core.compiled import inlined, kernel
from ...descriptors.local.features import MIRROR_BITS, Features

_FARTHEST = 17
"""Signatures that differ in more bits than this are not paired."""

_SEEDS = 48


class Pairs(NamedTuple):
    """Keypoints of an indexed image, each with its counterpart in a query."""

    in_image: Array
    in_query: Array
    distances: Array
    """The number of bits in which the signatures differ."""
    weights: Floats
    """Up to 1, for a pair far closer than the runner-up, which a repeated letter never is."""


def agreeing_pairs(query: Features, image: Features) -> tuple[Pairs, bool]:
    """Return the weightiest pairs that share a scale, turn and shift, and if they are mirrored.

    The tolerance is wide enough for a slanted view, or a solid object seen from elsewhere.
    """
    *pairs, mirrored = _either_way(
        query.frames, query.signatures, image.frames, image.signatures, MIRROR_BITS
    )
    return Pairs(*pairs), mirrored


@kernel
def _either_way(
    query_frames: Floats, query_bits: Array, frames: Floats, bits: Array, mirror_bits: np.uint64
) -> tuple[Array, Array, Array, Floats, bool]:
    plain = _one_way(query_frames, query_bits, frames, bits.copy())
    upside_down = frames.copy()
    upside_down[:, 1], upside_down[:, 3] = -frames[:, 1], -frames[:, 3]
    flipped = _one_way(query_frames, query_bits, upside_down, bits ^ mirror_bits)
    mirrored = flipped[3].sum() > plain[3].sum()
    in_image, in_query, distances, weights = flipped if mirrored else plain
    return in_image, in_query, distances, weights, mirrored


@kernel
def _one_way(
    query_frames: Floats, query_bits: Array, frames: Floats, bits: Array
) -> tuple[Array, Array, Array, Floats]:
    nearest, distances, leads = _nearest(query_frames, query_bits, bits)
    # The most convincing pairs come first, and each of the query's keypoints is used once.
    taken = np.zeros(len(query_bits), np.bool_)
    paired = np.flatnonzero(distances <= _FARTHEST)
    count = 0
    for i in paired[np.argsort(distances[paired] - leads[paired])]:
        if not taken[nearest[i]]:
            taken[nearest[i]] = True
            paired[count] = i
            count += 1
    paired = paired[:count]
    weights = np.minimum((leads[paired] + 1) / 8, 1).astype(np.float32)
    agree = _consensus(frames[paired], query_frames[nearest[paired]], weights)
    kept = paired[agree]
    return kept, nearest[kept], distances[kept], weights[agree]


@kernel
def _nearest(query_frames: Floats, query_bits: Array, bits: Array) -> tuple[Array, Array, Array]:
    """For each signature: the query's nearest, its distance, and its lead over any elsewhere."""
    nearest, distances, leads = np.zeros((3, len(bits)), np.int64)
    xs, ys = query_frames[:, 0].copy(), query_frames[:, 1].copy()
    for i in range(len(bits)):
        # With the distance in the high half and the number in the low, one minimum finds both.
        best = np.uint64(64 << 32)
        for j in range(len(query_bits)):
            best = min(best, bits_set(bits[i] ^ query_bits[j]) << np.uint64(32) | np.uint64(j))
        distances[i], nearest[i] = best >> np.uint64(32), best & np.uint64(0xFFFFFFFF)
        if distances[i] <= _FARTHEST:
            x, y, sigma, _ = query_frames[nearest[i]]
            runner_up = np.uint64(64)
            for j in range(len(query_bits)):
                same_blob = abs(xs[j] - x) + abs(ys[j] - y) <= sigma + sigma
                distance = bits_set(bits[i] ^ query_bits[j]) + np.uint64(64 if same_blob else 0)
                runner_up = min(runner_up, distance)
            leads[i] = np.int64(runner_up) - distances[i]
    return nearest, distances, leads


@inlined
def bits_set(value: np.uint64) -> np.uint64:
    """Count the ones. The compiler recognises this, and uses the processor's own instruction."""
    value -= (value >> np.uint64(1)) & np.uint64(0x5555555555555555)
    twos = np.uint64(0x3333333333333333)
    value = (value & twos) + ((value >> np.uint64(2)) & twos)
    value = (value + (value >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (value * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _consensus(here: Floats, there: Floats, weights: Floats) -> Array:
    """One pair of frames fixes a scale, a turn and a shift. Try the first few, and keep the best.

    Another pair agrees if it is turned within 35° of that, is scaled by 0.6 to 1/0.6 of it, and
    misses its expected place by under 0.4 of its distance from the first.
    """
    zooms, turns = there[:, 2] / here[:, 2], there[:, 3] - here[:, 3]
    cosines, sines = np.cos(turns), np.sin(turns)
    best, best_total = np.zeros(len(here), np.bool_), 0.0
    agree = best.copy()
    for seed in range(min(len(here), _SEEDS)):
        zoom, cos, sin, total = zooms[seed], cosines[seed], sines[seed], 0.0
        for i in range(len(here)):
            agree[i] = False
            if cos * cosines[i] + sin * sines[i] > 0.82 and 0.6 * zoom < zooms[i] < zoom / 0.6:
                x, y = zoom * (here[i, 0] - here[seed, 0]), zoom * (here[i, 1] - here[seed, 1])
                miss_x = there[seed, 0] + cos * x - sin * y - there[i, 0]
                miss_y = there[seed, 1] + sin * x + cos * y - there[i, 1]
                if miss_x**2 + miss_y**2 < 0.4**2 * (x * x + y * y) + (3 * zoom) ** 2:
                    agree[i] = True
                    total += weights[i]
        if total > best_total:
            best, agree, best_total = agree, best, total
    return best
