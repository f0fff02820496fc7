"""Suspects by their keypoints, which outlast any frame, letterbox or trim.

All the index's signatures are sorted, so that nearly equal ones lie side by side. Each such couple
votes for a pair of pictures. A pair with a few votes is a suspect if many of its keypoints agree
on one scale and shift.
"""

import numpy as np

from ....core.arrays import Array, Bytes, Floats
from ....core.compiled import inlined, kernel
from ....core.threads import in_parallel
from ....descriptors.local.features import MIRROR_BITS, Features
from ...matching.pairs import bits_set
from ..placement import FLIPPED_X, FLIPPED_Y, SYMMETRIES, TRANSPOSED, is_mirrored
from .suspects import Suspects, best_of_each, from_codes

_KEPT = 128
"""How many of each picture's best keypoints are used."""
_WINDOW = 6
"""How many of those after it in the sorted order a signature is compared with."""
_VOTING_BITS, _PAIRING_BITS = 10, 14
"""The most bits in which two signatures may differ, to vote and to count as a pair."""
_LEAST_VOTES = 2
_VOTED_PER_PICTURE, _SUSPECTS_PER_PICTURE = 8, 4
_LEAST_INLIERS, _LEAST_INLIER_SHARE = 6, 0.2
_TOLERANCE = 0.012
"""How far from its expected place an inlier may be, in the picture's longer sides."""
_MOST_TURN = 7
"""The most by which directions may disagree, in 256ths of a circle."""
_STEPS_PER_OCTAVE = 32
_CHUNK = 1 << 18
_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def compact(vectors: Floats) -> tuple[Array, Bytes, Array, Array]:
    """Return what `suspects` needs of some pictures: signatures, frames, counts and sizes.

    A frame is four bytes: x and y in 256ths of the picture, log sigma, and the direction.
    """
    signatures = np.zeros((len(vectors), _KEPT), np.uint64)
    frames = np.ones((len(vectors), _KEPT, 4), np.float32)
    counts, sizes = np.empty(len(vectors), np.int64), np.empty((len(vectors), 2))
    for row, features in enumerate(map(Features.unpacked, vectors)):
        counts[row], sizes[row] = (count := min(len(features), _KEPT)), features.size
        signatures[row, :count] = features.signatures[:count]
        frames[row, :count] = features.frames[:count]
    frames[..., :2] *= 256 / sizes[:, None].clip(1)
    frames[..., 2] = np.log2(frames[..., 2]) * _STEPS_PER_OCTAVE
    frames[..., 3] *= 128 / np.pi
    return signatures, frames.clip(0, 255).astype(np.uint8), counts, sizes


def suspects(signatures: Array, frames: Bytes, counts: Array, sizes: Array) -> Suspects:
    """Pair the pictures of which one may be the other, framed or trimmed."""
    codes, votes = np.unique(_votes(signatures, frames, counts), return_counts=True)
    codes, votes = codes[votes >= _LEAST_VOTES], votes[votes >= _LEAST_VOTES]
    codes = codes[best_of_each(*from_codes(codes)[:2], votes, _VOTED_PER_PICTURE)]
    firsts, seconds, symmetries = from_codes(codes)
    boxes, shares = np.zeros((len(codes), 4)), np.zeros(len(codes))

    def fit(start: int) -> None:
        part = slice(start, start + 1024)
        pairs = firsts[part], seconds[part], symmetries[part]
        _fit_pairs(signatures, frames, counts, sizes, *pairs, boxes[part], shares[part])

    list(in_parallel(fit, range(0, len(codes), 1024)))
    agree = shares >= _LEAST_INLIER_SHARE
    found = Suspects(firsts, seconds, symmetries, boxes).chosen(agree)
    return found.chosen(best_of_each(*found[:2], shares[agree], _SUSPECTS_PER_PICTURE))


