"""What the descriptors that run a pretrained network have in common.

Their libraries are imported when a model first runs, so they can be listed without their extras.
"""

import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ...core.arrays import Array, Floats
from ...core.distances import Values
from ...core.pixels import Pixels
from ..base import Descriptor
from .model_files import COLON, ModelFiles, explaining

Loaded = TypeVar("Loaded")

# Some models enlarge the shorter side, so a sliver of a picture would take gigabytes.
_WIDEST_RATIO = 8

_loaded: dict[Hashable, Any] = {}
_loading = threading.RLock()


@dataclass(frozen=True)
class Pretrained(Descriptor):
    """An embedding at unit length. All the threads of a process share one copy of its model."""

    values: ClassVar[Values] = "unit"
    distances: ClassVar[tuple[str, ...]] = ("cosine",)
    neural: ClassVar[bool] = True

    model: str = ""
    revision: str = ""
    """A branch, tag or commit. That of a folder or file is a hash of its contents."""

    def pinned(self) -> Self:
        return self._pinned_to(self._resolve())

    def describe(self, pixels: Pixels) -> Array:
        return self.describe_many([pixels])[0]

    def describe_many(self, pictures: Sequence[Pixels]) -> Floats:
        return self._embed(pictures) if pictures else np.empty((0, self.size), np.float32)

    @abstractmethod
    def _resolve(self) -> ModelFiles:
        """Find the model as it is now, or say which extra or file is missing."""

    @abstractmethod
    def _embed(self, pictures: Sequence[Pixels]) -> Floats:
        """Describe one or more pictures."""

    def _load(self, load: Callable[[Self, ModelFiles], Loaded]) -> Loaded:
        """Return what `load` makes of a pinned copy and its files, once in each process."""
        asked = self, load
        if asked not in _loaded:
            with _loading, explaining(self.model):
                if asked not in _loaded:
                    files = self._resolve()
                    pinned = self._pinned_to(files)
                    if (pinned, load) not in _loaded:
                        _loaded[pinned, load] = load(pinned, files)
                    _loaded[asked] = _loaded[pinned, load]
        return _loaded[asked]

    def _pinned_to(self, files: ModelFiles) -> Self:
        return replace(self, model=files.source.replace(":", COLON), revision=files.revision)


def unload_networks() -> None:
    """Free this process's models. Each is found and loaded again when it is next used."""
    with _loading:
        _loaded.clear()


def without_long_ends(pixels: Pixels) -> Pixels:
    """Return the middle of a picture that is over eight times as long as it is wide."""
    longest = _WIDEST_RATIO * min(pixels.shape)
    top, left = (max(side - longest, 0) // 2 for side in pixels.shape)
    return Pixels(pixels.rgb[top : top + longest, left : left + longest])
