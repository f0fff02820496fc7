"""Quadtree classified vector quantisation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ...core.arrays import Array, Floats, State
from ...core.errors import require_range, unknown
from ...core.pixels import Pixels
from ..base import FittedDescriptor
from ..histograms import l1_normalised
from ..resizing import resized
from . import surf
from .codebook import lbg, nearest_words, sample_rows
from .naive_bayes import fit_bayes, predict_bayes
from .quadtree import DETAILED, TEMPLATES, nearest_templates, split, thumbnails

Classifier = Literal["bayes", "templates", "none"]

_CLASS_WORDS = (64,) * DETAILED + (16,) * len(TEMPLATES)
_LEAVES_PER_IMAGE = 128
_SURF_SCALE = 1.2
_BLOCK_VALUES = 48


@dataclass(frozen=True)
class QCVQ(FittedDescriptor):
    """Which small coloured blocks occur, smooth ones and edges counted apart.

    The picture is resized to 192×128 or 128×192, and a quadtree splits its 16×16 tiles down to 4×4
    while their variance is over `threshold`. Each leaf is averaged to 4×4 RGB and coded by the LBG
    codebook of its class: 64 words for each of three smooth sizes, and 16 for each of 28 edges.
    The vector is the histogram of those 640 words.

    With `classifier=templates` a detailed leaf's class is its nearest edge template (after Chen,
    Ding and Sheu, 2014). With `bayes`, naive Bayes learns those classes from each leaf's upright
    SURF descriptor (after Subhakala, Bhuvana, Tamije Selvy and Radhakrishnan, who leave the classes
    and sizes unstated). `none` is plain VQ: all 4×4 blocks, and one codebook.

    Choose it for colour and edges in one histogram, or to study those papers. SURF may still be
    under patent; only `bayes` uses it.
    """

    distances = ("intersection",)
    sample_size = 300

    classifier: Classifier = "bayes"
    threshold: float = 0.003

    def __post_init__(self) -> None:
        if self.classifier not in get_args(Classifier):
            raise unknown("classifier of qcvq", self.classifier, get_args(Classifier))
        require_range("The threshold of qcvq", self.threshold, 0, 1)

    @property
    def size(self) -> int:
        return sum(_CLASS_WORDS)

    def gather(self, pixels: Pixels) -> Array:
        """Return a row for each sampled leaf: its class, 4×4 RGB values and SURF descriptor."""
        classes, blocks, features = self._leaves(pixels, _LEAVES_PER_IMAGE)
        rows = np.zeros((len(classes), 1 + _BLOCK_VALUES + features.shape[1]), np.float32)
        rows[:, 0], rows[:, 1 : 1 + _BLOCK_VALUES] = classes, blocks
        rows[classes >= DETAILED, 1 + _BLOCK_VALUES :] = features
        return rows

    def fit(self, gathered: Sequence[Array]) -> State:
        rows = sample_rows(np.concatenate(gathered), _LEAVES_PER_IMAGE * self.sample_size)
        classes, blocks = rows[:, 0].astype(np.intp), rows[:, 1 : 1 + _BLOCK_VALUES]
        state = {}
        if self.classifier == "bayes":
            detailed = classes >= DETAILED
            features = rows[detailed, 1 + _BLOCK_VALUES :]
            state["bayes"] = fit_bayes(features, classes[detailed] - DETAILED, len(TEMPLATES))
            classes[detailed] = DETAILED + predict_bayes(features, state["bayes"])
        # A class that the sample lacks keeps one word, so that its leaves are still counted.
        codebook = np.zeros((self.size, _BLOCK_VALUES), np.float32)
        learned = np.ones(len(self._class_words), np.int32)
        for label, first, members in self._by_class(classes, blocks):
            words = lbg(members, self._class_words[label])
            codebook[first : first + len(words)], learned[label] = words, len(words)
        return state | {"codebook": codebook, "learned": learned}

    def describe(self, pixels: Pixels) -> Floats:
        classes, blocks, features = self._leaves(pixels)
        if self.classifier == "bayes":
            classes[classes >= DETAILED] = DETAILED + predict_bayes(features, self.state["bayes"])
        codebook, learned = self.state["codebook"], self.state["learned"]
        words = [
            first + nearest_words(members, codebook[first : first + learned[label]])
            for label, first, members in self._by_class(classes, blocks)
        ]
        return l1_normalised(np.bincount(np.concatenate(words), minlength=self.size))

    @property
    def _class_words(self) -> tuple[int, ...]:
        return (self.size,) if self.classifier == "none" else _CLASS_WORDS

    def _by_class(self, classes: Array, blocks: Floats) -> Iterator[tuple[int, int, Floats]]:
        """Yield each class that occurs, its first word and its blocks."""
        for label in np.flatnonzero(np.bincount(classes)).tolist():
            yield label, sum(self._class_words[:label]), blocks[classes == label]

    def _leaves(self, pixels: Pixels, limit: int = 192 * 128) -> tuple[Array, Floats, Floats]:
        """Return the leaves' classes by template, their colours, and SURF of the detailed ones."""
        shape = (192, 128) if pixels.shape[0] > pixels.shape[1] else (128, 192)
        small = Pixels(resized(pixels.array, *shape))
        plain = self.classifier == "none"
        leaves = sample_rows(split(small.grey, -1.0 if plain else float(self.threshold)), limit)
        blocks, features = thumbnails(small.rgb, leaves), np.empty((0, 0), np.float32)
        if plain:
            return np.zeros(len(leaves), np.intp), blocks, features
        classes = leaves[:, 3].astype(np.intp)
        detailed = leaves[classes == DETAILED]
        grey = thumbnails(small.grey.reshape(*shape, 1), detailed)
        classes[classes == DETAILED] += nearest_templates(grey)
        if self.classifier != "bayes":
            return classes, blocks, np.empty((len(detailed), 0), np.float32)
        points = surf.upright_points(detailed[:, 1] + 1.5, detailed[:, 0] + 1.5, _SURF_SCALE)
        return classes, blocks, surf.describe_points(surf.integral(small.grey), points, 0.0)
