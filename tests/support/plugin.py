"""Descriptors of a package other than Lookalike, which the `plugin` fixture installs."""

import os
import signal
import time
from dataclasses import dataclass

import numpy as np

from lookalike.descriptors import Descriptor, FittedDescriptor

ENTRY_POINTS = """
[lookalike.descriptors]
shade = support.plugin:Shade
centred = support.plugin:Centred
tint = support.plugin:Tint
"""

DEADLY_SHAPE = (13, 13)
FAULTY_SHAPE = (11, 11)


@dataclass(frozen=True)
class Shade(Descriptor):
    """The mean of each channel."""

    values = "positive"
    distances = ("euclidean",)

    pause: float = 0.0

    @property
    def size(self):
        return 3

    def describe(self, pixels):
        time.sleep(self.pause)
        if pixels.shape == DEADLY_SHAPE:
            os.kill(os.getpid(), signal.SIGKILL)
        if pixels.shape == FAULTY_SHAPE:
            return np.full(3, np.nan)
        return np.broadcast_to(pixels.array.mean(axis=(0, 1)), 3)


@dataclass(frozen=True)
class Centred(FittedDescriptor):
    """The mean of each channel, less the sample's."""

    values = "signed"
    distances = ("euclidean",)
    sample_size = 20

    @property
    def size(self):
        return 3

    def gather(self, pixels):
        return pixels.array.mean(axis=(0, 1))

    def fit(self, gathered):
        return {"mean": np.mean(gathered, axis=0)}

    def describe(self, pixels):
        return self.gather(pixels) - self.state["mean"]


@dataclass(frozen=True)
class Tint(Descriptor):
    """The mean colour, which the words red, green and blue also describe.

    As in a real model, texts lie apart from all pictures, here along a fourth axis.
    """

    values = "unit"
    distances = ("cosine",)
    neural = True
    understands_text = True

    @property
    def size(self):
        return 4

    def describe(self, pixels):
        colour = np.append(pixels.array.mean(axis=(0, 1)) + 1, 0)
        return colour / np.linalg.norm(colour)

    def describe_texts(self, texts):
        names = ("red", "green", "blue")
        rows = np.float32([[*(name in text.split() for name in names), 5] for text in texts])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
