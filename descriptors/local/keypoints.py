"""The descriptor that `lookalike match` reads."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, Floats
from ...core.pixels import Pixels
from ...core.spaces import NO_WORD, WORDS, WORDS_PER_IMAGE, Space
from ..base import Descriptor
from .features import Features, find_features, packed_size
from .words import words_of

_AREA = 80_000
_COUNT = 256


def _word_rows(vectors: Floats) -> Floats:
    """The words under which each picture is indexed: those of its best keypoints."""
    rows = np.full((len(vectors), WORDS_PER_IMAGE), NO_WORD, np.float32)
    for row, vector in zip(rows, vectors, strict=True):
        words = np.unique(words_of(Features.unpacked(vector).signatures[:WORDS_PER_IMAGE]))
        row[: len(words)] = words
    return rows


@dataclass(frozen=True)
class Keypoints(Descriptor):
    """Distinctive spots and their layout, for finding the very picture with `lookalike match`.

    Up to 256 blobs, each with its place, size, direction and a signature of 64 bits. It has no
    distance, so a plain search does not use it. Choose it to find edited copies, logos, and
    photographed covers or paintings.
    """

    values = "positive"
    distances = ()
    spaces = (Space("packed", "bytes"), Space(WORDS, "sparse", _word_rows, None))

    @property
    def size(self) -> int:
        return packed_size(_COUNT)

    def describe(self, pixels: Pixels) -> Array:
        return find_features(pixels.grey, _AREA, _COUNT).packed(_COUNT).astype(np.float32)