def _votes(signatures: Array, frames: Bytes, counts: Array) -> Array:
    """Return one of `pair_codes` for each vote."""
    flat, places = signatures.ravel(), np.uint64((1 << signatures.size.bit_length()) - 1)
    keys, filled = np.empty(counts.sum(), np.uint64), 0
    for start in range(0, len(counts), _CHUNK // _KEPT):
        rows, columns = np.nonzero(np.arange(_KEPT) < counts[start : start + _CHUNK // _KEPT, None])
        numbers = ((start + rows) * _KEPT + columns).astype(np.uint64)
        # A signature's lowest bits are its firmest, so they are to decide the order.
        leading = _REVERSED_BYTES[_unmirrored(flat[numbers]).view(np.uint8)].view(">u8")
        keys[filled : (filled := filled + len(numbers))] = leading & ~places | numbers
    keys.sort()

    def vote(start: int) -> Array:
        numbers = (keys[start : start + _CHUNK + _WINDOW] & places).astype(np.int64)
        bits, own_frames = flat.take(numbers), frames.reshape(-1, 4).take(numbers, 0)
        return _neighbours_votes(numbers // _KEPT, _unmirrored(bits), bits, own_frames)

    return np.concatenate([np.empty(0, np.int64), *in_parallel(vote, range(0, len(keys), _CHUNK))])


def _unmirrored(signatures: Array) -> Array:
    """Of each signature and its mirror image, the one in which the first bit to differ is 0."""
    first = MIRROR_BITS & ~(MIRROR_BITS - np.uint64(1))
    return signatures ^ (signatures & first > 0) * MIRROR_BITS


def _directions() -> Array:
    """At [symmetry, direction]: that direction once the picture is laid down."""
    table = np.tile(np.arange(256), (len(SYMMETRIES), 1))
    for symmetry in SYMMETRIES:
        for bit, axis in (TRANSPOSED, 63), (FLIPPED_X, 127), (FLIPPED_Y, 255):
            if symmetry & bit:
                table[symmetry] = (axis - table[symmetry]) % 256
    return table


_DIRECTIONS = _directions()
_MIRRORED = np.array(list(map(is_mirrored, SYMMETRIES)))


@inlined
def _point_alike(first: int, second: int, symmetry: int) -> bool:
    return (_DIRECTIONS[symmetry, second] - first + _MOST_TURN) & 255 <= 2 * _MOST_TURN


@kernel
def _neighbours_votes(pictures: Array, unmirrored: Array, bits: Array, frames: Bytes) -> Array:
    votes, count = np.empty(_WINDOW * len(bits), np.int64), 0
    for i in range(min(len(bits), _CHUNK)):
        for j in range(i + 1, min(i + 1 + _WINDOW, len(bits))):
            if bits_set(unmirrored[i] ^ unmirrored[j]) > _VOTING_BITS or pictures[i] == pictures[j]:
                continue
            a, b = (i, j) if pictures[i] < pictures[j] else (j, i)
            mirrored = (bits[a] == unmirrored[a]) != (bits[b] == unmirrored[b])
            for symmetry in range(8):
                if _MIRRORED[symmetry] == mirrored and _point_alike(
                    frames[a, 3], frames[b, 3], symmetry
                ):
                    votes[count] = pictures[a] << 33 | pictures[b] << 3 | symmetry
                    count += 1
    return votes[:count].copy()


@kernel
def _fit_pairs(
    signatures: Array,
    frames: Bytes,
    counts: Array,
    sizes: Array,
    firsts: Array,
    seconds: Array,
    symmetries: Array,
    boxes: Array,
    shares: Array,
) -> None:
    """Fill in each pair's box, and the share of the keypoints that agree with it."""
    points = np.empty((_KEPT, 4))
    for pair in range(len(firsts)):
        a, b, symmetry = firsts[pair], seconds[pair], symmetries[pair]
        across, down = (1, 0) if symmetry & TRANSPOSED else (0, 1)
        width, height = sizes[b, across], sizes[b, down]
        theirs, count = signatures[b], 0
        for i in range(counts[a]):
            own = signatures[a, i] ^ (MIRROR_BITS if _MIRRORED[symmetry] else np.uint64(0))
            # With the distance in the high half and the number in the low, one minimum finds both.
            best = np.uint64(64 << 32)
            for j in range(counts[b]):
                best = min(best, bits_set(own ^ theirs[j]) << np.uint64(32) | np.uint64(j))
            here, there = frames[a, i], frames[b, best & np.uint64(0xFFFFFFFF)]
            if best >> np.uint64(32) <= _PAIRING_BITS and _point_alike(here[3], there[3], symmetry):
                x, y = (there[across] + 0.5) / 256, (there[down] + 0.5) / 256
                points[count, 0] = (here[0] + 0.5) / 256 * sizes[a, 0]
                points[count, 1] = (here[1] + 0.5) / 256 * sizes[a, 1]
                points[count, 2] = (1 - x if symmetry & FLIPPED_X else x) * width
                points[count, 3] = (1 - y if symmetry & FLIPPED_Y else y) * height
                count += 1
        if count < _LEAST_INLIERS:
            continue
        inliers, scale, left, top = _scale_and_shift(
            points[:count], _TOLERANCE * max(width, height)
        )
        right, bottom = left + scale * sizes[a, 0], top + scale * sizes[a, 1]
        shared = (min(right, width) - max(left, 0)) * (min(bottom, height) - max(top, 0))
        # A copy, or else what it was made from, lies nearly whole within the other.
        smaller = min(width * height, (right - left) * (bottom - top))
        if inliers >= _LEAST_INLIERS and shared > 0.8 * smaller:
            shares[pair] = inliers / min(counts[a], counts[b])
            boxes[pair, 0], boxes[pair, 1] = left / width, top / height
            boxes[pair, 2], boxes[pair, 3] = right / width, bottom / height


@kernel
def _scale_and_shift(points: Array, tolerance: float) -> tuple[int, float, float, float]:
    """Fit (x, y) ↦ scale × (x, y) + (left, top) to rows of x, y and their counterparts, by RANSAC.

    Return the number of inliers, the scale, left and top.
    """
    count = len(points)
    best, agree = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for seed in range(min(count, 16)):
        agree[:] = False
        agree[seed] = agree[(seed + count // 2) % count] = True
        for _ in range(2):
            scale, left, top = _least_squares(points, agree)
            for i in range(count):
                x, y, to_x, to_y = points[i, 0], points[i, 1], points[i, 2], points[i, 3]
                miss = abs(scale * x + left - to_x) + abs(scale * y + top - to_y)
                agree[i] = miss < tolerance and scale > 0.1
        if agree.sum() > best.sum():
            best[:] = agree
        if 4 * best.sum() > 3 * count:
            break
    return (best.sum(), *_least_squares(points, best))


@kernel
def _least_squares(points: Array, chosen: Array) -> tuple[float, float, float]:
    count = x = y = to_x = to_y = products = squares = 0.0
    for i in range(len(points)):
        if chosen[i]:
            count += 1
            x, y = x + points[i, 0], y + points[i, 1]
            to_x, to_y = to_x + points[i, 2], to_y + points[i, 3]
            products += points[i, 0] * points[i, 2] + points[i, 1] * points[i, 3]
            squares += points[i, 0] ** 2 + points[i, 1] ** 2
    scale = (count * products - x * to_x - y * to_y) / (count * squares - x * x - y * y)
    return scale, (to_x - scale * x) / count, (to_y - scale * y) / count
