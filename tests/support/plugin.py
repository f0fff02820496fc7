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
