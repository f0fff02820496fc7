"""What a descriptor is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np

from ..core.arrays import Array, Floats, State
from ..core.distances import Values
from ..core.errors import UsageError
from ..core.pixels import Pixels
from ..core.progress import Progress
from ..core.spaces import Space


@dataclass(frozen=True)
class Descriptor(ABC):
    """A method that turns a picture into a vector.

    A subclass is a frozen dataclass. Its fields (int, float, bool, str or a Literal) are the
    options that users write as `name:option=value`, and the first line of its docstring is what
    `lookalike descriptors` shows.
    """

    version: ClassVar[int] = 1
    """Raise it when the same picture would give another vector, so that old and new never mix."""

    values: ClassVar[Values] = "histogram"
    """What the vector holds, which decides the distances that suit it."""

    distances: ClassVar[tuple[str, ...]] = ("chi2",)
    """The distances that an index prepares for. The first is the default."""

    spaces: ClassVar[tuple[Space, ...]] = ()
    """What is stored for a descriptor that has no distances, and so takes no part in searches."""

    input: ClassVar[Literal["pixels", "column"]] = "pixels"
    """What its vectors come from: the decoded picture, or a column of the source's table."""

    survives_8_bits: ClassVar[bool] = False
    """Whether near neighbours still differ in 8-bit copies, on which a graph is quicker to build.

    That holds where hundreds of bins are always in use. A colour histogram of grey pictures has
    only a few, and thousands of images would then get the same copy.
    """
    neural: ClassVar[bool] = False
    """Whether this is a learned embedding, whose neighbourhoods diffusion may trust further."""

    understands_text: ClassVar[bool] = False
    """Whether `describe_texts` puts words in the same space as the pictures."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of the vector."""

    @abstractmethod
    def describe(self, pixels: Pixels) -> Array:
        """Return `size` finite numbers for any picture, down to a single pixel."""

    def describe_many(self, pictures: Sequence[Pixels]) -> Floats:
        """Return one row per picture. Override it where a batch is faster than its parts."""
        return np.array([self.describe(pixels) for pixels in pictures], np.float32)

    def describe_texts(self, texts: Sequence[str]) -> Floats:
        """Return one unit row per text, in the pictures' space, if it `understands_text`.

        Raises `UsageError` for a text that is empty, or longer than the model can read.
        """
        raise UsageError(f"The descriptor {type(self).__name__} does not understand text.")

    @property
    def column(self) -> str | None:
        """The column that it reads, if that is its `input`."""
        return None

    def sized(self, size: int) -> Self:
        """Return a copy for vectors of this length, where only the data can tell it."""
        return self

    def pinned(self) -> Self:
        """Return a copy whose options name exactly what they now resolve to, such as a revision."""
        return self

    def preload(self, progress: Progress) -> None:  # noqa: B027
        """Fetch and load now, in view of the user, what describing would otherwise wait for."""


@dataclass(frozen=True)
class FittedDescriptor(Descriptor):
    """A descriptor that first learns from a sample of the collection, without labels."""

    sample_size: ClassVar[int] = 500
    """How many images fit it well."""

    state: State = field(default_factory=dict, init=False, repr=False, compare=False)

    @abstractmethod
    def gather(self, pixels: Pixels) -> Array:
        """Return the bounded amount that `fit` needs from one picture. Runs on the workers."""

    @abstractmethod
    def fit(self, gathered: Sequence[Array]) -> State:
        """Learn from one or more pictures, with the same result for the same pictures."""

    def with_state(self, state: State) -> Self:
        """Return a copy that is ready to describe."""
        fitted = copy.copy(self)
        object.__setattr__(fitted, "state", state)
        return fitted
